//! A run's receipts: one if it is refused, and otherwise one before the command and one after.

use hardpan_envelope::Envelope;
use hardpan_protocol::receipts::run::{RunAsked, RunEnd, RunOutcome, RunRequest};

use super::job::First;
use super::report::Report;
use super::request::{Destination, Run};
use crate::error::Error;
use crate::json;
use crate::receipts::convert::{envelope_hash, text, texts};
use crate::receipts::{Durability, Intent, runs};
use crate::workspace::Workspace;

/// Keeps track of which receipt a run still needs.
pub(super) struct RunReceipts<'a> {
    workspace: &'a Workspace,
    request: RunRequest,
    progress: Progress,
}

enum Progress {
    /// The run has not been allowed yet, so an error is its refusal.
    Asked,
    /// The log could not take the first receipt, so there is no use in trying another.
    Unrecorded,
    /// The first receipt is written, and its outcome is due.
    Allowed(Intent),
}

impl<'a> RunReceipts<'a> {
    /// Writes nothing yet. `name` is the name that was made up for this run.
    pub(super) fn new(workspace: &'a Workspace, run: &Run, name: &str, first: First) -> Self {
        let stage = run.destination.stage(name).map(text);
        let asked = RunAsked {
            command: texts(&run.command),
            folder: text(run.folder.as_deref().unwrap_or(workspace.folder())),
            flags: runs::flags(&run.flags),
            stage,
            adopt: run.destination == Destination::Adopted,
            start: matches!(first, First::Nothing(_)),
            sync: matches!(run.destination, Destination::Synced(_)),
            frozen: run.is_frozen,
            tools: run.tools.is_some(),
        };
        Self { workspace, request: RunRequest { asked, envelope: None }, progress: Progress::Asked }
    }

    /// From here on, the run's receipts have the envelope's hash.
    pub(super) fn note_envelope(&mut self, envelope: &Envelope) {
        self.request.envelope = Some(envelope_hash(envelope));
    }

    /// Records that the run is allowed, and returns that receipt's number.
    pub(super) fn write_intent(&mut self) -> Result<u64, Error> {
        self.progress = Progress::Unrecorded;
        let intent = self.workspace.write_intent(&self.request, Durability::Cached)?;
        let number = intent.number;
        self.progress = Progress::Allowed(intent);
        Ok(number)
    }

    /// Records the run's refusal or its outcome, and passes `result` on.
    pub(super) fn write_last(self, result: Result<Report, Error>) -> Result<Report, Error> {
        match self.progress {
            Progress::Asked => {
                result.map_err(|error| self.workspace.write_refusal(&self.request, error))
            }
            Progress::Unrecorded => result,
            Progress::Allowed(intent) => {
                self.workspace.write_outcome(&intent, result.as_ref().map(outcome_of));
                result
            }
        }
    }
}

fn outcome_of(report: &Report) -> RunOutcome {
    let withheld = report.staged.iter().filter(|change| change.is_withheld());
    let outcome = RunEnd {
        end: json::end(report.end),
        staged: report.staged.len(),
        network: runs::network(report),
        withheld: texts(withheld.map(|change| &change.path)),
        detected: texts(report.detected.iter().map(|(path, _reason)| path)),
    };
    RunOutcome { outcome, protections: runs::protections(report) }
}
