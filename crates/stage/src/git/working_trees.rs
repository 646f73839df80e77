//! Conflicts with what the live working trees have checked out. In these no ref has moved on both
//! sides, but adopting would leave a `HEAD` and an index that do not belong together.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Repository;
use super::refs::object_in;
use crate::live_state::LiveState;

/// The files in which git notes the branches that an operation will come back to, one a line, and what
/// it is doing to them.
pub(super) const RESERVATIONS: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "rebased"),
    ("rebase-merge/update-refs", "rebased"),
    ("rebase-apply/head-name", "rebased"),
    ("BISECT_START", "bisected"),
];

impl Repository<'_> {
    /// The branches that a live working tree has left for an operation, and what that does to each.
    ///
    /// No `HEAD` names such a branch, yet `git rebase --abort` would set it back.
    pub(super) fn reserved_branches(&self) -> Vec<(PathBuf, &'static str)> {
        let mut branches = Vec::new();
        for git_folder in self.live_refs().git_folders() {
            for (name, action) in RESERVATIONS {
                let file = git_folder.join(name);
                // The run has carried the operation on.
                if self.review.stage.manifest.entries.contains(&file) {
                    continue;
                }
                for line in self.live_file(&file).unwrap_or_default().lines() {
                    // Only a bisection notes the short name. An object's id names no branch.
                    let short = line.strip_prefix(b"refs/heads/").unwrap_or(line);
                    let branch = self.folder.join("refs/heads").join(OsStr::from_bytes(short));
                    branches.push((branch, action));
                }
            }
        }
        branches
    }

    /// The reason for the first such conflict.
    pub(super) fn checkout_conflict(&self) -> Option<String> {
        let changes = &self.review.stage.manifest.refs;
        for (branch, action) in self.reserved_branches() {
            let live = self.live_refs().get(&branch);
            if changes.get(&branch).is_some_and(|change| change.staged.as_ref() != live) {
                let name = self.short_name(&branch);
                return Some(format!(
                    "{name} is being {action} in a live working tree; end that, and adopt again"
                ));
            }
        }
        self.live_refs().git_folders().iter().find_map(|git_folder| {
            match changes.get(&git_folder.join("HEAD")) {
                Some(change) => self.conflict_with_switch(git_folder, change.staged.as_ref()),
                None => self.conflict_with_live_head(git_folder),
            }
        })
    }

    /// For a working tree whose `HEAD` the stage sets to `head`.
    fn conflict_with_switch(&self, git_folder: &Path, head: Option<&Vec<u8>>) -> Option<String> {
        let index = self.review.item_at(&git_folder.join("index"));
        if index.is_some_and(|item| matches!(self.review.live_state(item), LiveState::Conflict(_)))
        {
            let what = match head {
                Some(_) => "switched branch".to_owned(),
                None => format!("removed {}", self.short_name(&git_folder.join("HEAD"))),
            };
            return Some(format!("the run {what}, and the live index has changed since"));
        }
        let live = self.live_refs();
        let branch = live.branch_in(head)?;
        let name = self.short_name(&branch);
        let is_taken = |other: &PathBuf| {
            let head = other.join("HEAD");
            other != git_folder
                && !self.review.stage.manifest.refs.contains(&head)
                && live.branch_of(other).as_ref() == Some(&branch)
        };
        if live.git_folders().iter().any(is_taken) {
            return Some(format!("{name} is checked out in a live working tree"));
        }
        let ended_on = self.notes.checkouts.get(git_folder)?.commit.map(|id| id.0);
        let has_moved = !self.review.stage.manifest.refs.contains(&branch)
            && object_in(live.get(&branch)) != ended_on;
        has_moved.then(|| format!("the run switched to {name}, which has moved since"))
    }

    /// For a working tree whose `HEAD` the stage leaves alone.
    fn conflict_with_live_head(&self, git_folder: &Path) -> Option<String> {
        let live = self.live_refs();
        let has_index = self.review.item_at(&git_folder.join("index")).is_some();
        let has_switched = self.has_switched(git_folder);
        if has_switched && (has_index || self.has_left_work_uncommitted(git_folder)) {
            return Some("the live working tree has switched branch".to_owned());
        }
        let branch = live.branch_of(git_folder)?;
        let change = self.review.stage.manifest.refs.get(&branch)?;
        if change.staged.as_ref() == live.get(&branch) {
            return None;
        }
        let is_runs_own = has_index || git_folder == self.own_git_folder() && !has_switched;
        (change.staged.is_none() || !is_runs_own)
            .then(|| format!("{} is checked out in a live working tree", self.short_name(&branch)))
    }

    /// Whether the run took commits off the branch that it found checked out. After `git reset --soft`,
    /// their content is only in the index and the files, which a live switch has replaced.
    fn has_left_work_uncommitted(&self, git_folder: &Path) -> bool {
        let head = self.notes.checkouts.get(git_folder).and_then(|checkout| checkout.head.as_ref());
        let branch = self.live_refs().branch_in(head);
        let change = branch.and_then(|branch| self.review.stage.manifest.refs.get(&branch));
        let tips = change.and_then(|change| {
            object_in(change.staged.as_ref()).zip(object_in(change.base.as_ref()))
        });
        tips.is_some_and(|(staged, base)| !self.objects().contains(staged, base))
    }

    /// Whether a live working tree has left the branch that the run found it on.
    pub(super) fn has_switched(&self, git_folder: &Path) -> bool {
        let live = self.live_refs();
        let head = git_folder.join("HEAD");
        match self.notes.checkouts.get(git_folder).and_then(|checkout| checkout.head.as_ref()) {
            Some(found) => live.branch_in(Some(found)) != live.branch_of(git_folder),
            None => {
                let index = self.review.stage.manifest.entries.get(&git_folder.join("index"));
                let written = index.and_then(|index| index.staged);
                let switched = self.review.live.stat(&head).ok().flatten();
                switched
                    .zip(written)
                    .is_some_and(|(switched, written)| switched.modified > written.modified)
            }
        }
    }
}
