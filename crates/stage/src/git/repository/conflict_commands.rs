//! Works out the git commands that join the two sides of a conflict. They are shown, and never run.
//!
//! The adoption has brought the staged files live by then, so the working tree is not clean. The
//! commands therefore rebase or merge in a temporary working tree, and then move the branch without
//! touching a file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::ObjectId;

use super::Repository;
use super::conflicts::Assessment;
use super::reverts::FileNames;
use crate::manifest::RefChange;

/// A command, as its words.
pub(super) type Command = Vec<String>;

/// A live branch that has the commits of the side that gave way.
pub(super) struct SideBranch {
    pub(super) name: String,
    pub(super) tip: ObjectId,
}

impl Repository<'_> {
    /// The commands that give the branch at `path` its live commits back, after `--force` has set it to
    /// `staged`.
    pub(super) fn commands_to_restore(
        &self,
        path: &Path,
        staged: ObjectId,
        side: &SideBranch,
    ) -> Vec<Command> {
        let mut commands = self.commands_to_join(path, staged, side);
        commands.extend(self.commands_to_move(path, side));
        commands
    }

    /// The commands that give the live ref at `path` its staged commits, which are on `side` by then.
    pub(super) fn commands_to_take(
        &self,
        assessment: &Assessment,
        path: &Path,
        side: &SideBranch,
    ) -> Vec<Command> {
        if self.is_stash(path) {
            return vec![git(&["stash", "store", &side.name])];
        }
        if path == self.own_git_folder().join("HEAD") {
            return vec![git(&["switch", &side.name])];
        }
        if !self.is_local(path) {
            return vec![git(&["update-ref", &self.relative(path).to_string_lossy(), &side.name])];
        }

        if self.is_branch(path)
            && let Some(live_tip) = self.live_refs().object_at(path)
        {
            return self.commands_to_update_branch(assessment, path, live_tip, side);
        }
        // There is no live branch to join the commits with.
        if self.has_run_switched_to(path) { vec![git(&["switch", &side.name])] } else { Vec::new() }
    }

    fn commands_to_update_branch(
        &self,
        assessment: &Assessment,
        path: &Path,
        live_tip: ObjectId,
        side: &SideBranch,
    ) -> Vec<Command> {
        if assessment.busy_branches.iter().any(|busy| busy.path == path) {
            // Git would refuse, and what there is to join depends on how the operation ends.
            return Vec::new();
        }
        let git_folder = self.own_git_folder();
        let name = self.short_name(path);
        let is_checked_out = self.live_refs().is_checked_out(git_folder, path);
        let reverted = assessment.reverted_by_ref.get(path);

        let mut commands = Vec::new();
        if is_checked_out && !assessment.reverted_by_index.is_empty() {
            // What was added to the live index is in the way, and the files have it too.
            commands.push(git_on_files(&["reset", "--quiet"], &assessment.reverted_by_index));
        }
        commands.extend(self.commands_to_join(path, live_tip, side));

        // If the run ended on another branch, none of the staged files is this one's, and git has to
        // check them out.
        let lacks_files = is_checked_out
            && !self.has_ref_change(&git_folder.join("HEAD"))
            && self.has_live_switched(git_folder)
            && reverted.is_none();
        if lacks_files {
            commands.push(git(&["switch", "--no-track", "-C", &name, &side.name]));
        } else {
            commands.extend(self.commands_to_move(path, side));
        }
        if self.has_run_switched_to(path) {
            commands.push(git(&["switch", &name]));
        }

        // The last commit lacks a live edit to these files. The live files have both sides' edits.
        if is_checked_out && let Some(names) = reverted {
            commands.push(git_on_files(&["add", "--all"], names));
            commands
                .push(git_on_files(&["commit", "--amend", "--no-edit", "--allow-empty"], names));
        }
        commands
    }

    fn has_run_switched_to(&self, branch: &Path) -> bool {
        let Some(head) = self.ref_change(&self.own_git_folder().join("HEAD")) else { return false };
        self.live_refs().branch_named_by(head.staged.as_ref()).as_deref() == Some(branch)
    }

    /// The commands that give `side` the work on the branch at `path`, which is at `branch_tip`.
    fn commands_to_join(
        &self,
        path: &Path,
        branch_tip: ObjectId,
        side: &SideBranch,
    ) -> Vec<Command> {
        let base = self.ref_change(path).and_then(RefChange::base_object);
        if base == Some(branch_tip) {
            return Vec::new();
        }

        let objects = self.objects();
        let has_dropped_commits = |tip| base.is_some_and(|base| !objects.contains(tip, base));
        let side_commits = objects.commits_beyond(side.tip, base.as_slice());
        let side_has_merges = side_commits.iter().any(|&commit| objects.parents(commit).len() > 1);

        let name = self.short_name(path);
        let since = match base {
            Some(base) => base.to_hex_with_len(12).to_string(),
            None => name.clone(),
        };
        let folder = format!("../{}", side.name);
        // The side that has only added commits goes on top, so that what the other dropped stays dropped.
        let join = match (has_dropped_commits(branch_tip), has_dropped_commits(side.tip)) {
            // A rebase would flatten the merges.
            (false, false) if side_has_merges => git(&["-C", &folder, "merge", "--no-edit", &name]),
            (false, true) => {
                git(&["-C", &folder, "cherry-pick", "--allow-empty", &format!("{since}..{name}")])
            }
            (false, false) | (true, _) => git(&["-C", &folder, "rebase", "--onto", &name, &since]),
        };
        vec![
            git(&["worktree", "add", &folder, &side.name]),
            join,
            git(&["worktree", "remove", &folder]),
        ]
    }

    /// The commands that set the branch at `path` to where `side` is.
    fn commands_to_move(&self, path: &Path, side: &SideBranch) -> Vec<Command> {
        if self.live_refs().is_checked_out(self.own_git_folder(), path) {
            // Unlike a plain reset, this keeps what has been added to the index.
            return vec![
                git(&["read-tree", "-m", "-i", "HEAD", &side.name]),
                git(&["reset", "--soft", &side.name, "--"]),
            ];
        }
        let name = self.short_name(path);
        match self.working_tree_on(path) {
            // Its files have to follow, and no adoption has brought them there.
            Some(folder) => {
                let folder = folder.to_string_lossy();
                vec![git(&["-C", &folder, "switch", "--no-track", "-C", &name, &side.name])]
            }
            None => vec![git(&["branch", "--force", "--", &name, &side.name])],
        }
    }

    /// The top of the live working tree that has `branch` checked out.
    fn working_tree_on(&self, branch: &Path) -> Option<PathBuf> {
        let live = self.live_refs();
        let git_folders = self.git_folders_with_files();
        let git_folder =
            git_folders.into_iter().find(|folder| live.is_checked_out(folder, branch))?;

        // The `gitdir` file of a linked worktree names the `.git` at its top.
        let dot_git = match self.live_file(&git_folder.join("gitdir")) {
            Some(content) => git_folder.join(OsStr::from_bytes(content.trim_ascii_end())),
            None => git_folder,
        };
        // A bare repository's `HEAD` has no working tree.
        if !dot_git.ends_with(".git") {
            return None;
        }
        dot_git.parent().map(Path::to_owned)
    }
}

fn git(arguments: &[&str]) -> Command {
    let mut command = vec!["git".to_owned()];
    command.extend(arguments.iter().map(|&argument| argument.to_owned()));
    command
}

/// A git command for just these files. It works from any folder of the working tree, and takes no
/// character of a name for a wildcard.
fn git_on_files(arguments: &[&str], names: &FileNames) -> Command {
    let mut command = git(arguments);
    command.push("--".to_owned());
    for name in names {
        command.push(format!(":(top,literal){}", String::from_utf8_lossy(name)));
    }
    command
}
