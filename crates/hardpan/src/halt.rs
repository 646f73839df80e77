//! The kill switch, which ends running work and refuses new work until it is reset.
//!
//! Each workspace has a [`KillSwitch`], and one more covers them all. Runs, calls, gates and parts heed
//! both. Reviewing and adopting still work during a halt.

use std::path::PathBuf;
use std::time::Duration;

use hardpan_envelope::{Denial, Origin};
use hardpan_protocol::receipts::Request;
use hardpan_protocol::receipts::halt::{HaltRequest, ResumeRequest, SwitchAsked};
use hardpan_state::{State, Switch, SwitchHandle, Thrown};

use crate::receipts::{Durability, write_intent_to};
use crate::wake::wake_runs;
use crate::workspace::users_state;
use crate::{Error, Workspace};

/// The key of the rule in a denial by a kill switch.
pub(crate) const RULE: &str = "halt";
/// The most bytes that are kept of a halt's reason.
const LONGEST_REASON: usize = 1000;
/// How long a halt waits for work to end. That takes far less, unless the work's hardpan is suspended or
/// has a large stage to take in.
const WAIT_FOR_WORK: Duration = Duration::from_secs(2);

/// The kill switch of one workspace, or of all.
pub struct KillSwitch {
    switch: Switch,
    state: State,
    /// The workspace that it covers, unless it covers all.
    workspace: Option<PathBuf>,
}

/// What came of throwing a kill switch. It serialises as `hardpan halt --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Halted {
    /// Whether all running work was seen to be over.
    pub has_ended: bool,
    /// Why the halt has no receipt, if it has none. A halt does not wait for one.
    pub unrecorded: Option<Error>,
}

impl Workspace {
    /// The kill switch for this workspace alone.
    pub fn kill_switch(&self) -> KillSwitch {
        KillSwitch {
            switch: self.own_state.switch(),
            state: self.state.clone(),
            workspace: Some(self.path().to_owned()),
        }
    }

    /// Opens the switch for all workspaces and this one's own, for work to hold while it runs. If either
    /// is thrown, the work is denied.
    pub(crate) fn watch_switches(&self) -> Result<[SwitchHandle; 2], Error> {
        let for_all = KillSwitch::for_all_in(&self.state).watch()?;
        let own = self.kill_switch().watch()?;
        Ok([for_all, own])
    }
}

impl KillSwitch {
    /// The switch for every workspace of this process's user. It needs no workspace.
    pub fn for_all() -> Result<Self, Error> {
        Ok(Self::for_all_in(&users_state()?))
    }

    fn for_all_in(state: &State) -> Self {
        Self { switch: state.switch(), state: state.clone(), workspace: None }
    }

    /// Whether the switch is thrown. One that cannot be read counts as thrown.
    pub fn is_thrown(&self) -> bool {
        self.switch.watch().is_err()
    }

    /// Ends running work, keeping its stages, and refuses new work until [`Self::resume`].
    pub fn halt(&self, reason: Option<&str>) -> Result<Halted, Error> {
        // Refusing a long reason would refuse the halt.
        let reason = reason.map(|reason| &reason[..reason.floor_char_boundary(LONGEST_REASON)]);
        self.switch.throw(reason.unwrap_or_default())?;
        self.wake_runs();

        // Unlike any other action, a halt comes before its receipt, so that a full disk cannot stop it.
        let unrecorded = self.write_receipt(&HaltRequest { asked: self.asked(reason) }).err();
        let has_ended = self.switch.wait_for_work(WAIT_FOR_WORK);
        Ok(Halted { has_ended, unrecorded })
    }

    /// Lets work start again. Returns whether the switch was thrown.
    pub fn resume(&self) -> Result<bool, Error> {
        if !self.is_thrown() {
            return Ok(false);
        }
        self.write_receipt(&ResumeRequest { asked: self.asked(None) })?;
        self.switch.reset()?;
        Ok(true)
    }

    /// What the switch covers, for a message: `this workspace` or `every workspace`.
    pub fn covers(&self) -> &'static str {
        if self.workspace.is_some() { "this workspace" } else { "every workspace" }
    }

    /// The command line that resets the switch.
    pub fn resume_command(&self) -> &'static str {
        if self.workspace.is_some() { "hardpan resume" } else { "hardpan resume --all" }
    }

    fn wake_runs(&self) {
        let workspaces = match &self.workspace {
            Some(path) => vec![self.state.workspace(path)],
            // A run that is not woken sees the switch a moment later.
            None => self.state.workspaces().unwrap_or_default(),
        };
        for workspace in &workspaces {
            wake_runs(workspace);
        }
    }

    fn watch(&self) -> Result<SwitchHandle, Denial> {
        self.switch.watch().map_err(|thrown| self.denial(&thrown))
    }

    fn denial(&self, thrown: &Thrown) -> Denial {
        let covered = self.covers();
        let message = match thrown {
            Thrown::For(reason) if reason.is_empty() => format!("{covered} is halted"),
            Thrown::For(reason) => format!("{covered} is halted: {reason}"),
            Thrown::Unreadable(error) => {
                let path = self.switch.path().display();
                format!("{covered} counts as halted, because {path} cannot be read: {error}")
            }
        };
        let hint = format!("only the user can lift that, with `{}`", self.resume_command());
        Denial::new(RULE.to_owned(), Origin::BuiltIn("the kill switch"), message, hint)
    }

    fn asked(&self, reason: Option<&str>) -> SwitchAsked {
        SwitchAsked { all: self.workspace.is_none(), reason: reason.map(str::to_owned) }
    }

    /// Writes the one receipt that a halt or a resume has.
    fn write_receipt(&self, request: &impl Request) -> Result<(), Error> {
        let workspace = self.workspace.as_deref();
        let _has_no_outcome =
            write_intent_to(&self.state.log(), workspace, request, Durability::Synced)?;
        Ok(())
    }
}
