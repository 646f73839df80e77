//! The steps around a call that hardpan carries out: its lock, its record, and its two receipts.

use hardpan_envelope::Envelope;
use hardpan_floor::TerminationDelay;
use hardpan_protocol::receipts::call::{AllowedCall, CallRequest, NotIsolated};
use hardpan_stage::Stage;
use hardpan_state::{OwnedCall, StateLock, SwitchHandle};

use super::cancellation::wait_unless_thrown;
use super::guard::{Counting, Guard};
use super::receipt;
use super::report::Called;
use super::request::Call;
use super::transaction::Transaction;
use super::verdict::{Allowed, Executor};
use crate::broker::client;
use crate::gate::Witness;
use crate::receipts::{Durability, Intent};
use crate::stages::remove_if_free;
use crate::{Error, ErrorKind};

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

impl Guard {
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
}
