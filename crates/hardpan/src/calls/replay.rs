//! Judging past calls again, under another envelope.

use std::collections::{HashMap, VecDeque};
use std::time::SystemTime;

use hardpan_envelope::{Denial, Envelope, Flags, Rate, STATE, Scope};

use super::receipt::LoggedCall;
use super::verdict::{self, Executor};
use super::{rate, state_paths};
use crate::receipts::{Hash, Receipt};
use crate::tools::Tool;
use crate::{Error, Workspace, halt};

/// How a proposed envelope would have judged this workspace's past calls. It serialises as
/// `hardpan receipts replay --json` prints it.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Replay {
    /// How many calls were judged again.
    pub calls: usize,
    /// The calls that the envelope would judge differently.
    pub differences: Vec<Difference>,
    /// The receipts of the calls whose verdict could depend on a value that was not logged.
    pub uncertain: Vec<u64>,
}

impl Replay {
    /// Whether every call could be judged, and would get the verdict that it had.
    pub fn is_unchanged(&self) -> bool {
        self.differences.is_empty() && self.uncertain.is_empty()
    }
}

/// A past call that would get the other verdict.
#[derive(Debug)]
#[non_exhaustive]
pub struct Difference {
    /// The call's receipt.
    pub receipt: Receipt,
    /// What would deny it now. With none, it was denied and would be allowed.
    pub denial: Option<Error>,
}

impl Workspace {
    /// Judges this workspace's past calls under the envelope that `flags` give, and carries none out.
    ///
    /// It judges by today's files and links, and takes every rate from the receipts' own times. It
    /// fails if the chain of receipts is broken, since the calls in it may not be those that were made.
    pub fn replay(&self, flags: &Flags) -> Result<Replay, Error> {
        self.replay_after(flags, None)
    }

    /// Does what [`Self::replay`] does. If the log's older files were moved away, `after` is the last hash
    /// in them.
    pub fn replay_after(&self, flags: &Flags, after: Option<Hash>) -> Result<Replay, Error> {
        let mut envelope = self.load_envelope(flags)?;
        // The proposal would take the place of the workspace's file. Under today's bounds and `deny` too,
        // no call could show that the proposal lets it through.
        let calls = &mut envelope.restrictions.calls;
        calls.bounds.clear();
        if flags.replaces_workspace_grants() {
            calls.denied.retain(|(_, origin)| origin.scope() != Scope::Workspace);
        }
        state_paths::require_safe_list(self, &envelope)?;

        let mut replayer = Replayer {
            workspace: self,
            envelope: &envelope,
            call_times: HashMap::new(),
            replay: Replay::default(),
        };
        let mut failure = None;
        self.receipts().each_verified(after, |receipt| {
            if let Err(error) = replayer.take(receipt) {
                failure = Some(error);
            }
        })?;

        match failure {
            Some(error) => Err(error),
            None => Ok(replayer.replay),
        }
    }
}

/// A replay that is under way.
struct Replayer<'a> {
    workspace: &'a Workspace,
    envelope: &'a Envelope,
    /// For each tool, the times of the latest calls that this envelope allows, the oldest first.
    call_times: HashMap<String, VecDeque<SystemTime>>,
    replay: Replay,
}

