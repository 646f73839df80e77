//! Making staged changes live.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::changeset::Disposition;
use super::{Action, Decision, Desired, Journals, Plan, Progress, draft};
use crate::error::Result;
use crate::files::{Copier, Digest};
use crate::git::{Repository, Resolution, StaysStaged};
use crate::live_state::LiveState;
use crate::manifest::{Conflict, Entry};
use crate::obstacle::Obstacle;
use crate::review::changes::{Change, ChangeKind};
use crate::review::selection::Selection;
use crate::review::{Dependency, Review};
use crate::text;
use crate::text::LARGEST_TEXT;

/// What an adoption did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Adoption {
    /// The changes that are live now.
    pub adopted: Vec<Change>,
    /// Those among them that were merged with a live edit.
    pub merged: Vec<PathBuf>,
    /// The selected changes that stay staged, each with the reason.
    pub conflicts: Vec<(PathBuf, Obstacle)>,
    /// Those among them whose live file a program has open for writing.
    pub open: Vec<PathBuf>,
    /// The changes that were not selected.
    pub remaining: Vec<Change>,
    /// The branches that keep the commits of the side that gave way.
    pub saved_branches: Vec<String>,
    /// For each of those, how to join the two sides.
    pub resolutions: Vec<Resolution>,
    /// The git operations that are now under way in a live repository, such as "rebase".
    pub unfinished: Vec<(PathBuf, String)>,
    /// Old versions that had to be left beside the live files.
    pub left: Vec<PathBuf>,
}

impl Journals {
    /// Adopts the selected changes that are in no conflict, or with `force`, in none that can be forced.
    pub fn adopt(
        &self,
        review: Review,
        selection: &Selection,
        options: Options,
        progress: Progress,
    ) -> Result<Adoption> {
        let mut planner = Planner {
            review: &review,
            selection,
            force: options.force,
            plan: Plan::default(),
            merged: Vec::new(),
            unfinished: Vec::new(),
            open: Vec::new(),
            conflicts: BTreeMap::new(),
        };
        planner.plan();
        let Planner { mut plan, merged, unfinished, open, conflicts, .. } = planner;
        let (mut adopted, mut remaining) = (Vec::new(), Vec::new());
        for item in 0..review.items.len() {
            let (path, repository) =
                (&review.items[item].path, review.items[item].repository.as_deref());
            if !conflicts.contains_key(repository.unwrap_or(path)) {
                let disposition = plan.dispositions.get(path);
                adopted.extend(disposition.map(|_| item));
                remaining.extend(
                    disposition
                        .is_none_or(|disposition| *disposition == Disposition::Split)
                        .then_some(item),
                );
            }
        }
        let mut adoption = Adoption {
            adopted: review.changes(&Selection::from_items(adopted)),
            remaining: review.changes(&Selection::from_items(remaining)),
            merged,
            conflicts: conflicts.into_iter().collect(),
            open,
            saved_branches: plan.resolutions.iter().map(|each| each.branch.clone()).collect(),
            resolutions: std::mem::take(&mut plan.resolutions),
            unfinished,
            left: Vec::new(),
        };
        let changeset = plan.changeset(&review);
        let mut transaction = plan.transaction(&review.live)?;
        transaction.is_forced = options.force;
        if changeset.is_empty() && transaction.steps.is_empty() {
            return Ok(adoption);
        }
        let (mut stage, desired) = (review.into_stage(), plan.into_wants());
        let decision = Decision {
            action: Action::Adopt,
            stage: stage.name(),
            changes: adoption.adopted.len(),
            bytes: changeset.bytes(),
        };
        let (tree, mut done) = (stage.tree()?, 0);
        let replacing: Vec<_> =
            transaction.steps.iter().map(|step| step.before.is_some()).collect();
        adoption.left = self.carry_out(
            decision,
            (&mut stage, &changeset),
            transaction,
            |transaction, live| {
                transaction.prepare(live, |index, path, draft, unsynced| {
                    let mut copier = Copier { from: &tree, to: live, unsynced };
                    draft::build(&mut copier, &desired, (path, draft), &mut || {
                        done += 1;
                        progress(done, desired.len());
                    })?;
                    if !replacing[index] {
                        return Ok(());
                    }
                    draft::inherit(live, path, draft)?;
                    if options.keeps_times { Ok(()) } else { draft::touch(live, path, draft) }
                })
            },
        )?;
        Ok(adoption)
    }
}

