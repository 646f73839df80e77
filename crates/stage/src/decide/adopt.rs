//! Making staged changes live.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::handover::Fate;
use super::{Action, Decision, Journals, Plan, Progress, Want, prepare};
use crate::error::Result;
use crate::files::{Copier, Digest};
use crate::git::{Repository, Resolution, Strength};
use crate::manifest::{Conflict, Entry};
use crate::review::{
    Change, ChangeKind, LARGEST_TEXT, Obstacle, Review, Selection, Standing, Tied, text,
};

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
        for line in 0..review.lines.len() {
            let (path, repository) =
                (&review.lines[line].path, review.lines[line].repository.as_deref());
            if !conflicts.contains_key(repository.unwrap_or(path)) {
                let fate = plan.fates.get(path);
                adopted.extend(fate.map(|_| line));
                remaining.extend(fate.is_none_or(|fate| *fate == Fate::Split).then_some(line));
            }
        }
        let mut adoption = Adoption {
            adopted: review.changes(&Selection::from_lines(adopted)),
            remaining: review.changes(&Selection::from_lines(remaining)),
            merged,
            conflicts: conflicts.into_iter().collect(),
            open,
            saved_branches: plan.resolutions.iter().map(|each| each.branch.clone()).collect(),
            resolutions: std::mem::take(&mut plan.resolutions),
            unfinished,
            left: Vec::new(),
        };
        let handover = plan.handover(&review);
        let mut transaction = plan.transaction(&review.live)?;
        transaction.is_forced = options.force;
        if handover.is_empty() && transaction.steps.is_empty() {
            return Ok(adoption);
        }
        let (mut stage, wants) = (review.into_stage(), plan.into_wants());
        let decision = Decision {
            action: Action::Adopt,
            stage: stage.name(),
            changes: adoption.adopted.len(),
            bytes: handover.bytes(),
        };
        let (tree, mut done) = (stage.tree()?, 0);
        let replacing: Vec<_> =
            transaction.steps.iter().map(|step| step.before.is_some()).collect();
        adoption.left =
            self.carry_out(decision, (&mut stage, &handover), transaction, |transaction, live| {
                transaction.prepare(live, |index, path, draft, unsynced| {
                    let mut copier = Copier { from: &tree, to: live, unsynced };
                    prepare::build(&mut copier, &wants, (path, draft), &mut || {
                        done += 1;
                        progress(done, wants.len());
                    })?;
                    if !replacing[index] {
                        return Ok(());
                    }
                    prepare::inherit(live, path, draft)?;
                    if options.keeps_times { Ok(()) } else { prepare::touch(live, path, draft) }
                })
            })?;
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
            self.selection.lines().filter_map(|line| review.lines[line].repository.as_deref());
        for folder in BTreeSet::from_iter(repositories) {
            self.add_repository(folder);
        }
        let files = self.selection.lines().filter(|&line| review.lines[line].repository.is_none());
        let files = Vec::from_iter(files);
        for &line in &files {
            if let Some(obstacle) = self.obstacle_beside_content(line) {
                let path = &review.lines[line].path;
                if obstacle == Conflict::Open.into() {
                    self.open.push(path.clone());
                }
                self.conflicts.insert(path.clone(), obstacle);
            }
        }
        let blocked = self.halves_of_blocked_renames();
        for line in files {
            let path = &review.lines[line].path;
            // A new folder comes with the first thing in it, so that none is left empty.
            let is_implied = review.is_implied(line) && review.entry(line).staged.is_some();
            if is_implied
                || self.conflicts.contains_key(path)
                || blocked.contains(&line)
                || self.is_in_withheld_folder(line)
            {
                continue;
            }
            if let Err(conflict) = self.add(line) {
                self.conflicts.insert(path.clone(), conflict.into());
            }
        }
        for (line, conflict) in self.plan.spare_occupied_folders(review) {
            self.conflicts.insert(review.lines[line].path.clone(), conflict.into());
        }
    }

    fn add_repository(&mut self, folder: &Path) {
        let repository = Repository::new(self.review, folder);
        let added = self.want_folders_above(folder).map_err(Obstacle::from);
        match added.and_then(|()| repository.adopt(&mut self.plan, self.force)) {
            Ok(()) => {
                let operation = repository.unfinished();
                self.unfinished.extend(operation.map(|name| (folder.to_owned(), name.to_owned())));
            }
            Err(obstacle) => _ = self.conflicts.insert(folder.to_owned(), obstacle),
        }
        let placed =
            self.plan.wants.below(folder).filter(|(_, want)| !matches!(want, Want::Absent));
        for path in placed.map(|(path, _)| path.to_owned()).collect::<Vec<_>>() {
            // The folder is there by now, and git's own folders in it are always for us to make.
            let _ = self.plan.want_folders_above(self.review, &path, &|_| true);
        }
    }

    /// What keeps a file staged even if its content would go in: a program that uses the live one, or a
    /// repository that it belongs with.
    fn obstacle_beside_content(&self, line: usize) -> Option<Obstacle> {
        let review = self.review;
        let is_apart = |tied: &&Tied| {
            let is_named = self.selection.names(&review.lines[line].path);
            let is_binding = match tied.tie.strength {
                Strength::Always => true,
                Strength::UnlessNamed => !is_named,
                Strength::InConflict => !is_named && self.conflicts.contains_key(&*tied.repository),
            };
            is_binding
                && !self.force
                && !self.plan.repositories.contains(&tied.repository)
                && review.standing(line) != Standing::Done
        };
        let by_tie =
            review.ties().get(&line).filter(is_apart).map(|tied| review.conflict_of_tie(tied));
        let by_use = || {
            review
                .conflict_of_use(line)
                .filter(|conflict| !(self.force && conflict.can_be_forced()))
        };
        by_tie.or_else(|| by_use().map(Obstacle::from))
    }

    /// The deletions whose file was renamed to a path that is held or in conflict. Adopting one would leave
    /// the content only in the stage.
    fn halves_of_blocked_renames(&self) -> BTreeSet<usize> {
        let review = self.review;
        let is_blocked = |line: usize| {
            self.conflicts.contains_key(&review.lines[line].path)
                || !self.force && matches!(review.standing(line), Standing::Conflict(_))
        };
        let files =
            || self.selection.lines().filter(|&line| review.lines[line].repository.is_none());
        let is_held = |&line: &usize| {
            review.lines[line].is_withheld()
                && review.lines[line].repository.is_none()
                && !self.selection.has(line)
        };
        let blocked: BTreeSet<_> = files()
            .filter(|&line| is_blocked(line))
            .chain((0..review.lines.len()).filter(is_held))
            .collect();
        if blocked.is_empty() {
            return blocked;
        }
        // A file that was renamed onto another does not show as a rename.
        let content_of = |&line: &usize| {
            Digest::of(
                &review.tree,
                &review.lines[line].path,
                &review.entry(line).staged.filter(|staged| staged.size > 0)?,
            )
            .ok()
        };
        let contents: HashSet<_> = blocked.iter().filter_map(content_of).collect();
        let is_moved = |&line: &usize| {
            let Entry { staged, base } = review.entry(line);
            staged.is_none() && base.digest.is_some_and(|digest| contents.contains(&digest))
        };
        let changes = review.changes(&Selection::from_lines(files())).into_iter();
        let renames = changes.filter(|change| {
            matches!(change.what, ChangeKind::Renamed { .. }) && blocked.contains(&change.lines[1])
        });
        renames
            .map(|rename| rename.lines[0])
            .chain(files().filter(is_moved))
            .filter(|line| !blocked.contains(line))
            .collect()
    }

    /// Whether the line needs a folder that replaces something, and that is held.
    fn is_in_withheld_folder(&self, line: usize) -> bool {
        let review = self.review;
        let missing = review.lines[line]
            .path
            .ancestors()
            .skip(1)
            .take_while(|above| !review.live.has_folder(above));
        missing.filter_map(|above| review.line_at(above)).any(|above| {
            review.lines[above].is_withheld()
                && !review.is_implied(above)
                && !self.selection.has(above)
        })
    }

    fn want_folders_above(&mut self, path: &Path) -> Result<(), Conflict> {
        let (review, selection, force) = (self.review, self.selection, self.force);
        let may_replace = |line: usize| {
            (selection.has(line) || review.is_implied(line) || !review.lines[line].is_withheld())
                && !matches!(review.standing(line), Standing::Conflict(conflict) if !(force && conflict.can_be_forced()))
        };
        self.plan.want_folders_above(review, path, &may_replace)
    }

    fn add(&mut self, line: usize) -> Result<(), Conflict> {
        let (review, path) = (self.review, &self.review.lines[line].path);
        let (entry, standing) = (review.entry(line), review.standing(line));
        let hunks = self.selection.hunks.get(&line);
        match standing {
            Standing::Conflict(conflict) if hunks.is_some() => return Err(conflict),
            // Even by force, the file stays. What is settled is that the change to it is dropped.
            Standing::Conflict(Conflict::Unseen) if self.force => {
                self.plan.note_taken(review, line);
                return Ok(());
            }
            Standing::Conflict(conflict) if !(self.force && conflict.can_be_forced()) => {
                let (content, mode) = review
                    .merged(line)
                    .filter(|_| conflict == Conflict::Changed)
                    .ok_or(conflict)?;
                self.plan.wants.insert(path, Want::Content(content, mode));
                self.plan.note_taken(review, line);
                self.merged.push(path.clone());
                return Ok(());
            }
            _ => {}
        }
        if let Some((hunks, staged)) = hunks.zip(entry.staged) {
            let old = review.old_content(line, LARGEST_TEXT).ok_or(Conflict::Changed)?;
            self.plan.wants.insert(path, Want::Content(text::apply(&old, hunks), staged.mode));
            self.plan.fates.insert(path, Fate::Split);
            return Ok(());
        }
        if entry.staged.is_some() && standing != Standing::Done {
            self.want_folders_above(path)?;
        }
        if self.force && standing != Standing::Done {
            self.plan
                .wants
                .extend(review.stale_side_files(line).into_iter().map(|file| (file, Want::Absent)));
        }
        self.plan.take(review, line);
        Ok(())
    }
}
