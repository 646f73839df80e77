//! Writes the commands that resolve a conflict inside the stage.
//!
//! Git cannot rebase in the run's own working tree, where the user's commits look like uncommitted
//! changes. So the conflict is resolved in a second working tree, and the next rebase takes it from there.

use std::path::{Path, PathBuf};

use hardpan_stage::RebasePlan;

use super::{Outcome, Step, side_folder};
use crate::text::{name_flag, shell_quoted};
use crate::workspace::Workspace;

/// How many digits of a commit's id a command has.
const SHORT_ID: usize = 12;

/// The name of that second working tree.
pub(super) fn side_folder(plan: &RebasePlan) -> String {
    side_folder::name(short(&plan.tip))
}

pub(super) struct Steps<'a> {
    plan: &'a RebasePlan,
    /// The words that start a command in the stage, such as `hardpan run --`.
    launcher: String,
    /// The command that rebases again.
    again: String,
    /// The way from the caller's folder to the top of the workspace.
    top: PathBuf,
}

impl<'a> Steps<'a> {
    pub(super) fn new(
        workspace: &Workspace,
        plan: &'a RebasePlan,
        stage: &str,
        is_running: bool,
    ) -> Self {
        let flag = name_flag(stage);
        let verb = if is_running { "exec" } else { "run" };
        // Without namespaces a run has the workspace at another path, so only a relative one works.
        let top = match workspace.folder().strip_prefix(workspace.path()) {
            Ok(below) => below.iter().map(|_| "..").collect(),
            Err(_) => workspace.path().to_owned(),
        };
        let launcher = format!("hardpan {verb}{flag} --");
        Self { plan, launcher, again: format!("hardpan rebase{flag}"), top }
    }

    /// The steps that follow `outcome`. `conflicts` are given from the top of the workspace.
    pub(super) fn after(&self, outcome: Outcome, conflicts: &[PathBuf]) -> Vec<Step> {
        let mut steps = match outcome {
            Outcome::Rebased | Outcome::NotNeeded => return Vec::new(),
            Outcome::UncommittedConflict => self.commit(conflicts),
            Outcome::Conflict | Outcome::HasMerges => {
                let mut steps = vec![self.add_side_folder()];
                steps.extend(self.join(conflicts));
                steps
            }
            // With files in conflict, git has begun already.
            Outcome::Unresolved if !conflicts.is_empty() => self.join(conflicts).split_off(1),
            Outcome::Unresolved => self.join(conflicts),
        };
        let purpose = "bring the result into the stage's branch, index and files".to_owned();
        steps.push(Step { purpose, command: self.again.clone() });
        steps
    }

    fn commit(&self, conflicts: &[PathBuf]) -> Vec<Step> {
        let files = quoted(&self.top, conflicts);
        let git = "git --literal-pathspecs";
        vec![
            self.step("add those changes", &format!("{git} add -- {files}")),
            self.step(
                "commit them, so that git can show the conflict",
                &format!("{git} commit -m 'Work in progress' -- {files}"),
            ),
        ]
    }

    fn add_side_folder(&self) -> Step {
        let command =
            format!("git worktree add --detach {} {}", self.side(), short(&self.plan.tip));
        self.step("make a second working tree in the stage", &command)
    }

    /// The steps that join the two sides in the second working tree.
    fn join(&self, conflicts: &[PathBuf]) -> Vec<Step> {
        let git = format!("git -C {} -c core.editor=true", self.side());
        let onto = short(&self.plan.onto);
        let upstream = short(&self.plan.upstream);
        let (verb, begin) = match (self.plan.has_merges, onto == upstream) {
            (true, true) => ("merge", format!("merge {onto}")),
            (true, false) => ("rebase", format!("rebase --rebase-merges --onto {onto} {upstream}")),
            (false, true) => ("rebase", format!("rebase {onto}")),
            (false, false) => ("rebase", format!("rebase --onto {onto} {upstream}")),
        };

        let side = self.top.join(side_folder(self.plan));
        let begin = self.step(&format!("{verb} there"), &format!("{git} {begin}"));
        if conflicts.is_empty() {
            return vec![begin];
        }
        let files = quoted(&side, conflicts);
        vec![
            begin,
            self.step(
                "each time git stops, resolve the conflicts",
                &format!("${{EDITOR:-vi}} {files}"),
            ),
            self.step("mark them as resolved", &format!("git -C {} add --all", self.side())),
            self.step("go on", &format!("{git} {verb} --continue")),
        ]
    }

    fn side(&self) -> String {
        quoted(&self.top, &[side_folder(self.plan).into()])
    }

    fn step(&self, purpose: &str, command: &str) -> Step {
        Step { purpose: purpose.to_owned(), command: format!("{} {command}", self.launcher) }
    }
}

fn short(id: &str) -> &str {
    &id[..SHORT_ID]
}

/// The files `names` in `folder`, as words for a shell.
fn quoted(folder: &Path, names: &[PathBuf]) -> String {
    let mut words = Vec::new();
    for name in names {
        // A shell would take a leading `~/` for the home folder.
        let path =
            if name.starts_with("~") { folder.join(".").join(name) } else { folder.join(name) };
        words.push(shell_quoted(&path.to_string_lossy()));
    }
    words.join(" ")
}