/// How to adopt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Take the staged version in a conflict.
    pub force: bool,
    /// Give a replaced file the time at which the run wrote it, rather than the present. That is safe
    /// straight after the run, when no build can have come between the two.
    pub keeps_times: bool,
}

struct Planner<'a> {
    review: &'a Review,
    selection: &'a Selection,
    force: bool,
    plan: Plan,
    merged: Vec<PathBuf>,
    unfinished: Vec<(PathBuf, String)>,
    open: Vec<PathBuf>,
    conflicts: BTreeMap<PathBuf, Obstacle>,
}

impl Planner<'_> {
    fn plan(&mut self) {
        let review = self.review;
        // Repositories come first, since some files go only with theirs.
        let repositories =
            self.selection.items().filter_map(|item| review.items[item].repository.as_deref());
        for folder in BTreeSet::from_iter(repositories) {
            self.add_repository(folder);
        }
        let files = self.selection.items().filter(|&item| review.items[item].repository.is_none());
        let files = Vec::from_iter(files);
        for &item in &files {
            if let Some(obstacle) = self.obstacle_beside_content(item) {
                let path = &review.items[item].path;
                if obstacle == Conflict::Open.into() {
                    self.open.push(path.clone());
                }
                self.conflicts.insert(path.clone(), obstacle);
            }
        }
        let blocked = self.halves_of_blocked_renames();
        for item in files {
            let path = &review.items[item].path;
            // A new folder comes with the first thing in it, so that none is left empty.
            let is_implied = review.is_implied(item) && review.entry(item).staged.is_some();
            if is_implied
                || self.conflicts.contains_key(path)
                || blocked.contains(&item)
                || self.is_in_withheld_folder(item)
            {
                continue;
            }
            if let Err(conflict) = self.add(item) {
                self.conflicts.insert(path.clone(), conflict.into());
            }
        }
        for (item, conflict) in self.plan.spare_occupied_folders(review) {
            self.conflicts.insert(review.items[item].path.clone(), conflict.into());
        }
    }

    fn add_repository(&mut self, folder: &Path) {
        let repository = Repository::new(self.review, folder);
        let added = self.add_missing_folders(folder).map_err(Obstacle::from);
        match added.and_then(|()| repository.adopt(&mut self.plan, self.force)) {
            Ok(()) => {
                let operation = repository.unfinished();
                self.unfinished.extend(operation.map(|name| (folder.to_owned(), name.to_owned())));
            }
            Err(obstacle) => _ = self.conflicts.insert(folder.to_owned(), obstacle),
        }
        let placed =
            self.plan.desired.below(folder).filter(|(_, want)| !matches!(want, Desired::Absent));
        for path in placed.map(|(path, _)| path.to_owned()).collect::<Vec<_>>() {
            // The folder is there by now, and git's own folders in it are always for us to make.
            let _ = self.plan.add_missing_folders(self.review, &path, &|_| true);
        }
    }

    /// What keeps a file staged even if its content would go in: a program that uses the live one, or a
    /// repository that it belongs with.
    fn obstacle_beside_content(&self, item: usize) -> Option<Obstacle> {
        let review = self.review;
        let is_apart = |tied: &&Dependency| {
            let is_named = self.selection.names(&review.items[item].path);
            let is_binding = match tied.tie.stays_staged {
                StaysStaged::Always => true,
                StaysStaged::UnlessNamed => !is_named,
                StaysStaged::InConflict => {
                    !is_named && self.conflicts.contains_key(&*tied.repository)
                }
            };
            is_binding
                && !self.force
                && !self.plan.repositories.contains(&tied.repository)
                && review.live_state(item) != LiveState::AlreadyApplied
        };
        let by_tie = review
            .dependent_files()
            .get(&item)
            .filter(is_apart)
            .map(|tied| review.conflict_of_tie(tied));
        let by_use = || {
            review
                .conflict_of_use(item)
                .filter(|conflict| !(self.force && conflict.can_be_forced()))
        };
        by_tie.or_else(|| by_use().map(Obstacle::from))
    }

    /// The deletions whose file was renamed to a path that is held or in conflict. Adopting one would leave
    /// the content only in the stage.
    fn halves_of_blocked_renames(&self) -> BTreeSet<usize> {
        let review = self.review;
        let is_blocked = |item: usize| {
            self.conflicts.contains_key(&review.items[item].path)
                || !self.force && matches!(review.live_state(item), LiveState::Conflict(_))
        };
        let files =
            || self.selection.items().filter(|&item| review.items[item].repository.is_none());
        let is_held = |&item: &usize| {
            review.items[item].is_withheld()
                && review.items[item].repository.is_none()
                && !self.selection.has(item)
        };
        let blocked: BTreeSet<_> = files()
            .filter(|&item| is_blocked(item))
            .chain((0..review.items.len()).filter(is_held))
            .collect();
        if blocked.is_empty() {
            return blocked;
        }
        // A file that was renamed onto another does not show as a rename.
        let content_of = |&item: &usize| {
            Digest::of(
                &review.tree,
                &review.items[item].path,
                &review.entry(item).staged.filter(|staged| staged.size > 0)?,
            )
            .ok()
        };
        let contents: HashSet<_> = blocked.iter().filter_map(content_of).collect();
        let is_moved = |&item: &usize| {
            let Entry { staged, base } = review.entry(item);
            staged.is_none() && base.digest.is_some_and(|digest| contents.contains(&digest))
        };
        let changes = review.changes(&Selection::from_items(files())).into_iter();
        let renames = changes.filter(|change| {
            matches!(change.what, ChangeKind::Renamed { .. }) && blocked.contains(&change.items[1])
        });
        renames
            .map(|rename| rename.items[0])
            .chain(files().filter(is_moved))
            .filter(|item| !blocked.contains(item))
            .collect()
    }

    /// Whether the line needs a folder that replaces something, and that is held.
    fn is_in_withheld_folder(&self, item: usize) -> bool {
        let review = self.review;
        let missing = review.items[item]
            .path
            .ancestors()
            .skip(1)
            .take_while(|above| !review.live.has_folder(above));
        missing.filter_map(|above| review.item_at(above)).any(|above| {
            review.items[above].is_withheld()
                && !review.is_implied(above)
                && !self.selection.has(above)
        })
    }

    fn add_missing_folders(&mut self, path: &Path) -> Result<(), Conflict> {
        let (review, selection, force) = (self.review, self.selection, self.force);
        let may_replace = |item: usize| {
            (selection.has(item) || review.is_implied(item) || !review.items[item].is_withheld())
                && !matches!(review.live_state(item), LiveState::Conflict(conflict) if !(force && conflict.can_be_forced()))
        };
        self.plan.add_missing_folders(review, path, &may_replace)
    }

    fn add(&mut self, item: usize) -> Result<(), Conflict> {
        let (review, path) = (self.review, &self.review.items[item].path);
        let (entry, live_state) = (review.entry(item), review.live_state(item));
        let hunks = self.selection.hunks.get(&item);
        match live_state {
            LiveState::Conflict(conflict) if hunks.is_some() => return Err(conflict),
            // Even by force, the file stays. What is settled is that the change to it is dropped.
            LiveState::Conflict(Conflict::Unseen) if self.force => {
                self.plan.remove_from_stage(review, item);
                return Ok(());
            }
            LiveState::Conflict(conflict) if !(self.force && conflict.can_be_forced()) => {
                let (content, mode) = review
                    .merged(item)
                    .filter(|_| conflict == Conflict::Changed)
                    .ok_or(conflict)?;
                self.plan.desired.insert(path, Desired::Content(content, mode));
                self.plan.remove_from_stage(review, item);
                self.merged.push(path.clone());
                return Ok(());
            }
            _ => {}
        }
        if let Some((hunks, staged)) = hunks.zip(entry.staged) {
            let old = review.old_content(item, LARGEST_TEXT).ok_or(Conflict::Changed)?;
            self.plan.desired.insert(path, Desired::Content(text::apply(&old, hunks), staged.mode));
            self.plan.dispositions.insert(path, Disposition::Split);
            return Ok(());
        }
        if entry.staged.is_some() && live_state != LiveState::AlreadyApplied {
            self.add_missing_folders(path)?;
        }
        if self.force && live_state != LiveState::AlreadyApplied {
            self.plan.desired.extend(
                review.stale_side_files(item).into_iter().map(|file| (file, Desired::Absent)),
            );
        }
        self.plan.take(review, item);
        Ok(())
    }
}
