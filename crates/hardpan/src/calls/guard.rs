//! The guard, which gives each call its verdict and its receipts. `carry_out` has the calls that it runs.

use std::sync::Arc;
use std::time::SystemTime;

use hardpan_envelope::{Envelope, Flags, STATE};
use hardpan_protocol::receipts::call::{
    AllowedCall, CallRequest, DelegatedEnd, DelegatedOutcome, NotIsolated,
};
use hardpan_state::SwitchHandle;
use serde_json::{Map, Value};

use super::cancellation::{Cancellation, Cancellations};
use super::current_envelope::CurrentEnvelope;
use super::request::Call;
use super::tool::{Tool, tools_in};
use super::verdict::{self, Allowed, Executor};
use super::{rate, receipt};
use crate::broker::client;
use crate::receipts::convert::envelope_hash;
use crate::receipts::{Durability, Intent};
use crate::{Error, Notice, Workspace};

/// Judges each call by the envelope as it is then. A denial is an [`Error`] of kind
/// [`Denied`](crate::ErrorKind::Denied), and a failure to judge is one of another kind.
///
/// Inside a run, the guard of [`Workspace::current`] has the run's broker list the tools and make the
/// calls. Those then have the run's envelope, whatever flags the guard was given.
#[derive(Clone)]
pub struct Guard {
    pub(super) workspace: Workspace,
    envelope: CurrentEnvelope,
    /// The front end, as the receipts name it.
    pub(super) via: String,
    /// If this is the guard of a run's broker: that run's receipt.
    pub(super) during: Option<u64>,
    pub(super) cancellations: Cancellations,
    /// If this is the guard of a running server: the envelope that its sandbox was made from.
    pub(super) server_started_under: Option<Arc<Envelope>>,
}

/// Leave for somebody else to carry out a call. Only its arguments were checked.
#[derive(Debug)]
pub struct Admitted {
    /// The parameters as they were checked, which are the ones to use.
    pub params: Map<String, Value>,
    pub(super) intent: Intent,
}

/// Whether a call counts towards its tool's rates.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Counting {
    Counted,
    Free,
}

impl Workspace {
    /// Makes a guard whose receipts name the front end `via`. While the envelope cannot be used, each
    /// call fails, with a receipt that says so.
    pub fn guard(&self, flags: &Flags, via: &str) -> Guard {
        Guard {
            workspace: self.clone(),
            envelope: CurrentEnvelope::new(flags),
            via: via.to_owned(),
            during: None,
            cancellations: Cancellations::default(),
            server_started_under: None,
        }
    }

    /// Makes the guard for the broker of the run that has these `flags` and this `receipt`.
    pub(crate) fn guard_for_run(&self, flags: &Flags, receipt: u64) -> Guard {
        // The run's command has the terminal, so a call's progress must not be drawn there.
        let workspace = self.without_notices(|notice| matches!(notice, Notice::Progress(..)));
        Guard { during: Some(receipt), ..workspace.guard(flags, "broker") }
    }
}

impl Guard {
    /// The guard for a process inside a run, from any folder and with any variables.
    pub fn of_this_run() -> Self {
        Workspace::inside_a_run().guard(&Flags::default(), "")
    }

    /// A guard like this one, whose calls and parts also stop once `cancellation` has happened.
    pub fn cancelled_by(&self, cancellation: &Cancellation) -> Self {
        let mut guard = self.clone();
        guard.cancellations.0.push(cancellation.clone());
        guard
    }

    /// Whether this guard's work has been cancelled, by a [`Cancellation`] or a
    /// [signal](super::cancel_on_signals).
    pub fn is_cancelled(&self) -> bool {
        self.cancellations.has_happened()
    }

    /// Whether a kill switch refuses work now.
    pub fn is_halted(&self) -> bool {
        // A halt ends a run, so nothing inside one sees that.
        !self.workspace.is_in_run && self.workspace.watch_switches().is_err()
    }

    /// The tools that the envelope lists, and does not deny.
    pub fn tools(&self) -> Result<Vec<Tool>, Error> {
        if self.workspace.is_in_run {
            return client::tools();
        }
        Ok(tools_in(&self.envelope()?))
    }

    /// Makes a call from JSON arguments that follow [`Tool::schema`], where the state path is a parameter.
    pub fn call_from(&self, tool: &str, params: Map<String, Value>) -> Call {
        let mut call = Call::new(tool, params);
        // If the envelope or the tool is at fault, judging the call says so.
        if call.params.contains_key(STATE)
            && let Ok(tools) = self.tools()
            && tools.iter().any(|listed| listed.name == tool && listed.takes_state())
        {
            call.take_state_from_params();
        }
        call
    }

    /// Gives the verdict alone: nothing is run or read, and the call counts towards no rate. Returns
    /// whether the tool has a command.
    pub fn dry_run(&self, call: &Call) -> Result<bool, Error> {
        if self.workspace.is_in_run {
            return client::dry_run(call);
        }
        let (envelope, request) = self.read_envelope_for(call);
        let request = CallRequest { dry_run: true, ..request };
        let refuse = |error| self.refuse(&request, error);

        let _switches = self.workspace.watch_switches().map_err(refuse)?;
        let allowed = self.judge(call, &envelope, Executor::Hardpan).map_err(refuse)?;
        self.check_rates(call, &allowed, Counting::Free).map_err(refuse)?;

        let intent = AllowedCall::new(request.clone(), allowed.rule);
        let _has_no_outcome =
            self.workspace.write_intent(&intent, Durability::Cached).map_err(refuse)?;
        Ok(allowed.command.is_some())
    }

