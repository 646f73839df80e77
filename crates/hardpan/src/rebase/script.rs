//! Runs `data/rebase.sh` inside a run, and reads its answer.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hardpan_stage::RebasePlan;

use super::Outcome;
use super::steps::side_folder;
use crate::error::Error;
use crate::notice::Notice;
use crate::run::{Captured, Destination, Exec, Run, Streams};
use crate::text::name_flag;
use crate::workspace::Workspace;

const SCRIPT: &str = include_str!("../../data/rebase.sh");
/// How much of the script's answer, and of git's errors, is kept.
const MOST_OUTPUT: usize = 1 << 20;

/// What the script says that it has done. It is a run's own word, so it is only ever shown.
pub(super) struct Replayed {
    pub(super) outcome: Outcome,
    pub(super) commits: usize,
    /// The files in conflict, from the top of the working tree.
    pub(super) conflicts: Vec<PathBuf>,
}

/// How the script ended.
struct Ended {
    exit_code: u8,
    stdout: Captured,
    stderr: Captured,
}

impl Workspace {
    /// Carries out `plan` in the run that has the stage, or else in a run of its own.
    pub(super) fn run_rebase_script(
        &self,
        plan: &RebasePlan,
        stage: &str,
        is_running: bool,
    ) -> Result<Replayed, Error> {
        let command = command_for(plan);
        let streams = Streams::Piped { input: plan.live_entries.clone(), most_output: MOST_OUTPUT };
        let folder = Some(self.path().to_owned());
        let stage = stage.to_owned();

        let ended = if is_running {
            let exec = Exec { stage: stage.clone(), streams, folder, ..Exec::new(command) };
            let report = self.exec(&exec)?;
            Ended { exit_code: report.exit_code(), stdout: report.stdout, stderr: report.stderr }
        } else {
            let destination = Destination::Stage(stage.clone());
            let run = Run { destination, streams, folder, ..Run::new(command) };
            // This run is there to mend what is out of date, and need not tell of it.
            let quiet = self.without_notices(|notice| {
                matches!(notice, Notice::Behind { .. } | Notice::Outdated(_))
            });
            let report = quiet.run(&run)?;
            Ended { exit_code: report.exit_code(), stdout: report.stdout, stderr: report.stderr }
        };
        read_answer(&ended, &stage)
    }
}

fn command_for(plan: &RebasePlan) -> Vec<OsString> {
    let branch = format!("refs/heads/{}", plan.branch);
    let history = if plan.has_merges { "merges" } else { "linear" };
    let side = side_folder(plan);

    let mut command = Vec::from(["sh", "-c", SCRIPT, "hardpan-rebase"].map(OsString::from));
    command.extend([&branch, &plan.tip, &plan.onto, &plan.upstream, &side].map(OsString::from));
    command.push(history.into());
    command.extend(plan.settled_files.iter().cloned());
    command
}

fn read_answer(ended: &Ended, stage: &str) -> Result<Replayed, Error> {
    let flag = name_flag(stage);
    let mut fields = ended.stdout.bytes.split(|&byte| byte == 0).filter(|field| !field.is_empty());
    let word = fields.next().filter(|_| ended.exit_code == 0).unwrap_or_default();

    let outcome = match word {
        b"rebased" => Outcome::Rebased,
        b"conflict" => Outcome::Conflict,
        b"uncommitted" => Outcome::UncommittedConflict,
        b"merges" => Outcome::HasMerges,
        b"unresolved" => Outcome::Unresolved,
        b"moved" => {
            let hint = format!("try `hardpan rebase{flag}` again");
            return Err(Error::refused("cannot rebase: the run has just moved its branch", hint));
        }
        b"unseen" => {
            let hint = format!("if it is frozen, end it with `hardpan stop{flag}`. Then try again");
            return Err(Error::refused(
                "cannot rebase: the run does not see the live commits",
                hint,
            ));
        }
        _ => return Err(failure(ended, &flag)),
    };

    let mut replayed = Replayed { outcome, commits: 0, conflicts: Vec::new() };
    if outcome == Outcome::Rebased {
        let count = fields.next().and_then(|count| str::from_utf8(count).ok()?.parse().ok());
        replayed.commits = count.ok_or_else(|| failure(ended, &flag))?;
    } else {
        replayed.conflicts = fields.map(|name| OsStr::from_bytes(name).into()).collect();
    }
    Ok(replayed)
}

fn failure(ended: &Ended, flag: &str) -> Error {
    let errors = String::from_utf8_lossy(&ended.stderr.bytes);
    // Git follows its error with advice, which is about the scratch repository.
    let is_error = |line: &&str| line.starts_with("fatal:") || line.starts_with("error:");
    let cause = match errors.lines().find(is_error).or(errors.lines().last()) {
        Some(line) => line.to_owned(),
        None => format!("it exited with {}", ended.exit_code),
    };
    let hint = format!("no staged work is lost. Fix that, and try `hardpan rebase{flag}` again");
    Error::refused(format!("cannot rebase: git failed in the run: {cause}"), hint)
}
