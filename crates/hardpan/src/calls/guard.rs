//! The guard, which takes a call from its verdict to its receipts.

use std::path::PathBuf;
use std::time::SystemTime;

use hardpan_envelope::{Envelope, Flags, STATE};
use hardpan_floor::TerminationDelay;
use hardpan_protocol::receipts::call::{
    AllowedCall, CallRequest, DelegatedEnd, DelegatedOutcome, NotIsolated,
};
use hardpan_stage::Stage;
use hardpan_state::{OwnedCall, StateLock, SwitchHandle};
use serde_json::{Map, Value};

use super::cancellation::{Cancellation, Cancellations, wait_unless_thrown};
use super::current_envelope::CurrentEnvelope;
use super::report::Called;
use super::request::Call;
use super::tool::{Tool, tools_in};
use super::transaction::Transaction;
use super::verdict::{self, Allowed, Executor};
use super::{rate, receipt};
use crate::broker::client;
use crate::gate::Witness;
use crate::receipts::convert::envelope_hash;
use crate::receipts::{Durability, Intent};
use crate::stages::remove_if_free;
use crate::{Error, ErrorKind, Workspace};

/// Judges each call by the envelope as it is then. A denial is an [`Error`] of kind
/// [`Denied`](crate::ErrorKind::Denied), and a failure to judge is one of another kind.
///
/// Inside a run, the guard of [`Workspace::current`] has the run's broker list the tools and make the
/// calls. Those then have the run's envelope, whatever flags the guard was given.
#[derive(Clone)]
pub struct Guard {
    workspace: Workspace,
    envelope: CurrentEnvelope,
    /// The front end, as the receipts name it.
    pub(super) via: String,
    /// If this is the guard of a run's broker: that run's receipt.
    during: Option<u64>,
    cancellations: Cancellations,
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
enum Counting {
    Counted,
    Free,
}

/// A call that hardpan is about to carry out. Its intent is on the disk.
struct Begun<'a> {
    allowed: Allowed<'a>,
    switches: Vec<SwitchHandle>,
    /// Keeps other calls away from the state path.
    _state_lock: Option<StateLock>,
    state_before: Option<Witness>,
    /// If the tool has a command: the name of its stage, and the record that outlives a kill.
    record: Option<(String, OwnedCall)>,
    intent: Intent,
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
        }
    }

    /// Makes the guard for the broker of the run that has these `flags` and this `receipt`.
    pub(crate) fn guard_for_run(&self, flags: &Flags, receipt: u64) -> Guard {
        Guard { during: Some(receipt), ..self.guard(flags, "broker") }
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
        if let Some(Value::String(state)) = call.params.get(STATE)
            && let Ok(tools) = self.tools()
            && tools.iter().any(|listed| listed.name == tool && listed.takes_state())
        {
            call.state = Some(PathBuf::from(state));
            call.params.remove(STATE);
        }
        call
    }

    /// Judges a call, and carries it out if its tool has a command.
    ///
    /// After an error nothing live has changed, unless its kind is [`ErrorKind::Unfinished`].
    pub fn call(&self, call: &Call) -> Result<Called, Error> {
        let _whole_despite_signals = TerminationDelay::begin();
        if self.workspace.is_in_run {
            return client::call(call, &|| self.is_cancelled());
        }
        loop {
            let (envelope, request) = self.read_envelope_for(call);
            let refuse = |error| self.refuse(&request, error);
            if let Some(begun) = self.begin(call, &envelope, &request).map_err(refuse)? {
                return self.carry_out(begun);
            }
        }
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

    /// Takes every step up to and including the intent, for a call that hardpan carries out. Returns
    /// `None` if the envelope or a switch has changed while the call waited for its state path.
    fn begin<'a>(
        &self,
        call: &Call,
        envelope: &'a Result<Envelope, Error>,
        request: &CallRequest,
    ) -> Result<Option<Begun<'a>>, Error> {
        let workspace = &self.workspace;
        let switches = self.watch_switches()?;
        let allowed = self.judge(call, envelope, Executor::Hardpan)?;

        let mut state_lock = None;
        if let Some(path) = allowed.state_path() {
            let try_lock = || Ok(workspace.state.try_lock_state(path)?);
            state_lock = try_lock()?;
            if state_lock.is_none() {
                state_lock = wait_unless_thrown(&switches, try_lock)?;
                if state_lock.is_none() || self.envelope()?.content != allowed.envelope.content {
                    return Ok(None);
                }
            }
            // The last holder may have died in the middle of its adoption.
            workspace.recover_state(path)?;
        }
        self.check_rates(call, &allowed, Counting::Counted)?;
        workspace.recover()?;
        let state_before = allowed.witness_state()?;

        let mut intent = AllowedCall::new(request.clone(), allowed.rule.clone());
        intent.state = Some(state_before.as_ref().map(receipt::state_before));
        let mut record = None;
        if allowed.command.is_some() {
            let stage = Stage::name_for_run();
            let owned =
                workspace.state.open_call(&stage, workspace.path(), allowed.state_path())?;
            intent.stage = Some(stage.clone());
            record = Some((stage, owned));
        } else {
            intent.protections = Some(NotIsolated::default());
        }
        let intent = workspace.write_intent(&intent, Durability::Synced)?;
        Ok(Some(Begun { allowed, switches, _state_lock: state_lock, state_before, record, intent }))
    }

    /// Runs the tool's command, if it has one, and writes the call's outcome.
    fn carry_out(&self, begun: Begun) -> Result<Called, Error> {
        let workspace = &self.workspace;
        let receipt = begun.intent.number;
        let (Some(command), Some((stage, owned))) = (&begun.allowed.command, begun.record) else {
            let state = begun.state_before.map(|before| (before.clone(), before));
            return Ok(Called::new(receipt, state, None, workspace.json()));
        };

        let transaction = Transaction {
            workspace,
            allowed: &begun.allowed,
            switches: &begun.switches,
            cancellations: &self.cancellations,
            receipt,
            is_brokered: self.during.is_some(),
            stage: &stage,
            state_before: begun.state_before.as_ref(),
        };
        let performed = transaction.perform(command);

        // An adoption that broke off needs its stage, and its outcome is not known until it is recovered.
        let is_unfinished =
            performed.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unfinished)
                && workspace.journals().is_interrupted();
        if !is_unfinished {
            workspace.write_outcome(&begun.intent, performed.as_ref().map(receipt::outcome));
            // The call has happened, whatever becomes of this. If it fails, the record stays, and so the
            // next command tries again and reports why it cannot.
            if remove_if_free(&workspace.own_state.stages().join(&stage)).unwrap_or(false) {
                let _ = owned.close();
            }
        }

        let performed = performed?;
        let state = begun.state_before.zip(performed.state_after);
        Ok(Called::new(receipt, state, Some(performed.action), workspace.json()))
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

        let _switches = self.workspace.watch_switches().map_err(refuse)?;
        let allowed = self.judge(call, &envelope, executor).map_err(refuse)?;
        self.check_rates(call, &allowed, Counting::Counted).map_err(refuse)?;

        let mut intent = AllowedCall::new(request.clone(), allowed.rule);
        intent.protections = Some(NotIsolated::default());
        let intent = self.workspace.write_intent(&intent, durability).map_err(refuse)?;
        Ok(Admitted { params: allowed.params, intent })
    }

    /// Checks a call's state path, tool and parameters.
    fn judge<'a>(
        &self,
        call: &Call,
        envelope: &'a Result<Envelope, Error>,
        executor: Executor,
    ) -> Result<Allowed<'a>, Error> {
        let envelope = envelope.as_ref().map_err(Error::clone)?;
        verdict::judge(&self.workspace, envelope, call, &[], executor)
    }

    fn check_rates(&self, call: &Call, allowed: &Allowed, counting: Counting) -> Result<(), Error> {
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
    fn read_envelope_for(&self, call: &Call) -> (Result<Envelope, Error>, CallRequest) {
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

    fn refuse(&self, request: &CallRequest, error: Error) -> Error {
        self.workspace.write_refusal(request, error)
    }
}
