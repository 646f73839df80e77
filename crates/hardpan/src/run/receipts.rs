//! A run's receipts: one if it is refused, and otherwise one before the command and one after.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use bstr::ByteSlice;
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
        let named_by_flags = run.flags.secrets.iter().filter_map(|text| text.split('@').next());
        let asked = RunAsked {
            command: texts(without_values(&run.command, named_by_flags, workspace)),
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

    /// From here on, the run's receipts have the envelope's hash, and the secrets that its flags name.
    pub(super) fn note_envelope(&mut self, envelope: &Envelope, run: &Run) {
        let names = envelope.grants.secrets.iter().map(|secret| &*secret.name);
        self.note_command(&without_values(&run.command, names, self.workspace));
        self.request.envelope = Some(envelope_hash(envelope));
        if !run.flags.secrets.is_empty() {
            self.request.asked.flags.secrets = Some(texts(&run.flags.secrets));
        }
    }

    /// From here on, they have this in place of the command that was given.
    pub(super) fn note_command(&mut self, command: &[OsString]) {
        self.request.asked.command = texts(command);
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

/// `command` with the variables of these `names` unexpanded again. A run that is refused has no stand-ins
/// to put in their place.
fn without_values<'a>(
    command: &[OsString],
    names: impl Iterator<Item = &'a str>,
    workspace: &Workspace,
) -> Vec<OsString> {
    let mut words = command.to_vec();
    for name in names {
        let Some(value) = workspace.host.variable(name) else { continue };
        for word in &mut words {
            let replaced = word.as_bytes().replace(value.as_bytes(), format!("${name}"));
            *word = OsString::from_vec(replaced);
        }
    }
    words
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
