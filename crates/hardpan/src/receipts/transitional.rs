//! The untyped writers, until their callers have moved.
#![allow(dead_code)]

use hardpan_envelope::{Envelope, Flags};
use hardpan_protocol::receipts::Kind;
use hardpan_state::Appended;
use serde_json::{Value, json};

use super::convert::envelope_hash as hash_of;
use super::fields::{cause, merged};
use super::write::{Durability as Urgency, Intent, append};
use crate::{Error, Notice, Workspace};

fn kind_of(kind: &str) -> Kind {
    use Kind::*;
    let all = [Run, Call, Gate, Connect, Part, Adopt, Discard, Undo, Trust, Revoke];
    all.into_iter().find(|each| hardpan_protocol::to_value(each) == kind).expect("a known kind")
}

impl Workspace {
    fn record(&self, kind: &str, fields: &Value) -> Result<Appended, Error> {
        append(&self.state.log(), kind_of(kind), Some(self.path()), fields)
    }

    /// Records that something is allowed. If this fails, it must not be done.
    pub(crate) fn intend(
        &self,
        kind: &str,
        fields: Value,
        urgency: Urgency,
    ) -> Result<Intent, Error> {
        let appended = self.record(kind, &merged(fields, json!({ "verdict": "allowed" })))?;
        Ok(Intent {
            kind: kind_of(kind),
            number: if urgency == Urgency::Synced { appended.sync()? } else { appended.number },
        })
    }

    /// Records what came of an intent.
    pub(crate) fn conclude(&self, intent: &Intent, outcome: Result<Value, &Error>) {
        let fields = outcome.unwrap_or_else(
            |error| json!({ "outcome": merged(json!({ "end": "error" }), cause(error)) }),
        );
        self.record_late(
            hardpan_protocol::to_value(&intent.kind).as_str().unwrap(),
            &merged(fields, json!({ "of": intent.number })),
        );
    }

    /// Records that something was denied, or could not be judged.
    pub(crate) fn refuse(&self, kind: &str, fields: Value, error: Error) -> Error {
        let verdict = if error.rule().is_some() { "denied" } else { "error" };
        self.record_late(
            kind,
            &merged(merged(fields, cause(&error)), json!({ "verdict": verdict })),
        );
        error
    }

    /// What has happened cannot be taken back for want of a receipt.
    pub(crate) fn record_late(&self, kind: &str, fields: &Value) {
        if let Err(error) = self.record(kind, fields) {
            self.notify(Notice::Unrecorded(error));
        }
    }

    /// Does something that the user has decided on, between its two receipts.
    pub(crate) fn with_receipts<T>(
        &self,
        (kind, asked): (&str, Value),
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

impl Workspace {
    pub(crate) fn arm(&self) -> Result<[hardpan_state::SwitchHandle; 2], Error> {
        self.watch_switches()
    }
}
