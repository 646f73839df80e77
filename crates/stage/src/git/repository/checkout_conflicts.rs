//! Finds conflicts with what the live working trees have checked out.
//!
//! In these no ref has moved on both sides, but adopting would leave a `HEAD` and an index that do not
//! belong together. Most are cases in which git itself would refuse to move or check out a branch.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::is_bare;

use super::Repository;
use crate::git::layout::BRANCHES;
use crate::live_state::LiveState;

/// A file in which git notes the branches that an operation will come back to, one a line.
pub(super) struct BranchNote {
    /// Its path in a git folder.
    pub(super) file: &'static str,
    /// What is being done to those branches, as a word for a message.
    action: &'static str,
}

pub(super) const BRANCH_NOTES: [BranchNote; 4] = [
    BranchNote { file: "rebase-merge/head-name", action: "rebased" },
    BranchNote { file: "rebase-merge/update-refs", action: "rebased" },
    BranchNote { file: "rebase-apply/head-name", action: "rebased" },
    BranchNote { file: "BISECT_START", action: "bisected" },
];

/// A branch that a live working tree is rebasing or bisecting. No `HEAD` names it meanwhile, yet
/// `git rebase --abort` would set it back.
pub(super) struct BusyBranch {
    pub(super) path: PathBuf,
    action: &'static str,
}

impl Repository<'_> {
    pub(super) fn busy_branches(&self) -> Vec<BusyBranch> {
        let mut branches = Vec::new();
        for git_folder in self.live_refs().git_folders() {
            for BranchNote { file, action } in BRANCH_NOTES {
                let note = git_folder.join(file);
                // The run has carried the operation on.
                if self.review.stage.manifest.entries.contains(&note) {
                    continue;
                }
                for line in self.live_file(&note).unwrap_or_default().lines() {
                    // Only a bisection notes the short name. A line with an object's id names no branch.
                    let short = line.strip_prefix(b"refs/heads/").unwrap_or(line);
                    let path = self.common_folder.join(BRANCHES).join(OsStr::from_bytes(short));
                    branches.push(BusyBranch { path, action });
                }
            }
        }
        branches
    }

    /// The reason for the first conflict with a live working tree.
    pub(super) fn checkout_conflict(&self, busy_branches: &[BusyBranch]) -> Option<String> {
        for BusyBranch { path, action } in busy_branches {
            if let Some(change) = self.ref_change(path)
                && change.staged.as_ref() != self.live_refs().get(path)
            {
                let name = self.short_name(path);
                return Some(format!(
                    "{name} is being {action} in a live working tree; end that, and adopt again"
                ));
            }
        }
        self.git_folders_with_files().iter().find_map(|git_folder| {
            match self.ref_change(&git_folder.join("HEAD")) {
                Some(change) => self.conflict_with_staged_head(git_folder, change.staged.as_ref()),
                None => self.conflict_with_live_head(git_folder),
            }
        })
    }

    /// The git folders of the live working trees. A bare repository's own `HEAD` only names a default.
    pub(super) fn git_folders_with_files(&self) -> Vec<PathBuf> {
        let mut folders = self.live_refs().git_folders();
        // A config that cannot be read is a conflict of its own.
        if is_bare(self.common_folder).unwrap_or(false) {
            folders.retain(|folder| folder != self.common_folder);
        }
        folders
    }

    /// The conflict in a working tree whose `HEAD` the stage sets to `head`, or removes.
    fn conflict_with_staged_head(
        &self,
        git_folder: &Path,
        head: Option<&Vec<u8>>,
    ) -> Option<String> {
        // What was added to the live index was meant for the commit that the run has left.
        if let Some(index) = self.review.item_at(&git_folder.join("index"))
            && let LiveState::Conflict(_) = self.review.live_state(index)
        {
            let action = match head {
                Some(_) => "switched branch".to_owned(),
                None => format!("removed {}", self.short_name(&git_folder.join("HEAD"))),
            };
            return Some(format!("the run {action}, and the live index has changed since"));
        }

        let live = self.live_refs();
        let branch = live.branch_named_by(head)?;
        let name = self.short_name(&branch);

        // Git lets only one working tree have a branch checked out.
        let stays_on_branch = |other: &PathBuf| {
            other != git_folder
                && !self.has_ref_change(&other.join("HEAD"))
                && live.is_checked_out(other, &branch)
        };
        if self.git_folders_with_files().iter().any(stays_on_branch) {
            return Some(format!("{name} is checked out in a live working tree"));
        }

        // The staged index and files are those of the commit that the run ended on.
        let ended_on = self.checkout(git_folder)?.final_commit.map(|id| id.0);
        let live_tip = live.object_at(&branch);
        let has_gone_further =
            live_tip.zip(ended_on).is_some_and(|(live, own)| self.contains(live, own));
        let keeps_live_tip = match self.ref_change(&branch) {
            Some(change) => {
                has_gone_further
                    && live_tip != change.base_object()
                    && !live.is_checked_out(git_folder, &branch)
            }
            None => true,
        };
        if keeps_live_tip && live_tip != ended_on {
            return Some(format!("the run switched to {name}, which has moved since"));
        }
        None
    }

    /// The conflict in a working tree whose `HEAD` the stage leaves alone.
    fn conflict_with_live_head(&self, git_folder: &Path) -> Option<String> {
        let has_staged_index = self.review.item_at(&git_folder.join("index")).is_some();
        let has_switched = self.has_live_switched(git_folder);
        if has_switched && (has_staged_index || self.has_run_dropped_commits(git_folder)) {
            return Some("the live working tree has switched branch".to_owned());
        }

        let live = self.live_refs();
        let branch = live.head_branch(git_folder)?;
        let change = self.ref_change(&branch)?;
        if change.staged.as_ref() == live.get(&branch) {
            return None;
        }

        // A branch that is checked out may move only with the index and files of that working tree.
        let has_run_worked_here =
            has_staged_index || (git_folder == self.own_git_folder() && !has_switched);
        if change.staged.is_some() && has_run_worked_here {
            return None;
        }
        Some(format!("{} is checked out in a live working tree", self.short_name(&branch)))
    }

    /// Whether the run took commits off the branch that it found checked out. After `git reset --soft`,
    /// their content is only in the index and the files, which a live switch has replaced.
    fn has_run_dropped_commits(&self, git_folder: &Path) -> bool {
        if let Some(branch) = self.live_refs().branch_named_by(self.starting_head(git_folder))
            && let Some(change) = self.ref_change(&branch)
            && let Some(staged) = change.staged_object()
            && let Some(base) = change.base_object()
        {
            return !self.contains(staged, base);
        }
        false
    }
}
