//! The guard, which takes a call from its verdict to its receipts.

use std::path::PathBuf;
use std::time::SystemTime;

use hardpan_envelope::{Envelope, Flags, STATE};
use hardpan_protocol::receipts::call::{
    AllowedCall, CallRequest, DelegatedEnd, DelegatedOutcome, NotIsolated,
};
use hardpan_state::{Lock, SwitchHandle};
use serde_json::{Map, Value};

use super::report::Called;
use super::request::Call;
use super::tool::{Tool, tools_in};
use super::transaction::Transaction;
use super::verdict::{self, Allowed, Executor};
use super::{rate, receipt};
use crate::gate::Witness;
use crate::receipts::convert::envelope_hash;
use crate::receipts::{Durability, Intent};
use crate::{Error, Workspace, tools};

/// The envelope, read once, for judging calls. A denial is an [`Error`] of kind
/// [`Denied`](crate::ErrorKind::Denied), and a failure to judge is one of another kind.
#[derive(Clone)]
pub struct Guard {
    workspace: Workspace,
    envelope: Result<Envelope, Error>,
    /// What every receipt says: the front end, and the envelope's hash.
    blank_request: CallRequest,
}

/// Leave for somebody else to carry out a call. Only its arguments were checked.
#[derive(Debug)]
pub struct Admitted {
    /// The parameters as they were checked, which are the ones to use.
    pub params: Map<String, Value>,
    intent: Intent,
}

/// Whether a call counts towards its tool's rates.
#[derive(Clone, Copy, PartialEq)]
enum Counting {
    Counted,
    Free,
}

/// A call that hardpan is about to carry out. Its intent is on the disk.
struct Begun<'a> {
    allowed: Allowed<'a>,
    switches: [SwitchHandle; 2],
    /// Keeps other calls away from the state path.
    _state_lock: Option<Lock>,
    state_before: Option<Witness>,
    intent: Intent,
}

impl Workspace {
    /// Reads the envelope. If it cannot be used, each call fails, with a receipt that says so.
    /// The receipts also name the front end, `via`.
    pub fn guard(&self, flags: &Flags, via: &str) -> Guard {
        let envelope = self.trusted_envelope(flags);
        let blank_request = CallRequest {
            via: via.to_owned(),
            // The error is kept in the guard, and each call gets it.
            envelope: envelope.as_ref().ok().map(envelope_hash),
            asked: None,
            dry_run: false,
            delegated: false,
        };
        Guard { workspace: self.clone(), envelope, blank_request }
    }
}

impl Guard {
    /// Whether a kill switch refuses work now.
    pub fn is_halted(&self) -> bool {
        self.workspace.watch_switches().is_err()
    }

    /// The tools that the envelope lists.
    pub fn tools(&self) -> Result<Vec<Tool>, Error> {
        self.envelope().map(tools_in)
    }

    /// Makes a call from JSON arguments that follow [`Tool::schema`], where the state path is a parameter.
    pub fn call_from(&self, tool: &str, params: Map<String, Value>) -> Call {
        let mut call = Call::new(tool, params);
        // If the envelope or the tool is at fault, judging the call says so.
        if let Ok(envelope) = &self.envelope
            && let Ok(tool) = tools::Tool::find(envelope, tool)
            && tool.needs_state()
            && let Some(Value::String(state)) = call.params.get(STATE)
        {
            call.state = Some(PathBuf::from(state));
            call.params.remove(STATE);
        }
        call
    }

    /// Judges a call, and carries it out if its tool has a command.
    pub fn call(&self, call: &Call) -> Result<Called, Error> {
        let request = self.request_for(call);
        let begun = self.begin(call, &request).map_err(|error| self.refuse(&request, error))?;

        let Some(command) = &begun.allowed.command else {
            let state = begun.state_before.map(|before| (before.clone(), before));
            let json = self.workspace.json();
            return Ok(Called { receipt: begun.intent.number, state, action: None, json });
        };

        let transaction = Transaction {
            workspace: &self.workspace,
            allowed: &begun.allowed,
            switches: &begun.switches,
            receipt: begun.intent.number,
        };
        let performed = transaction.perform(command);
        self.workspace.write_outcome(&begun.intent, performed.as_ref().map(receipt::outcome));

        let performed = performed?;
        Ok(Called {
            receipt: begun.intent.number,
            state: begun.state_before.zip(performed.state_after),
            action: Some(performed.action),
            json: self.workspace.json(),
        })
    }