impl Replayer<'_> {
    /// Judges a receipt's call again, if it has one. It is an error if the call cannot be judged.
    fn take(&mut self, receipt: Receipt) -> Result<(), Error> {
        if !receipt.is_of(self.workspace.path()) || !has_verdict_of_envelope(&receipt) {
            return Ok(());
        }
        self.replay.calls += 1;

        let Some(logged) = self.restore(&receipt) else {
            self.replay.uncertain.push(receipt.number);
            return Ok(());
        };
        let denial = match self.judge(&logged, &receipt) {
            Ok(()) => None,
            Err(error) if error.rule().is_some() => Some(error),
            Err(error) => return Err(error),
        };

        let is_allowed = denial.is_none();
        let is_uncertain = match &denial {
            None => self.could_depend_on_unseen(&logged, &receipt),
            Some(denial) => self.could_depend_on_default(&logged, &receipt, denial),
        };
        if is_uncertain {
            self.replay.uncertain.push(receipt.number);
        } else if is_allowed != was_allowed(&receipt) {
            self.replay.differences.push(Difference { receipt, denial });
        }
        Ok(())
    }

    /// The call as this envelope would have read it, unless too little of it was logged.
    fn restore(&self, receipt: &Receipt) -> Option<LoggedCall> {
        let mut logged = LoggedCall::restore(&receipt.fields["asked"])?;

        // In JSON arguments, only a tool that was on offer had its state path told from its parameters.
        let call = &mut logged.call;
        let was_not_offered =
            matches!(receipt.fields["rule"].as_str(), Some("tools" | "calls.deny"));
        let needs_state =
            Tool::find(self.envelope, &call.tool).is_ok_and(|tool| tool.needs_state());
        if was_not_offered && needs_state && !call.is_text && call.state.is_none() {
            if logged.unseen.iter().any(|name| name == STATE) {
                return None;
            }
            call.take_state_from_params();
        }
        Some(logged)
    }

    fn judge(&mut self, logged: &LoggedCall, receipt: &Receipt) -> Result<(), Error> {
        let LoggedCall { call, unseen } = logged;
        let is_delegated = receipt.fields["delegated"] == true;
        let executor = match is_delegated {
            true if receipt.fields["via"] == "gateway" => Executor::Server,
            true => Executor::Other,
            false => Executor::Hardpan,
        };

        let allowed = verdict::judge(self.workspace, self.envelope, call, unseen, executor)?;
        Ok(self.check_and_count(&call.tool, &allowed.rates, receipt)?)
    }

    /// Checks a call against its tool's `rates`, and counts it unless it was a dry run.
    fn check_and_count(
        &mut self,
        tool: &str,
        rates: &[&Rate],
        receipt: &Receipt,
    ) -> Result<(), Denial> {
        let Some(times_needed) = rate::times_needed(rates) else { return Ok(()) };
        let times = self.call_times.entry(tool.to_owned()).or_default();

        for rate in rates {
            let nth_latest = times.len().checked_sub(rate.most as usize).map(|index| times[index]);
            rate::check_rate(tool, rate, nth_latest, receipt.time)?;
        }

        if receipt.fields["dry_run"] != true {
            times.push_back(receipt.time);
        }
        if times.len() as u64 > times_needed {
            times.pop_front();
        }
        Ok(())
    }

    /// Whether a call that a server has carried out is denied now only for an optional parameter that it
    /// left out. The gateway would send the server's default, which no receipt has.
    fn could_depend_on_default(
        &self,
        logged: &LoggedCall,
        receipt: &Receipt,
        denial: &Error,
    ) -> bool {
        let LoggedCall { call, unseen } = logged;
        let lacks_a_value = denial.rule().is_some_and(|(rule, _)| rule.ends_with(".optional"));
        was_allowed(receipt)
            && lacks_a_value
            && verdict::judge(self.workspace, self.envelope, call, unseen, Executor::Other).is_ok()
    }

    /// Whether a call that passes without its unseen values might have been denied with them.
    fn could_depend_on_unseen(&self, logged: &LoggedCall, receipt: &Receipt) -> bool {
        let LoggedCall { call, unseen } = logged;
        // An agent's own tool that is not listed is judged by its targets alone.
        if unseen.is_empty() || Tool::find(self.envelope, &call.tool).is_err() {
            return false;
        }

        let old_rule = receipt.fields["rule"].as_str().unwrap_or_default();
        let was_denied_for =
            |name: &String| old_rule.starts_with(&format!("tools.{}.params.{name}.", call.tool));
        was_allowed(receipt) || unseen.iter().any(was_denied_for)
    }
}

/// Whether a receipt is of a call that an envelope allowed or denied. Outcomes, errors and denials by the
/// kill switch are not.
fn has_verdict_of_envelope(receipt: &Receipt) -> bool {
    let fields = &receipt.fields;
    let was_judged = was_allowed(receipt) || fields["verdict"] == "denied";
    fields["kind"] == "call" && was_judged && fields["rule"] != halt::RULE
}

fn was_allowed(receipt: &Receipt) -> bool {
    receipt.fields["verdict"] == "allowed"
}
