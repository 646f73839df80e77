//! Receipts: what was asked, what was decided, and what came of it. `docs/receipts.md` lists the fields.

pub(crate) mod fields;
mod reading;

use std::path::Path;
use std::time::SystemTime;

use hardpan_envelope::Envelope;
use hardpan_state::{Appended, Hash, Log};
use serde_json::{Value, json};

pub(crate) use self::fields::*;
pub use self::reading::{Receipt, Receipts};
use crate::{Error, Flags, Notice, Workspace};

/// The receipt of something that is about to be done.
#[derive(Debug)]
#[must_use = "its outcome needs a receipt too"]
pub(crate) struct Intent {
    kind: &'static str,
    pub(crate) number: u64,
}

/// Whether an intent has to be on the disk before its action.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Urgency {
    Synced,
    /// For what is on the way to every command's start. Only a power failure can lose it.
    Cached,
}

pub(crate) fn append(
    log: &Log,
    kind: &str,
    workspace: Option<&Path>,
    fields: &Value,
) -> Result<Appended, Error> {
    let time =
        SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
    let (workspace, fields) = (json!(workspace.map(Path::to_string_lossy)), fields.to_string());
    let fields = &fields[1..fields.len() - 1];
    Ok(log
        .append(&format!(r#""time":"{time}","kind":"{kind}","workspace":{workspace},{fields}"#))?)
}

pub(crate) fn hash_of(envelope: &Envelope) -> String {
    Hash::of(&envelope.content).to_string()
}

impl Workspace {
    fn record(&self, kind: &str, fields: &Value) -> Result<Appended, Error> {
        append(&self.state.log(), kind, Some(self.path()), fields)
    }

    /// Records that something is allowed. If this fails, it must not be done.
    pub(crate) fn intend(
        &self,
        kind: &'static str,
        fields: Value,
        urgency: Urgency,
    ) -> Result<Intent, Error> {
        let appended = self.record(kind, &merged(fields, json!({ "verdict": "allowed" })))?;
        Ok(Intent {
            kind,
            number: if urgency == Urgency::Synced { appended.sync()? } else { appended.number },
        })
    }

    /// Records what came of an intent.
    pub(crate) fn conclude(&self, intent: &Intent, outcome: Result<Value, &Error>) {
        let fields = outcome.unwrap_or_else(
            |error| json!({ "outcome": merged(json!({ "end": "error" }), cause(error)) }),
        );
        self.record_late(intent.kind, &merged(fields, json!({ "of": intent.number })));
    }

    /// Records that something was denied, or could not be judged.
    pub(crate) fn refuse(&self, kind: &'static str, fields: Value, error: Error) -> Error {
        let verdict = if error.rule().is_some() { "denied" } else { "error" };
        self.record_late(
            kind,
            &merged(merged(fields, cause(&error)), json!({ "verdict": verdict })),
        );
        error
    }

    /// What has happened cannot be taken back for want of a receipt.
    pub(crate) fn record_late(&self, kind: &'static str, fields: &Value) {
        if let Err(error) = self.record(kind, fields) {
            self.notify(Notice::Unrecorded(error));
        }
    }

    /// Does something that the user has decided on, between its two receipts.
    pub(crate) fn with_receipts<T>(
        &self,
        (kind, asked): (&'static str, Value),
        action: impl FnOnce() -> Result<T, Error>,
        outcome: impl FnOnce(&T) -> Value,
    ) -> Result<T, Error> {
        let envelope = Envelope::load(&self.host, &self.found.path, &Flags::default()).ok();
        let fields = json!({ "asked": asked, "envelope": envelope.as_ref().map(hash_of) });
        let intent = self.intend(kind, fields, Urgency::Synced)?;
        let result = action();
        self.conclude(
            &intent,
            result
                .as_ref()
                .map(|done| json!({ "outcome": merged(json!({ "end": "done" }), outcome(done)) })),
        );
        result
    }
}
