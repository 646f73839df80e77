//! Decides which selected changes an adoption takes, which it merges, and which stay in conflict.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::changeset::Disposition;
use super::plan::{Desired, Plan};
use crate::files::Digest;
use crate::git::{Repository, StaysStaged};
use crate::live_state::LiveState;
use crate::manifest::Conflict;
use crate::obstacle::Obstacle;
use crate::review::Review;
use crate::review::selection::Selection;
use crate::text::{self, LARGEST_TEXT};

/// Builds the [`Plan`] of one adoption, and collects what there is to report of it.
pub(super) struct Planner<'a> {
    review: &'a Review,
    selection: &'a Selection,
    force: bool,
    /// How long to wait for a lock of the live git's.
    lock_wait: Duration,
    pub(super) plan: Plan,
    /// The files that are merged with a live edit.
    pub(super) merged: Vec<PathBuf>,
    /// The adopted git directories in which an operation is under way, each with its name.
    pub(super) unfinished: Vec<(PathBuf, String)>,
    /// The selected paths that stay staged, each with the reason.
    pub(super) conflicts: BTreeMap<PathBuf, Obstacle>,
    /// The paths that stay staged because of [`Conflict::Open`].
    pub(super) open: Vec<PathBuf>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        review: &'a Review,
        selection: &'a Selection,
        force: bool,
        lock_wait: Duration,
    ) -> Self {
        Self {
            review,
            selection,
            force,
            lock_wait,
            plan: Plan::default(),
            merged: Vec::new(),
            unfinished: Vec::new(),
            conflicts: BTreeMap::new(),
            open: Vec::new(),
        }
    }

    /// Puts each selected change in the plan or among the conflicts.
    pub(super) fn plan_selection(&mut self) {
        let review = self.review;

        // Repositories come first, since some files go only with theirs.
        for folder in review.selected_repositories(self.selection).paths() {
            self.add_repository(folder);
        }

        let is_file = |&item: &usize| review.items[item].repository.is_none();
        let files: Vec<usize> = self.selection.items().filter(is_file).collect();
        for &item in &files {
            if let Some(obstacle) = self.obstacle_from_repository(item) {
                self.conflicts.insert(review.path(item).to_owned(), obstacle);
            } else if let Some(conflict) = review.conflict_of_use(item)
                && !self.is_forced(conflict)
            {
                self.add_conflict(item, conflict);
            }
        }

        let kept_halves = self.halves_of_blocked_renames(&files);
        for item in files {
            // A new folder comes with the first thing in it, so that none is left empty.
            let is_implied = review.is_implied(item) && review.entry(item).staged.is_some();
            if is_implied
                || self.conflicts.contains_key(review.path(item))
                || kept_halves.contains(&item)
                || self.is_in_withheld_folder(item)
            {
                continue;
            }
            let added = self.add_file(item);
            if let Err(conflict) = added {
                self.add_conflict(item, conflict);
            }
        }

        let occupied = self.plan.keep_occupied_folders(review);
        for (item, conflict) in occupied {
            self.add_conflict(item, conflict);
        }
    }

    /// Whether `--force` is given, and overrides this conflict.
    fn is_forced(&self, conflict: Conflict) -> bool {
        self.force && conflict.can_be_forced()
    }

    fn add_conflict(&mut self, item: usize, conflict: Conflict) {
        let path = self.review.path(item);
        if conflict == Conflict::Open {
            self.open.push(path.to_owned());
        }
        self.conflicts.insert(path.to_owned(), conflict.into());
    }

    fn add_repository(&mut self, folder: &Path) {
        let repository = Repository::new(self.review, folder);
        let added = match self.add_missing_folders(folder) {
            Ok(()) => repository.adopt(&mut self.plan, self.force, self.lock_wait),
            Err(conflict) => Err(conflict.into()),
        };
        if let Err(obstacle) = added {
            self.conflicts.insert(folder.to_owned(), obstacle);
        } else if let Some(operation) = repository.unfinished() {
            self.unfinished.push((folder.to_owned(), operation.to_owned()));
        }

        // Even a repository in conflict may have had objects and branches added to the plan.
        let written = self.plan.desired.below(folder).filter(|(_, desired)| !desired.is_absent());
        let written: Vec<PathBuf> = written.map(|(path, _)| path.to_owned()).collect();
        for path in written {
            // This cannot fail: the git directory is there by now, and any folder in it may be made.
            let _ = self.plan.add_missing_folders(self.review, &path, &|_| true);
        }
    }

    /// Says why a file stays staged with its repository, if it does.
    fn obstacle_from_repository(&self, item: usize) -> Option<Obstacle> {
        let review = self.review;
        let dependency = review.dependencies().get(&item)?;

        let is_named = self.selection.names(review.path(item));
        let stays_staged = match dependency.file.stays_staged {
            StaysStaged::Always => true,
            StaysStaged::UnlessNamed => !is_named,
            StaysStaged::InConflict => {
                !is_named && self.conflicts.contains_key(&*dependency.repository)
            }
        };
        if !stays_staged
            || self.force
            || self.plan.repositories.contains(&dependency.repository)
            || review.live_state(item) == LiveState::AlreadyApplied
        {
            return None;
        }
        Some(review.obstacle_of_dependency(dependency))
    }

    /// Finds the `files` that are half of a rename whose other half is held or in conflict. Adopting
    /// the deletion alone would leave the content only in the stage, and the addition alone would fork it.
    fn halves_of_blocked_renames(&self, files: &[usize]) -> BTreeSet<usize> {
        let review = self.review;
        let blocked = self.blocked_files(files);
        let mut halves = BTreeSet::new();
        if blocked.is_empty() {
            return halves;
        }

        for change in review.changes(&Selection::from_items(files.iter().copied())) {
            if let Some((source, target)) = change.renamed_items()
                && (blocked.contains(&source) || blocked.contains(&target))
            {
                halves.extend([source, target]);
            }
        }

        // A file that was renamed onto another does not show as a rename, so it is found by content.
        let blocked_content: HashSet<Digest> =
            blocked.iter().filter_map(|&item| self.staged_digest(item)).collect();
        for &item in files {
            let entry = review.entry(item);
            if entry.staged.is_none()
                && entry.base.digest.is_some_and(|digest| blocked_content.contains(&digest))
            {
                halves.insert(item);
            }
        }

        &halves - &blocked
    }

    /// Finds the selected `files` that are in conflict, and the held files that are not selected.
    fn blocked_files(&self, files: &[usize]) -> BTreeSet<usize> {
        let review = self.review;
        let mut blocked = BTreeSet::new();
        for &item in files {
            if self.conflicts.contains_key(review.path(item))
                || (!self.force && review.live_state(item).conflict().is_some())
            {
                blocked.insert(item);
            }
        }
        for (index, item) in review.items.iter().enumerate() {
            if item.is_withheld() && item.repository.is_none() && !self.selection.has(index) {
                blocked.insert(index);
            }
        }
        blocked
    }

    /// Returns the digest of an item's staged content, unless that is empty.
    fn staged_digest(&self, item: usize) -> Option<Digest> {
        let staged = self.review.entry(item).staged.filter(|staged| staged.size > 0)?;
        // What cannot be read is not known to be a rename's target, and keeps no deletion back.
        Digest::of(&self.review.tree, self.review.path(item), &staged).ok()
    }

    /// Whether the item needs a folder that replaces something, and that is held and not selected.
    fn is_in_withheld_folder(&self, item: usize) -> bool {
        let review = self.review;
        let ancestors = review.path(item).ancestors().skip(1);
        let missing = ancestors.take_while(|folder| !review.live.has_folder(folder));
        missing.filter_map(|folder| review.item_at(folder)).any(|folder| {
            review.items[folder].is_withheld()
                && !review.is_implied(folder)
                && !self.selection.has(folder)
        })
    }

    /// Adds the folders that `path` needs, unless one of them is held or in conflict.
    fn add_missing_folders(&mut self, path: &Path) -> Result<(), Conflict> {
        let Self { review, selection, force, .. } = *self;
        let may_make = |folder: usize| {
            let is_allowed = selection.has(folder)
                || review.is_implied(folder)
                || !review.items[folder].is_withheld();
            let is_forced = |conflict: Conflict| force && conflict.can_be_forced();
            is_allowed && review.live_state(folder).conflict().is_none_or(is_forced)
        };
        self.plan.add_missing_folders(review, path, &may_make)
    }

    /// Adds an item that belongs to no repository, or returns the conflict that keeps it staged.
    fn add_file(&mut self, item: usize) -> Result<(), Conflict> {
        let review = self.review;
        let path = review.path(item);
        let staged = review.entry(item).staged;
        let live_state = review.live_state(item);
        let hunks = self.selection.hunks.get(&item);

        if let LiveState::Conflict(conflict) = live_state {
            // The chosen hunks fit only the version that they were shown against.
            if hunks.is_some() {
                return Err(conflict);
            }
            // Even by force, a file that the run did not see stays. Only its deletion is dropped.
            if conflict == Conflict::Unseen && self.force {
                self.plan.remove_from_stage(review, item);
                return Ok(());
            }
            if !self.is_forced(conflict) {
                return self.add_merged(item, conflict);
            }
        }

        if let (Some(hunks), Some(staged)) = (hunks, staged) {
            let old = review.old_content(item, LARGEST_TEXT).ok_or(Conflict::Changed)?;
            let content = text::apply(&old, hunks);
            self.plan.desired.insert(path, Desired::Content(content, staged.mode));
            self.plan.dispositions.insert(path, Disposition::PartlyAdopted);
            return Ok(());
        }

        if live_state != LiveState::AlreadyApplied {
            if staged.is_some() {
                self.add_missing_folders(path)?;
            }
            if self.force {
                for side_file in review.stale_side_files(item) {
                    self.plan.desired.insert(side_file, Desired::Absent);
                }
            }
        }
        self.plan.take(review, item);
        Ok(())
    }

    /// Adds the merge of the live and the staged edit of a file. If there is none, `conflict` stands.
    fn add_merged(&mut self, item: usize, conflict: Conflict) -> Result<(), Conflict> {
        if conflict != Conflict::Changed {
            return Err(conflict);
        }
        let merged = self.review.merged(item).ok_or(conflict)?;

        let path = self.review.path(item);
        self.plan.desired.insert(path, Desired::Content(merged.content, merged.mode));
        self.plan.remove_from_stage(self.review, item);
        self.merged.push(path.to_owned());
        Ok(())
    }
}
