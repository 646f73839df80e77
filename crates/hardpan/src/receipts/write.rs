//! Writing receipts. Every receipt in the log comes from one of the functions here.
//!
//! | When | Function | If it cannot be written |
//! | --- | --- | --- |
//! | Before an allowed action | [`Workspace::write_intent`] | The action does not happen |
//! | After that action | [`Workspace::write_outcome`] | The user gets a notice |
//! | In place of an action | [`Workspace::write_refusal`] | The user gets a notice |
//!
//! [`Workspace::with_decision_receipts`] puts the first two around an adoption, a discard, an undo or an
//! approval. A halt needs no workspace and has no outcome, so it calls [`write_intent_to`] alone.

use std::path::Path;
use std::time::SystemTime;

use hardpan_envelope::Flags;
use hardpan_protocol::receipts::decision::{
    Decision, DecisionEnd, DecisionOutcome, DecisionRequest,
};
use hardpan_protocol::receipts::log::Heading;
use hardpan_protocol::receipts::{
    Cause, Concluded, ErrorEnd, ErrorOutcome, Judged, Kind, Outcome, Request, Verdict,
};
use hardpan_state::{Appended, Log};
use serde::Serialize;

use super::convert::{cause, envelope_hash};
use crate::{Error, Notice, Workspace};

/// The receipt of something that is about to be done.
#[derive(Debug)]
#[must_use = "its outcome needs a receipt too"]
pub(crate) struct Intent {
    kind: Kind,
    /// The receipt's number.
    pub(crate) number: u64,
}

impl Intent {
    /// The intent that another process has written, and has not lived to conclude.
    pub(crate) fn in_log(kind: Kind, number: u64) -> Self {
        Self { kind, number }
    }
}

/// Whether an intent has to be on the disk before its action.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    /// It is synced first.
    Synced,
    /// It is left in the page cache, so that a command starts sooner. Only a power failure can lose it.
    Cached,
}

impl Workspace {
    /// Records that a request is allowed. If this fails, it must not be carried out.
    pub(crate) fn write_intent(
        &self,
        request: &impl Request,
        durability: Durability,
    ) -> Result<Intent, Error> {
        write_intent_to(&self.state.log(), Some(self.path()), request, durability)
    }

    /// Records what came of an intent.
    pub(crate) fn write_outcome(&self, intent: &Intent, outcome: Result<impl Outcome, &Error>) {
        let of = intent.number;
        match outcome {
            Ok(outcome) => self.append_or_notify(intent.kind, &Concluded { of, outcome }),
            Err(error) => {
                let outcome = ErrorOutcome { outcome: ErrorEnd::Error(cause(error)) };
                self.append_or_notify(intent.kind, &Concluded { of, outcome });
            }
        }
    }

    /// Records that a request was denied or could not be judged, and hands `error` back.
    pub(crate) fn write_refusal(&self, request: &impl Request, error: Error) -> Error {
        self.write_refusal_for(request, cause(&error));
        error
    }

    /// Records that a request was refused. It counts as denied if the cause names a rule.
    pub(crate) fn write_refusal_for<R: Request>(&self, request: &R, cause: Cause) {
        let verdict = if cause.rule.is_some() { Verdict::Denied } else { Verdict::Error };
        self.append_or_notify(R::KIND, &Judged { request, verdict, cause: Some(cause) });
    }

    /// Carries out something that the user has decided, between its two receipts. `describe` says what
    /// `action` has done.
    pub(crate) fn with_decision_receipts<D: Decision, T>(
        &self,
        asked: D,
        action: impl FnOnce() -> Result<T, Error>,
        describe: impl FnOnce(&T) -> D::Done,
    ) -> Result<T, Error> {
        // The receipt only says which envelope there was. One that cannot be read is logged as null, and
        // whatever needs it fails by itself.
        let envelope = self.load_envelope(&Flags::default()).ok();
        let request = DecisionRequest { asked, envelope: envelope.as_ref().map(envelope_hash) };
        let intent = self.write_intent(&request, Durability::Synced)?;

        let result = action();

        let done = result.as_ref().map(describe);
        self.write_outcome(
            &intent,
            done.map(|done| DecisionOutcome { outcome: DecisionEnd::Done(done) }),
        );
        result
    }

    /// Appends the receipt of something that has happened, and cannot be taken back for want of one.
    fn append_or_notify(&self, kind: Kind, body: &impl Serialize) {
        if let Err(error) = append(&self.state.log(), kind, Some(self.path()), body) {
            self.notify(Notice::Unrecorded(error));
        }
    }
}

/// Records in `log` that a request is allowed. With no `workspace`, the receipt concerns them all.
pub(crate) fn write_intent_to<R: Request>(
    log: &Log,
    workspace: Option<&Path>,
    request: &R,
    durability: Durability,
) -> Result<Intent, Error> {
    let body = Judged { request, verdict: Verdict::Allowed, cause: None };
    let appended = append(log, R::KIND, workspace, &body)?;

    let number = match durability {
        Durability::Synced => appended.sync()?,
        Durability::Cached => appended.number,
    };
    Ok(Intent { kind: R::KIND, number })
}

/// Appends one receipt. The log puts the fields of its chain around the heading and the body.
fn append(
    log: &Log,
    kind: Kind,
    workspace: Option<&Path>,
    body: &impl Serialize,
) -> Result<Appended, Error> {
    // A clock that is set to before 1970 counts as 1970.
    let since_1970 = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let heading = Heading {
        time: since_1970.as_nanos().to_string(),
        kind,
        workspace: workspace.map(hardpan_protocol::path::text),
    };

    // The heading keeps the order of its fields, and the body's are sorted.
    let heading = serde_json::to_string(&heading).expect("a heading has only texts");
    let body = hardpan_protocol::to_value(body).to_string();
    Ok(log.append(&format!("{},{}", without_braces(&heading), without_braces(&body)))?)
}

/// The fields of a JSON object.
fn without_braces(object: &str) -> &str {
    &object[1..object.len() - 1]
}