    /// Gives the verdict alone: nothing is run or read, and the call counts towards no rate. Returns
    /// whether the tool has a command.
    pub fn dry_run(&self, call: &Call) -> Result<bool, Error> {
        let request = CallRequest { dry_run: true, ..self.request_for(call) };
        let refuse = |error| self.refuse(&request, error);

        let _switches = self.workspace.watch_switches().map_err(refuse)?;
        let allowed = self.judge(call, Executor::Hardpan, Counting::Free).map_err(refuse)?;

        let intent = AllowedCall {
            request: request.clone(),
            allowed_by: allowed.rule,
            state: None,
            protections: None,
        };
        let _has_no_outcome =
            self.workspace.write_intent(&intent, Durability::Cached).map_err(refuse)?;
        Ok(allowed.command.is_some())
    }

    /// Judges a call that a server will carry out. Tell [`Self::finish`] what came of it.
    pub fn admit(&self, call: &Call) -> Result<Admitted, Error> {
        self.delegate(call, Durability::Synced)
    }

    /// Judges a call that an agent will carry out, unseen. Its receipt is not synced.
    pub fn check(&self, call: &Call) -> Result<(), Error> {
        self.delegate(call, Durability::Cached)?;
        Ok(())
    }

    /// Records how an admitted call ended, in a word.
    pub fn finish(&self, admitted: &Admitted, end: &str) {
        let outcome = DelegatedOutcome { outcome: DelegatedEnd { end: end.to_owned() } };
        self.workspace.write_outcome(&admitted.intent, Ok(outcome));
    }

    /// Records a request that was too malformed to judge, and returns the error.
    pub fn reject(&self, error: Error) -> Error {
        self.refuse(&self.blank_request, error)
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub(crate) fn envelope(&self) -> Result<&Envelope, Error> {
        self.envelope.as_ref().map_err(Error::clone)
    }

    /// Takes every step up to and including the intent, for a call that hardpan carries out.
    fn begin(&self, call: &Call, request: &CallRequest) -> Result<Begun<'_>, Error> {
        let workspace = &self.workspace;
        let switches = workspace.watch_switches()?;
        let allowed = self.judge(call, Executor::Hardpan, Counting::Counted)?;

        let state_lock = match allowed.state_path() {
            Some(path) => Some(Lock::wait_on(&workspace.state.lock_for(path))?),
            None => None,
        };
        // The wait may have been long, and the last holder may have died in the middle of its adoption.
        workspace.watch_switches()?;
        workspace.recover()?;
        let state_before = allowed.witness_state()?;

        let intent = AllowedCall {
            request: request.clone(),
            allowed_by: allowed.rule.clone(),
            state: Some(state_before.as_ref().map(receipt::state_before)),
            protections: allowed.command.is_none().then(NotIsolated::default),
        };
        let intent = workspace.write_intent(&intent, Durability::Synced)?;
        Ok(Begun { allowed, switches, _state_lock: state_lock, state_before, intent })
    }

    /// Judges a call that somebody else carries out, and writes its intent.
    fn delegate(&self, call: &Call, durability: Durability) -> Result<Admitted, Error> {
        let request = CallRequest { delegated: true, ..self.request_for(call) };
        let refuse = |error| self.refuse(&request, error);

        let _switches = self.workspace.watch_switches().map_err(refuse)?;
        let allowed = self.judge(call, Executor::Other, Counting::Counted).map_err(refuse)?;

        let intent = AllowedCall {
            request: request.clone(),
            allowed_by: allowed.rule,
            state: None,
            protections: Some(NotIsolated::default()),
        };
        let intent = self.workspace.write_intent(&intent, durability).map_err(refuse)?;
        Ok(Admitted { params: allowed.params, intent })
    }

    /// Checks a call's state path, tool and parameters, and then its rates.
    fn judge(
        &self,
        call: &Call,
        executor: Executor,
        counting: Counting,
    ) -> Result<Allowed<'_>, Error> {
        let allowed = verdict::judge(&self.workspace, self.envelope()?, call, &[], executor)?;
        let Some(times_needed) = rate::times_needed(&allowed.rates) else { return Ok(allowed) };

        // The times stay locked from the check to the count, so two calls cannot share the last place.
        let times = self.workspace.own_state.call_times(&call.tool)?;
        let now = SystemTime::now();
        for rate in &allowed.rates {
            rate::check_rate(&call.tool, rate, times.nth_latest(rate.most)?, now)?;
        }
        if counting == Counting::Counted {
            times.add(times_needed, now)?;
        }
        Ok(allowed)
    }

    /// What a receipt says of `call`.
    fn request_for(&self, call: &Call) -> CallRequest {
        // With no envelope every value counts as secret, and the receipt has the error as its cause.
        let asked = receipt::asked(call, self.envelope.as_ref().ok());
        CallRequest { asked: Some(asked), ..self.blank_request.clone() }
    }

    fn refuse(&self, request: &CallRequest, error: Error) -> Error {
        self.workspace.write_refusal(request, error)
    }
}
