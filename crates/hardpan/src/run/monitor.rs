//! Serving a run from outside while it goes on: its network, its agent's login, its limits, and
//! edits to its envelope.

use std::io;
use std::sync::mpsc;
use std::time::Duration;

use hardpan_egress::{Contact, Egress, Inside, Names};
use hardpan_envelope::{Network, Origin};
use hardpan_floor::{Monitor, NetworkSockets, Resource, SandboxState};
use serde_json::Value;

use super::agent_files::Logins;
use super::job::Job;
use super::limits::{LimitMonitor, RunLimit};
use super::network::{JobNamespace, mark_unneeded, services_for};
use super::tightening::Tightener;
use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

/// More questions than this are not shown at once.
const MOST_ALERTS: usize = 16;

/// What the floor calls on while it waits for a job.
pub(super) struct RunMonitor<'a> {
    workspace: &'a Workspace,
    job: &'a Job<'a>,
    pub(super) egress: Egress,
    /// The questions for the user's terminal, once the network is served.
    alerts: Option<mpsc::Receiver<String>>,
    logins: Logins<'a>,
    pub(super) limits: LimitMonitor,
    pub(super) tightener: Tightener<'a>,
}

/// What a [`RunMonitor`] saw.
pub(super) struct Observed {
    /// The hosts that the job reached or was refused.
    pub(super) contacts: Vec<Contact>,
    /// The names that it looked up, each with the address that it was given.
    pub(super) names: Names,
    /// Its limits, and how each was kept.
    pub(super) limits: Vec<RunLimit>,
    /// The lowest time limit that it had.
    pub(super) time_limit: Option<(Duration, Origin)>,
    /// The rules that it came under after its start, for its stage to keep.
    pub(super) added_rules: Vec<Value>,
}

impl<'a> RunMonitor<'a> {
    /// Takes the ports to publish and makes the cgroup, so that either can still refuse the job.
    pub(super) fn new(
        workspace: &'a Workspace,
        job: &'a Job,
        network: &Network,
    ) -> Result<Self, Error> {
        let egress = Egress::new(network.clone(), &workspace.host)?;
        let limits = LimitMonitor::new(job.envelope)?;
        let tightener = Tightener::new(workspace, job);
        Ok(Self {
            workspace,
            job,
            egress,
            alerts: None,
            logins: Logins::new(job.view),
            limits,
            tightener,
        })
    }

    /// Closes the job's connections: at once if it was halted, and otherwise once what it sent is out.
    pub(super) fn finish(self, is_halted: bool) -> Observed {
        let (mut contacts, names) = self.egress.finish(is_halted);
        mark_unneeded(&mut contacts, self.job);
        Observed {
            contacts,
            names,
            limits: self.limits.into_limits(),
            time_limit: self.tightener.time_limit(),
            added_rules: self.tightener.into_rules(),
        }
    }
}

impl Monitor for RunMonitor<'_> {
    fn serve_network(&mut self, sockets: NetworkSockets) -> io::Result<()> {
        hardpan_floor::prepare_lookups();
        let NetworkSockets { resolver, listeners, factory } = sockets;
        let inside = Inside { resolver, listeners, namespace: Box::new(JobNamespace(factory)) };
        let (sender, receiver) = mpsc::sync_channel(MOST_ALERTS);
        self.alerts = Some(receiver);
        self.egress.start(inside, services_for(self.workspace, self.job, sender))
    }

    fn wants_network(&self) -> bool {
        self.egress.is_wanted()
    }

    fn take_alert(&mut self) -> Option<String> {
        self.alerts.as_ref()?.try_recv().ok()
    }

    fn check_limits(&mut self, state: &SandboxState) -> Option<Resource> {
        // This is the floor's one regular call, so the logins are kept in step on it too.
        self.logins.keep_in_step(state.tmpfs, |notice| self.workspace.notify(notice));

        self.tightener.check(state, &self.egress, &mut self.limits);

        let reached = self.limits.check(state);
        if let Some(error) = self.limits.take_failure() {
            self.workspace.notify(Notice::Unmeasured(error));
        }
        reached
    }

    fn is_quiet(&self) -> bool {
        self.limits.is_quiet() && self.tightener.is_quiet()
    }
}
