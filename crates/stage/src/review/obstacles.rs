//! Predicts what an adoption would do about a change whose live side has moved: merge it, or leave it.

use std::path::Path;

use super::Review;
use super::change::Change;
use crate::files::merge_modes;
use crate::git::Repository;
use crate::live_state::LiveState;
use crate::manifest::Conflict;
use crate::obstacle::Obstacle;
use crate::text::{self, LARGEST_TEXT};

/// A file that takes in both a live and a staged edit.
pub(crate) struct Merged {
    pub(crate) content: Vec<u8>,
    pub(crate) mode: u32,
    /// The live content that went into it.
    pub(super) live: Vec<u8>,
}

impl Review {
    /// Says what stands in the way of adopting a change, if anything does.
    pub fn obstacle(&self, change: &Change) -> Option<Obstacle> {
        if self.is_comparison() {
            return None;
        }
        if change.is_repository() {
            return self.repository_conflict(&change.path);
        }

        // Opening every file of a build tree would make `status` slow. Adoption still does.
        let checks_use = !(change.is_ignored && change.is_tree());

        let mut needs_merge = false;
        for &item in &change.items {
            if let Some(dependency) = self.dependencies().get(&item)
                && dependency.is_blocked
            {
                return Some(self.obstacle_of_dependency(dependency));
            }
            if checks_use && let Some(conflict) = self.conflict_of_use(item) {
                return Some(conflict.into());
            }
            match self.live_state(item) {
                LiveState::Conflict(Conflict::Changed) if self.merged(item).is_some() => {
                    needs_merge = true;
                }
                LiveState::Conflict(conflict) => return Some(conflict.into()),
                LiveState::Clean if self.removes_unseen_files(item) => {
                    return Some(Conflict::Unseen.into());
                }
                LiveState::Clean | LiveState::AlreadyApplied => {}
            }
        }
        needs_merge.then_some(Obstacle::Merges)
    }

    /// Whether an adoption would leave a change staged, unless it were forced.
    pub fn is_blocked(&self, change: &Change) -> bool {
        matches!(self.obstacle(change), Some(Obstacle::Conflict { .. }))
    }

    /// Returns the conflict of the git directory `folder`. Finding it walks commits, so it is remembered.
    pub(super) fn repository_conflict(&self, folder: &Path) -> Option<Obstacle> {
        if let Some(known) = self.repository_conflicts.borrow().get(folder) {
            return known.clone();
        }
        let conflict = Repository::new(self, folder).assess().conflict();
        self.repository_conflicts.borrow_mut().insert(folder.to_owned(), conflict.clone());
        conflict
    }

    /// Whether the item removes a live folder that has gained something since.
    pub(super) fn removes_unseen_files(&self, item: usize) -> bool {
        let entry = self.entry(item);
        if !entry.was_folder() || entry.is_staged_folder() {
            return false;
        }
        // This is only for display. An adoption lists the folder again, and keeps it if that fails.
        let Ok(children) = self.live.children(self.path(item)) else { return false };
        children.iter().any(|child| !self.stage.manifest.entries.contains(child))
    }

    /// Returns the file that a run would be given at an item's path, if the user has edited that too.
    pub(super) fn merged_if_edited(&self, item: usize) -> Option<Merged> {
        let is_edited = self.live_state(item) == LiveState::Conflict(Conflict::Changed);
        if is_edited { self.merged(item) } else { None }
    }

    /// Merges the live and the staged edit of a text file. Returns `None` if they clash, or if one of
    /// the three versions cannot be read.
    pub(crate) fn merged(&self, item: usize) -> Option<Merged> {
        let path = self.path(item);
        let entry = self.entry(item);
        let staged = entry.staged?;
        let live = self.live.stat_if_visible(path)?;
        // A file that both sides have added gets a base from a rebase.
        let base = entry.base.stat.or(self.rebased_base(item).map(|_| live))?;
        if !base.is_file() || !staged.is_file() || !live.is_file() {
            return None;
        }
        let mode = merge_modes(base.mode, live.mode, staged.mode)?;

        let base = self.saved_base(item)?;
        let live = self.live.read_if_readable(path, LARGEST_TEXT)?;
        let staged = self.tree.read_if_readable(path, LARGEST_TEXT)?;
        let content = text::merge(&base, &live, &staged)?;
        Some(Merged { content, mode, live })
    }
}
