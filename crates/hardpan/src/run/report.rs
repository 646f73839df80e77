//! What a run did.

use std::path::PathBuf;
use std::time::Duration;

use hardpan_floor::{Memory, Outcome, Teardown};
use hardpan_view::Access;
use serde_json::{Value, json};

use super::Job;
use crate::receipts::{self, list, merged, text};
use crate::{
    Adoption, Captured, Change, Contact, End, Floor, Hint, Origin, RunLimit, StagingMethod, Written,
};

/// What a run did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// How the command ended.
    pub end: End,
    /// The number of its first receipt.
    pub receipt: u64,
    /// Its standard output, if that was captured.
    pub stdout: Captured,
    /// The same of its standard error.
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
    /// How its writes were staged.
    pub way: StagingMethod,
    /// What it wrote in staged folders, whether or not that left a change.
    pub census: Vec<Written>,
    /// The hosts that it reached or was refused, with repeats folded.
    pub contacts: Vec<Contact>,
    /// The places where its writes were live at once. The census does not cover them.
    pub write_grants: Vec<PathBuf>,
    /// The permission sources that changed under those meanwhile, each with why it matters. This is
    /// detection, not prevention: the changes are live, and the user may have made them.
    pub detected: Vec<(PathBuf, String)>,
    /// Its stage, unless its writes were dropped.
    pub stage: Option<String>,
    /// Whether it changed that stage.
    pub has_changed: bool,
    /// What waits in that stage now, apart from an adoption's conflicts.
    pub staged: Vec<Change>,
    /// What was adopted when it ended.
    pub adoption: Option<Adoption>,
    /// The ordinary files that it left in its private home, relative to that.
    pub home_files: Vec<PathBuf>,
    /// Where those are kept.
    pub kept_home: Option<PathBuf>,
    pub(crate) json: crate::json::Converter,
    pub(super) teardown: Teardown,
}

impl Report {
    pub(super) fn new(
        outcome: Outcome,
        job: &Job,
        way: StagingMethod,
        json: crate::json::Converter,
    ) -> (Self, Memory) {
        let [stdout, stderr] = outcome.output;
        let live = job.view.paths_with(&Access::Write).chain(job.view.paths_with(&Access::History));
        let report = Self {
            end: outcome.end,
            receipt: job.receipt,
            stdout,
            stderr,
            time_limit: job.envelope.restrictions.time.clone(),
            background: outcome.background,
            landlock_abi: outcome.protections.landlock_abi,
            way,
            floor: job.envelope.floor,
            limits: Vec::new(),
            hints: Vec::new(),
            census: Vec::new(),
            contacts: Vec::new(),
            write_grants: live.map(PathBuf::from).collect(),
            detected: Vec::new(),
            stage: None,
            has_changed: false,
            staged: Vec::new(),
            adoption: None,
            home_files: Vec::new(),
            kept_home: None,
            json,
            teardown: outcome.teardown,
        };
        (report, outcome.memory)
    }

    /// What its floor cannot keep it from.
    pub fn left_open(&self) -> &'static [&'static str] {
        const WITHOUT_NAMESPACES: [&str; 3] = [
            "changing the modes, times and attributes of the user's files",
            "seeing which paths exist, and the names beside a hidden path",
            "seeing other processes' names and arguments",
        ];
        if self.floor == Floor::Landlock { &WITHOUT_NAMESPACES } else { &[] }
    }

    /// How the command failed, as a clause, unless it exited with 0.
    pub(crate) fn failure(&self) -> Option<String> {
        Some(match (self.end, &self.time_limit) {
            (End::Exited(0), _) => return None,
            (End::Exited(code), _) => format!("exited with {code}"),
            (End::Signalled(signal), _) => format!("was killed by signal {signal}"),
            (End::TimedOut, Some((time, origin))) => format!(
                "reached its time limit of {} ({origin})",
                humantime::format_duration(*time)
            ),
            (End::Limited(resource), _) => format!("reached its limit on {}", resource.name()),
            _ => "was halted".to_owned(),
        })
    }

    pub(crate) fn contact_fields(&self) -> Value {
        list(&self.contacts, |contact| {
            let (is_allowed, (sent, received)) = (contact.verdict.is_ok(), contact.bytes);
            let totals = json!({
                "allowed": is_allowed,
                "count": contact.count,
                "sent": sent,
                "received": received,
            });
            merged(super::attendant::contact_fields(contact), totals)
        })
    }

    pub(super) fn receipt_fields(&self) -> Value {
        let withheld = self.staged.iter().filter(|change| change.is_withheld());
        let changes = json!({
            "staged": self.staged.len(),
            "network": self.contact_fields(),
            "withheld": list(withheld, |change| text(&change.path)),
            "detected": list(&self.detected, |(path, _)| text(path)),
        });
        json!({
            "outcome": merged(receipts::end(self.end), changes),
            "protections": receipts::protections(self),
        })
    }

    /// The exit code, for a process that is about to exit with it. After a run whose writes were
    /// dropped, this spares the wait for the kernel's unmounting that dropping the report has.
    pub fn into_exit_code(self) -> u8 {
        let code = self.exit_code();
        self.teardown.leave_to_init();
        code
    }

    /// The exit code of `hardpan run`.
    pub fn exit_code(&self) -> u8 {
        let is_incomplete =
            |adoption: &Adoption| !adoption.conflicts.is_empty() || !adoption.remaining.is_empty();
        match self.end {
            End::Exited(0)
                if !self.detected.is_empty()
                    || self.adoption.as_ref().is_some_and(is_incomplete) =>
            {
                123
            }
            End::Exited(code) => code,
            End::Signalled(signal) => 128 + signal,
            _ => 124,
        }
    }
}
