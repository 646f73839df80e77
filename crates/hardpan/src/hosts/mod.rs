//! Changing which hosts a run that is going may reach, and seeing which it has been denied.
//!
//! ```no_run
//! use hardpan::hosts::Allow;
//! use hardpan::{DEFAULT_STAGE, Workspace};
//!
//! let workspace = Workspace::current()?;
//! for waiting in workspace.hosts(DEFAULT_STAGE)?.waiting {
//!     if waiting.host.ends_with(".example.org") {
//!         workspace.allow(DEFAULT_STAGE, &Allow::new(&waiting.host))?;
//!     }
//! }
//! # Ok::<(), hardpan::Error>(())
//! ```

mod save;

use std::path::PathBuf;

use hardpan_envelope::{Flags, HostRule};
use hardpan_protocol::receipts::decision::{AllowAsked, HostAllowed};

use crate::error::Error;
use crate::receipts::convert::text;
use crate::run::control::hosts::BY_ALLOW;
pub use crate::run::control::messages::{DeniedHost, WaitingHost};
use crate::run::control::messages::{HostsAnswer, Purpose, Request};
use crate::workspace::Workspace;

/// What the user decides about a host.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Allow {
    /// The host, as in an entry of `allow`.
    pub host: String,
    /// Whether to take it back, whatever has allowed it. That closes its open connections.
    pub revoke: bool,
    /// Whether to change the workspace's `hardpan.toml` too. Then no run has to be going.
    pub save: bool,
}

impl Allow {
    /// Allows `host` for the run that is going, and for no later one.
    pub fn new(host: &str) -> Self {
        Self { host: host.to_owned(), revoke: false, save: false }
    }
}

/// What came of an [`Allow`]. It serialises as `hardpan allow --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Allowed {
    /// What was decided.
    pub asked: Allow,
    /// The stage of the run that it has reached, if one was going.
    pub stage: Option<String>,
    /// How many of that run's connections were closed.
    pub closed: usize,
    /// The file that was changed, if one was.
    pub saved: Option<PathBuf>,
    /// Whether that file has other changes that wait for [trust](crate::trust).
    pub needs_trust: bool,
}

/// What the network of a run that is going has been denied, and is waiting for.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Hosts {
    /// Each kind of denial so far.
    pub denied: Vec<DeniedHost>,
    /// The hosts that wait for an answer, in a run that [asks](crate::run::Run::ask).
    pub waiting: Vec<WaitingHost>,
}

impl Workspace {
    /// Lets the run that has `stage` reach a host from now on, or takes that back. `deny` still wins.
    ///
    /// If no run has the stage and nothing is to be saved, the error's kind is [`NoRun`](crate::ErrorKind::NoRun).
    pub fn allow(&self, stage: &str, allow: &Allow) -> Result<Allowed, Error> {
        let rule = HostRule::parse(&allow.host, BY_ALLOW)?;
        let asked = AllowAsked {
            host: text(&allow.host),
            stage: text(stage),
            revoke: allow.revoke,
            save: allow.save,
        };
        let describe = |allowed: &Allowed| HostAllowed {
            running: allowed.stage.is_some(),
            closed: allowed.closed,
        };
        self.with_decision_receipts(asked, || self.carry_out_allow(stage, allow, &rule), describe)
    }

    /// Returns what the run that has `stage` has been denied so far. That is nothing if there is no such
    /// run, or if it is suspended and cannot say.
    pub fn hosts(&self, stage: &str) -> Result<Hosts, Error> {
        let Some(reached) = self.connect(stage, Purpose::Other)? else {
            return Ok(Hosts::default());
        };
        reached.ask(&Request::Hosts, None)?;
        if !reached.wait_while_awake()? {
            return Ok(Hosts::default());
        }
        let answer = reached.answer::<HostsAnswer>()?;
        Ok(answer.map_or_else(Hosts::default, |HostsAnswer { denied, waiting }| Hosts {
            denied,
            waiting,
        }))
    }

    fn carry_out_allow(
        &self,
        stage: &str,
        allow: &Allow,
        rule: &HostRule,
    ) -> Result<Allowed, Error> {
        // Whatever can be refused is found before anything is changed.
        let mut edit = None;
        if allow.save {
            // This also refuses a file with a mistake, and says where that is.
            let envelope = self.load_envelope(&Flags::default())?;
            if let Some(host) = rule.host().filter(|_| !allow.revoke) {
                let mut network = envelope.network();
                network.allow = vec![rule.clone()];
                network.ports(host)?;
            }
            edit = self.plan_saving(&envelope, rule, allow.revoke)?;
        }

        let closed = self.tell_run(stage, allow)?;
        if closed.is_none() && !allow.save {
            let hint = "add `--save` to change hardpan.toml for later runs, or `--name STAGE` for a sandbox on another stage";
            return Err(self.no_run(stage).with_hint(hint));
        }
        let needs_trust = match &edit {
            Some(edit) => !self.save(edit)?,
            None => false,
        };
        Ok(Allowed {
            asked: allow.clone(),
            stage: closed.map(|_| stage.to_owned()),
            closed: closed.unwrap_or(0),
            saved: edit.map(|edit| edit.file),
            needs_trust,
        })
    }

    /// Returns how many connections the run has closed, or `None` if there is no run.
    fn tell_run(&self, stage: &str, allow: &Allow) -> Result<Option<usize>, Error> {
        let Some(reached) = self.connect(stage, Purpose::Other)? else { return Ok(None) };
        if reached.suspended_process().is_some() {
            return Err(Error::refused(
                "the run is suspended",
                "resume it with `fg`, and try again",
            ));
        }
        reached
            .ask(&Request::Allow { host: allow.host.clone(), is_allowed: !allow.revoke }, None)?;
        reached.answer()
    }
}
