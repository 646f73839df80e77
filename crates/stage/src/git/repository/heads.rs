//! Says where a working tree's `HEAD` was when the runs began, and where each side has taken it since.

use std::path::Path;

use hardpan_git::ObjectId;

use super::Repository;
use crate::git::record::Checkout;
use crate::git::refs::object_in;
use crate::git::repositories::Presence;

impl Repository<'_> {
    /// What runs have recorded about a working tree.
    pub(super) fn checkout(&self, git_folder: &Path) -> Option<&Checkout> {
        self.record.checkouts.get(git_folder)
    }

    /// The value of the live `HEAD` that the staged index started from, if that is known.
    pub(super) fn starting_head(&self, git_folder: &Path) -> Option<&Vec<u8>> {
        self.checkout(git_folder)?.starting_head.as_ref()
    }

    /// The commit that the last run ended on, if that was recorded.
    pub(super) fn final_commit(&self, git_folder: &Path) -> Option<ObjectId> {
        Some(self.checkout(git_folder)?.final_commit?.0)
    }

    /// The commit that a working tree has checked out in the stage.
    pub(super) fn staged_commit(&self, git_folder: &Path) -> Option<ObjectId> {
        if self.presence() == Presence::New {
            // Refs that cannot be read hold the repository, with that reason.
            return self.refs_of_new_repository().ok()?.head_commit(git_folder);
        }
        let live = self.live_refs();
        if let Some(commit) = self.final_commit(git_folder) {
            return Some(commit);
        }

        let staged_value = |path: &Path| match self.ref_change(path) {
            Some(change) => change.staged.as_ref(),
            None => live.get(path),
        };
        let head = staged_value(&git_folder.join("HEAD"));
        match live.branch_named_by(head) {
            Some(branch) => object_in(staged_value(&branch)),
            None => object_in(head),
        }
    }

    /// The commit that the run found checked out. It is `None` if the run stayed on its branch and did
    /// not move it.
    pub(super) fn commit_at_start(&self, git_folder: &Path) -> Option<ObjectId> {
        let live = self.live_refs();
        let head = self.starting_head(git_folder);
        let Some(branch) = live.branch_named_by(head) else { return object_in(head) };
        if let Some(change) = self.ref_change(&branch) {
            return change.base_object();
        }
        if !self.has_ref_change(&git_folder.join("HEAD")) {
            return None;
        }

        // The run switched away from the branch. That may have gained live commits since, which the
        // run never had.
        match self.checkout(git_folder)?.missed.first() {
            Some(missed) => Some(missed.since.0),
            None => live.object_at(&branch),
        }
    }

    /// Whether the run ended on a commit that does not build on the one it began on, as after
    /// `git reset` or a switch to an older branch.
    pub(super) fn has_run_left_its_commit(&self) -> bool {
        let git_folder = self.own_git_folder();
        let Some(began_on) = self.commit_at_start(git_folder) else { return false };
        let Some(ended_on) = self.staged_commit(git_folder) else { return false };
        !self.contains(ended_on, began_on)
    }

    /// Whether a live working tree has left the branch that the run found it on.
    pub(super) fn has_live_switched(&self, git_folder: &Path) -> bool {
        let live = self.live_refs();
        if let Some(starting_head) = self.starting_head(git_folder) {
            return live.branch_named_by(Some(starting_head)) != live.head_branch(git_folder);
        }

        // Without a record, this goes by the times: git writes `HEAD` at a switch, and not at a commit.
        let index = self.review.stage.manifest.entries.get(&git_folder.join("index"));
        let staged_index = index.and_then(|entry| entry.staged);
        // If `HEAD` cannot be looked at, neither can the live refs be read, which is a conflict.
        let Ok(Some(live_head)) = self.review.live.stat(&git_folder.join("HEAD")) else {
            return false;
        };
        staged_index.is_some_and(|index| live_head.modified > index.modified)
    }
}
