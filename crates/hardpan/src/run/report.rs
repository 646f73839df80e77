//! What is reported of a run: that it is ready, and what it did.

use std::path::PathBuf;
use std::time::Duration;

use hardpan_egress::Contact;
use hardpan_envelope::{Floor, Origin};
use hardpan_floor::{Captured, End, Teardown};
use hardpan_stage::{Adoption, Change, StagingMethod, Written};

use super::explain::Hint;
use super::flow::Synced;
use super::limits::RunLimit;
use crate::json::Converter;

/// The exit code of a command that succeeded, if a permission source changed under a `write` grant,
/// or an adoption left something behind.
const NEEDS_ATTENTION: u8 = 123;
/// The exit code of a run that hardpan ended. `timeout` has the same.
const CUT_SHORT: u8 = 124;
/// A shell adds this to the number of the signal that killed a command.
const SIGNALLED: u8 = 128;

/// The exit code that stands for `end`.
pub(super) fn exit_code_for(end: End) -> u8 {
    match end {
        End::Exited(code) => code,
        End::Signalled(signal) => SIGNALLED + signal,
        _ => CUT_SHORT,
    }
}

/// A run with no command that is ready to be joined. It serialises as `hardpan start --json` prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Started {
    /// Its stage, by whose name it is joined and stopped.
    pub stage: String,
    /// The number of its first receipt.
    pub receipt: u64,
    /// The process that serves it. If that is killed, the run ends, and its writes stay in the stage.
    pub pid: u32,
}

/// What a run did. It serialises as `hardpan run --json` prints it, which leaves out `stdout` and
/// `stderr`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// How the command ended.
    pub end: End,
    /// The number of its first receipt.
    pub receipt: u64,
    /// Its standard output, if that was captured.
    pub stdout: Captured,
    /// Its standard error, if that was captured.
    pub stderr: Captured,
    /// The time limit that applied, and where it was written.
    pub time_limit: Option<(Duration, Origin)>,
    /// The processes that were still running when the command ended, and were killed.
    pub background: Vec<String>,
    /// The version of Landlock that was enforced.
    pub landlock_abi: u8,
    /// How the kernel enforced its envelope.
    pub floor: Floor,
    /// Its limits other than time, and how each was kept.
    pub limits: Vec<RunLimit>,
    /// What it tried and was not given, if it was asked to explain.
    pub hints: Vec<Hint>,
    /// If it failed, and names something that it was not given: that. This is a guess, and needs no tracing.
    pub likely_cause: Option<Hint>,
    /// How its writes were staged.
    pub way: StagingMethod,
    /// What it wrote in staged folders, whether or not that left a change.
    pub census: Vec<Written>,
    /// The hosts that it reached or was refused, with repeats folded.
    pub contacts: Vec<Contact>,
    /// The places where its writes were live at once. The census does not cover them.
    pub write_grants: Vec<PathBuf>,
    /// The permission sources that changed under the `write_grants`, each with why it matters. This is
    /// detection, not prevention: the changes are live, and the user may have made them.
    pub detected: Vec<(PathBuf, String)>,
    /// Its stage, unless its writes were dropped.
    pub stage: Option<String>,
    /// Whether it changed its stage.
    pub has_changed: bool,
    /// What waits in its stage now, apart from an adoption's conflicts.
    pub staged: Vec<Change>,
    /// What was adopted when it ended.
    pub adoption: Option<Adoption>,
    /// The ordinary files that it left in its private home, relative to that.
    pub home_files: Vec<PathBuf>,
    /// The folder in which the `home_files` are kept.
    pub kept_home: Option<PathBuf>,
    /// What it has adopted as it went, until that is part of `adoption`.
    pub(super) synced: Option<Synced>,
    pub(crate) json: Converter,
    /// Dropping this waits until the kernel has unmounted the view.
    pub(super) teardown: Teardown,
}

impl Report {
    /// What its floor could not keep it from doing, each as a phrase.
    pub fn left_open(&self) -> &'static [&'static str] {
        const WITHOUT_NAMESPACES: [&str; 3] = [
            "changing the modes, times and attributes of the user's files",
            "seeing which paths exist, and the names beside a hidden path",
            "seeing other processes' names and arguments",
        ];
        if self.floor == Floor::Landlock { &WITHOUT_NAMESPACES } else { &[] }
    }

    /// How the command failed, as a clause such as "exited with 1". It is `None` after exit code 0.
    pub fn failure(&self) -> Option<String> {
        let clause = match (self.end, &self.time_limit) {
            (End::Exited(0), _) => return None,
            (End::Exited(code), _) => format!("exited with {code}"),
            (End::Signalled(signal), _) => format!("was killed by signal {signal}"),
            (End::TimedOut, Some((time, origin))) => {
                let time = humantime::format_duration(*time);
                format!("reached its time limit of {time} ({origin})")
            }
            (End::Limited(resource), _) => format!("reached its limit on {}", resource.name()),
            (End::Stopped, _) => "was stopped".to_owned(),
            _ => "was halted".to_owned(),
        };
        Some(clause)
    }

    /// The exit code, for a process that is about to exit with it.
    ///
    /// Dropping a report waits for the kernel to unmount the run's view. This spares that wait.
    pub fn into_exit_code(self) -> u8 {
        let code = self.exit_code();
        self.teardown.leave_to_init();
        code
    }

    /// The exit code of `hardpan run`.
    pub fn exit_code(&self) -> u8 {
        match self.end {
            End::Exited(0) if self.needs_attention() => NEEDS_ATTENTION,
            end => exit_code_for(end),
        }
    }

    fn needs_attention(&self) -> bool {
        let is_incomplete =
            |adoption: &Adoption| !adoption.conflicts.is_empty() || !adoption.remaining.is_empty();
        !self.detected.is_empty() || self.adoption.as_ref().is_some_and(is_incomplete)
    }
}
