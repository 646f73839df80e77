//! Keeps both sides' commits within reach in a conflict, and says how to join them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::ObjectId;
use hardpan_git::refs::Target;

use super::Repository;
use super::assess::{Assessment, Verdict};
use super::ref_files::STASH;
use super::refs::object_in;
use super::resolution::Resolution;
use super::tables::Edits;
use super::undone::Names;
use crate::decide::Plan;

fn git(words: &[&str]) -> Vec<String> {
    ["git"].iter().chain(words).map(|&word| word.to_owned()).collect()
}

/// A command for these files, from any folder of the working tree.
fn git_on(words: &[&str], names: &Names) -> Vec<String> {
    let mut command = git(&[words, &["--"]].concat());
    command.extend(
        names.iter().map(|name| format!(":(top,literal){}", String::from_utf8_lossy(name))),
    );
    command
}

impl Repository<'_> {
    /// Gives a branch to each live commit that a forced adoption would leave behind.
    pub(super) fn rescue_live(&self, assessment: &Assessment, plan: &mut Plan, edits: &mut Edits) {
        for &(path, change, verdict) in &assessment.refs {
            let Verdict::Diverged(Some(tip)) = verdict else { continue };
            if let Some(branch) = self.add_branch(path, tip, edits) {
                let staged = object_in(change.staged.as_ref()).filter(|_| self.is_branch(path));
                let mut commands = Vec::new();
                if let Some(staged) = staged {
                    commands.extend(self.commands_to_join(path, staged, &branch, tip));
                    commands.extend(self.commands_to_move(path, &branch));
                }
                self.announce(plan, branch, commands);
            }
        }
    }

    /// Gives a branch to each staged commit that no live branch leads to.
    pub(super) fn rescue_staged(
        &self,
        assessment: &Assessment,
        plan: &mut Plan,
        edits: &mut Edits,
    ) {
        let mut tips = Vec::new();
        for &(path, change, verdict) in &assessment.refs {
            if verdict == Verdict::Keep || self.is_remote(path) || self.is_root_ref(path) {
                continue;
            }
            if self.is_free(path) && !self.is_local(path) {
                // A new tag or note overwrites nothing, and would be lost with the stage.
                edits.refs.insert(path, change.staged.clone());
            } else {
                tips.extend(object_in(change.staged.as_ref()).map(|tip| (path, tip)));
            }
        }
        let stash = self.folder.join(STASH);
        tips.extend(self.new_stashes().into_iter().map(|tip| (stash.as_path(), tip)));
        tips.sort_by_key(|(path, _)| !self.is_branch(path));
        let mut reached = self.live_refs().tips();
        for (path, tip) in tips {
            let commit = self.objects().peel(tip);
            let is_reached = self.objects().commits_beyond(commit, &reached).is_empty();
            let is_rescued = self.live_refs().get(&self.rescue_path(path, commit)).is_some();
            if is_reached && !is_rescued && !self.is_branch(path) {
                continue;
            }
            if let Some(branch) = self.add_branch(path, commit, edits) {
                reached.push(commit);
                let commands = self.commands_to_take(assessment, path, &branch, commit);
                self.announce(plan, branch, commands);
            }
        }
    }

    fn announce(&self, plan: &mut Plan, branch: String, commands: Vec<Vec<String>>) {
        plan.resolutions.push(Resolution { branch, folder: self.working_tree(), commands });
    }

    fn rescue_path(&self, path: &Path, commit: ObjectId) -> PathBuf {
        let plain = self.short_name(path).replace(['/', ' '], "-");
        self.folder.join(format!("refs/heads/hardpan-{plain}-{}", commit.to_hex_with_len(7)))
    }

    /// Whether the run made this ref, and no live one is in its way.
    fn is_free(&self, path: &Path) -> bool {
        let change = self.review.stage.manifest.refs.get(path);
        change.is_some_and(|change| change.base.is_none() && !change.is_base_uncertain)
            && self.live_refs().get(path).is_none()
            && !self.is_obstructed(path, &|_| false)
    }

    /// Returns the name of the branch, which is the ref's own if that is a new and free one.
    fn add_branch(&self, path: &Path, tip: ObjectId, edits: &mut Edits) -> Option<String> {
        let commit = Some(self.objects().peel(tip)).filter(|id| self.objects().is_commit(id))?;
        let is_free = self.is_branch(path) && self.is_free(path);
        let branch = if is_free { path.to_owned() } else { self.rescue_path(path, commit) };
        if self.live_refs().get(&branch).is_none() {
            edits.refs.insert(&branch, Some(Target::Object(commit).render()));
        }
        Some(self.short_name(&branch))
    }

    /// The commands that give the ref at `path` the staged commits up to `tip`, which are on `branch` by now.
    fn commands_to_take(
        &self,
        assessment: &Assessment,
        path: &Path,
        branch: &str,
        tip: ObjectId,
    ) -> Vec<Vec<String>> {
        let live = self.live_refs();
        let head = self.own_git_folder().join("HEAD");
        let switch = self.review.stage.manifest.refs.get(&head);
        let is_switched_to = switch
            .is_some_and(|change| live.branch_in(change.staged.as_ref()).as_deref() == Some(path));
        if path == self.folder.join(STASH) {
            return vec![git(&["stash", "store", branch])];
        }
        if path == head {
            return vec![git(&["switch", branch])];
        }
        if !self.is_local(path) {
            let name = path.strip_prefix(self.folder).unwrap_or(path).to_string_lossy();
            return vec![git(&["update-ref", &name, branch])];
        }
        let Some(other) = object_in(live.get(path)).filter(|_| self.is_branch(path)) else {
            return Vec::from_iter(is_switched_to.then(|| git(&["switch", branch])));
        };
        if self.reserved_branches().iter().any(|(reserved, _)| reserved == path) {
            // Git would refuse, and what there is to join depends on how the operation ends.
            return Vec::new();
        }
        let mut commands = Vec::new();
        if self.is_checked_out(path) && !assessment.undone_in_index.is_empty() {
            // What was added to the live index is in the way, and the files have it too.
            commands.push(git_on(&["reset", "--quiet"], &assessment.undone_in_index));
        }
        commands.extend(self.commands_to_join(path, other, branch, tip));
        // The run ended on another branch, so none of the staged files is this one's.
        let lacks_files = self.is_checked_out(path)
            && switch.is_none()
            && self.has_switched(self.own_git_folder())
            && !assessment.undone.contains_key(path);
        if lacks_files {
            commands.push(git(&["switch", "--no-track", "-C", &self.short_name(path), branch]));
        } else {
            commands.extend(self.commands_to_move(path, branch));
        }
        if is_switched_to {
            commands.push(git(&["switch", &self.short_name(path)]));
        }
        // The live files have both sides' edits.
        if let Some(names) = assessment.undone.get(path).filter(|_| self.is_checked_out(path)) {
            commands.push(git_on(&["add", "--all"], names));
            commands.push(git_on(&["commit", "--amend", "--no-edit", "--allow-empty"], names));
        }
        commands
    }

    fn is_checked_out(&self, path: &Path) -> bool {
        self.live_refs().branch_of(self.own_git_folder()).as_deref() == Some(path)
    }

    /// The commands that give `branch`, which is at `tip`, the work on the branch at `path`, which is at `own`.
    fn commands_to_join(
        &self,
        path: &Path,
        own: ObjectId,
        branch: &str,
        tip: ObjectId,
    ) -> Vec<Vec<String>> {
        let objects = self.objects();
        let name = self.short_name(path);
        let change = self.review.stage.manifest.refs.get(path);
        let base = change.and_then(|change| object_in(change.base.as_ref()));
        let mut commands = Vec::new();
        if base != Some(own) {
            // The adopted files would be in the way here, so this is done in another working tree.
            let beside = format!("../{branch}");
            let since = base.map_or(name.clone(), |base| base.to_hex_with_len(12).to_string());
            let range = format!("{since}..{name}");
            let has_only_added = |tip| base.is_none_or(|base| objects.contains(tip, base));
            let added = objects.commits_beyond(tip, base.as_slice());
            let has_merges = added.into_iter().any(|commit| objects.parents(commit).len() > 1);
            // The side that has only added commits goes on top, so that what the other dropped stays dropped.
            let step: &[&str] = match (has_only_added(own), has_only_added(tip)) {
                (true, true) if has_merges => &["merge", "--no-edit", &name],
                (true, false) => &["cherry-pick", "--allow-empty", &range],
                _ => &["rebase", "--onto", &name, &since],
            };
            commands.push(git(&["worktree", "add", &beside, branch]));
            commands.push(git(&[&["-C", &beside], step].concat()));
            commands.push(git(&["worktree", "remove", &beside]));
        }
        commands
    }

    /// The commands that set the branch at `path` to where `branch` is.
    fn commands_to_move(&self, path: &Path, branch: &str) -> Vec<Vec<String>> {
        let name = self.short_name(path);
        if self.is_checked_out(path) {
            // Unlike a plain reset, this keeps what has been added to the index.
            return vec![
                git(&["read-tree", "-m", "-i", "HEAD", branch]),
                git(&["reset", "--soft", branch, "--"]),
            ];
        }
        match self.other_working_tree_on(path) {
            // Its files have to follow, and no adoption has brought them there.
            Some(folder) => {
                let folder = folder.to_string_lossy();
                vec![git(&["-C", &folder, "switch", "--no-track", "-C", &name, branch])]
            }
            None => vec![git(&["branch", "--force", "--", &name, branch])],
        }
    }

    /// The top of the live working tree that has the branch at `path` checked out.
    fn other_working_tree_on(&self, path: &Path) -> Option<PathBuf> {
        let live = self.live_refs();
        let is_on_it = |git_folder: &PathBuf| live.branch_of(git_folder).as_deref() == Some(path);
        let git_folder = live.git_folders().into_iter().find(is_on_it)?;
        let pointer = match self.live_file(&git_folder.join("gitdir")) {
            Some(content) => git_folder.join(OsStr::from_bytes(content.trim_ascii_end())),
            None => git_folder,
        };
        // A bare repository's `HEAD` has no working tree.
        pointer.parent().filter(|_| pointer.ends_with(".git")).map(Path::to_owned)
    }
}
