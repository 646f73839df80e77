//! In a conflict, gives a live branch to the commits of the side that gives way, so that none is lost.
//!
//! Such a branch is named like `hardpan-main-1a2b3c4`. Each comes with a [`Resolution`].

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use hardpan_git::ObjectId;
use hardpan_git::refs::Target;

use super::Repository;
use super::conflict_commands::{Command, SideBranch};
use super::conflicts::{AssessedRef, Assessment, Verdict};
use crate::git::layout::{BRANCHES, STASH};
use crate::git::ref_edits::RefEdits;
use crate::git::resolution::Resolution;

impl Repository<'_> {
    /// Gives a branch to each live commit that a forced adoption would leave behind.
    pub(super) fn branch_live_commits(
        &self,
        assessment: &Assessment,
        edits: &mut RefEdits,
    ) -> Vec<Resolution> {
        let mut resolutions = Vec::new();
        for &AssessedRef { path, change, verdict } in &assessment.refs {
            let Verdict::Diverged { live: Some(tip) } = verdict else { continue };
            let Some(name) = self.add_side_branch(path, tip, edits) else { continue };
            let side = SideBranch { name, tip };

            let commands = match change.staged_object() {
                Some(staged) if self.is_branch(path) => {
                    self.commands_to_restore(path, staged, &side)
                }
                Some(_) | None => Vec::new(),
            };
            resolutions.push(self.resolution(side, commands));
        }
        resolutions
    }

    /// Gives a branch to each staged branch that stays behind, and to each other staged commit that no
    /// live branch leads to.
    pub(super) fn branch_staged_commits(
        &self,
        assessment: &Assessment,
        edits: &mut RefEdits,
    ) -> Vec<Resolution> {
        let stash = self.common_folder.join(STASH);
        let mut tips: Vec<(&Path, ObjectId)> = Vec::new();
        for &AssessedRef { path, change, verdict } in &assessment.refs {
            if verdict == Verdict::KeepLive || !self.can_hold_work(path) {
                continue;
            }
            if self.is_new_and_free(path) && !self.is_local(path) {
                // A new tag or note overwrites nothing, and would be lost with the stage.
                edits.refs.insert(path, change.staged.clone());
            } else if let Some(tip) = change.staged_object() {
                tips.push((path, tip));
            }
        }
        for tip in self.new_stashes() {
            tips.push((&stash, tip));
        }
        // Branches come first, since they often lead to the commits of the other refs.
        tips.sort_by_key(|(path, _)| !self.is_branch(path));

        let mut resolutions = Vec::new();
        let commits: Vec<_> = tips.iter().map(|&(_, tip)| self.objects().peel(tip)).collect();
        let beyond = self.objects().commits_of_all_beyond(&commits, &self.live_refs().local_tips());
        let mut unreachable: HashSet<_> = beyond.into_iter().collect();
        for ((path, _), commit) in tips.into_iter().zip(commits) {
            let is_reachable = !unreachable.contains(&commit);
            // If an earlier adoption has made the branch, its commands are given again.
            let has_side_branch =
                self.live_refs().get(&self.side_branch_path(path, commit)).is_some();
            if is_reachable && !has_side_branch && !self.is_branch(path) {
                continue;
            }

            let Some(name) = self.add_side_branch(path, commit, edits) else { continue };
            let side = SideBranch { name, tip: commit };
            self.remove_history(&mut unreachable, commit);
            let commands = self.commands_to_take(assessment, path, &side);
            resolutions.push(self.resolution(side, commands));
        }
        resolutions
    }

    /// Removes `tip` from `commits`, with those of them that it leads to.
    fn remove_history(&self, commits: &mut HashSet<ObjectId>, tip: ObjectId) {
        let mut waiting = vec![tip];
        while let Some(commit) = waiting.pop() {
            let was_there = commits.remove(&commit);
            if was_there {
                waiting.extend(self.objects().parents(commit));
            }
        }
    }

    fn resolution(&self, side: SideBranch, commands: Vec<Command>) -> Resolution {
        Resolution { branch: side.name, folder: self.working_tree().to_owned(), commands }
    }

    /// Adds a branch for `tip`, a value of the ref at `path`, and returns its name. That is the ref's
    /// own name if it is a new branch. It is `None` if `tip` does not lead to a commit.
    fn add_side_branch(&self, path: &Path, tip: ObjectId, edits: &mut RefEdits) -> Option<String> {
        let commit = self.objects().peel(tip);
        if !self.objects().is_commit(&commit) {
            return None;
        }
        let branch = if self.is_branch(path) && self.is_new_and_free(path) {
            path.to_owned()
        } else {
            self.side_branch_path(path, commit)
        };
        // The user may have worked on one that an earlier adoption made.
        if self.live_refs().get(&branch).is_none() {
            edits.refs.insert(&branch, Some(Target::Object(commit).render()));
        }
        Some(self.short_name(&branch))
    }

    fn side_branch_path(&self, path: &Path, commit: ObjectId) -> PathBuf {
        let name = self.short_name(path).replace(['/', ' '], "-");
        let short_id = commit.to_hex_with_len(7);
        self.common_folder.join(BRANCHES).join(format!("hardpan-{name}-{short_id}"))
    }

    /// Whether the run made this ref, and no live one is in its way.
    fn is_new_and_free(&self, path: &Path) -> bool {
        let Some(change) = self.ref_change(path) else { return false };
        change.base.is_none()
            && !change.is_base_uncertain
            && self.live_refs().get(path).is_none()
            && !self.is_name_blocked(path, &|_| false)
    }
}