    /// Judges a call that a server will carry out. Tell [`Self::finish`] what came of it.
    pub fn admit(&self, call: &Call) -> Result<Admitted, Error> {
        self.delegate(call, Executor::Server, Durability::Synced)
    }

    /// Judges a call that an agent will carry out, unseen. Its receipt is not synced.
    pub fn check(&self, call: &Call) -> Result<(), Error> {
        self.delegate(call, Executor::Other, Durability::Cached)?;
        Ok(())
    }

    /// Records how an admitted call ended, in a word.
    pub fn finish(&self, admitted: &Admitted, end: &str) {
        let outcome = DelegatedOutcome { outcome: DelegatedEnd { end: end.to_owned() } };
        self.workspace.write_outcome(&admitted.intent, Ok(outcome));
    }

    /// Records a request that was too malformed to judge, and returns the error.
    pub fn reject(&self, error: Error) -> Error {
        // The log is outside, and such a request never gets there.
        if self.workspace.is_in_run {
            return error;
        }
        self.refuse(&self.blank_request(&self.envelope()), error)
    }

    pub(crate) fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// Reads the envelope as it is now.
    pub(crate) fn envelope(&self) -> Result<Envelope, Error> {
        self.envelope.read(&self.workspace)
    }

    /// Opens the kill switches and the cancellations, for work to hold while it runs. If one of them is
    /// thrown, the work is refused.
    pub(crate) fn watch_switches(&self) -> Result<Vec<SwitchHandle>, Error> {
        let mut switches = Vec::from(self.workspace.watch_switches()?);
        if self.is_cancelled() {
            return Err(Error::refused("it was cancelled before it began", "call again"));
        }
        switches.extend(self.cancellations.watch()?);
        Ok(switches)
    }

    /// Judges a call that somebody else carries out, and writes its intent.
    fn delegate(
        &self,
        call: &Call,
        executor: Executor,
        durability: Durability,
    ) -> Result<Admitted, Error> {
        let (envelope, request) = self.read_envelope_for(call);
        let request = CallRequest { delegated: true, ..request };
        let refuse = |error| self.refuse(&request, error);

        let _switches = self.watch_switches().map_err(refuse)?;
        let allowed = self.judge(call, &envelope, executor).map_err(refuse)?;
        self.require_server_within(allowed.envelope).map_err(refuse)?;
        self.check_rates(call, &allowed, Counting::Counted).map_err(refuse)?;

        let mut intent = AllowedCall::new(request.clone(), allowed.rule);
        intent.protections = Some(NotIsolated::default());
        let intent = self.workspace.write_intent(&intent, durability).map_err(refuse)?;
        Ok(Admitted { params: allowed.params, intent })
    }

    /// Checks a call's state path, tool and parameters.
    pub(super) fn judge<'a>(
        &self,
        call: &Call,
        envelope: &'a Result<Envelope, Error>,
        executor: Executor,
    ) -> Result<Allowed<'a>, Error> {
        let envelope = envelope.as_ref().map_err(Error::clone)?;
        verdict::judge(&self.workspace, envelope, call, &[], executor)
    }

    pub(super) fn check_rates(
        &self,
        call: &Call,
        allowed: &Allowed,
        counting: Counting,
    ) -> Result<(), Error> {
        let Some(times_needed) = rate::times_needed(&allowed.rates) else { return Ok(()) };

        // The times stay locked from the check to the count, so two calls cannot share the last place.
        let times = self.workspace.own_state.call_times(&call.tool)?;
        let now = SystemTime::now();
        for rate in &allowed.rates {
            rate::check_rate(&call.tool, rate, times.nth_latest(rate.most)?, now)?;
        }
        if counting == Counting::Counted {
            times.add(times_needed, now)?;
        }
        Ok(())
    }

    /// Reads the envelope that `call` is to be judged by, and says what a receipt has of the two.
    pub(super) fn read_envelope_for(&self, call: &Call) -> (Result<Envelope, Error>, CallRequest) {
        let envelope = self.envelope();
        // With no envelope every value counts as secret, and the receipt has the error as its cause.
        let asked = receipt::asked(call, envelope.as_ref().ok());
        let request = CallRequest { asked: Some(asked), ..self.blank_request(&envelope) };
        (envelope, request)
    }

    /// What every receipt says: the front end, and the envelope's hash if it can be used.
    fn blank_request(&self, envelope: &Result<Envelope, Error>) -> CallRequest {
        CallRequest {
            via: self.via.clone(),
            envelope: envelope.as_ref().ok().map(envelope_hash),
            asked: None,
            during: self.during,
            dry_run: false,
            delegated: false,
        }
    }

    pub(super) fn refuse(&self, request: &CallRequest, error: Error) -> Error {
        self.workspace.write_refusal(request, error)
    }
}
