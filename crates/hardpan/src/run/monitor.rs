//! Serving a run from outside while it goes on: its network, its agent's login and its limits.

use std::io;

use hardpan_egress::{Contact, Egress, Inside, Names};
use hardpan_envelope::Network;
use hardpan_floor::{Monitor, NetworkSockets, Resource, SandboxState};

use super::agent_files::Logins;
use super::job::Job;
use super::limits::{LimitMonitor, RunLimit};
use super::network::contact_recorder;
use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

/// What the floor calls on while it waits for a job.
pub(super) struct RunMonitor<'a> {
    workspace: &'a Workspace,
    job: &'a Job<'a>,
    egress: Egress,
    logins: Logins<'a>,
    pub(super) limits: LimitMonitor,
}

/// What a [`RunMonitor`] saw.
pub(super) struct Observed {
    /// The hosts that the job reached or was refused.
    pub(super) contacts: Vec<Contact>,
    /// The names that it looked up, each with the address that it was given.
    pub(super) names: Names,
    /// Its limits, and how each was kept.
    pub(super) limits: Vec<RunLimit>,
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
        Ok(Self { workspace, job, egress, logins: Logins::new(job.view), limits })
    }

    /// Closes the job's connections: at once if it was halted, and otherwise once what it sent is out.
    pub(super) fn finish(self, is_halted: bool) -> Observed {
        let (contacts, names) = self.egress.finish(is_halted);
        Observed { contacts, names, limits: self.limits.into_limits() }
    }
}

impl Monitor for RunMonitor<'_> {
    fn serve_network(&mut self, sockets: NetworkSockets) -> io::Result<()> {
        hardpan_floor::prepare_lookups();
        let NetworkSockets { resolver, listeners, factory } = sockets;
        let socket = Box::new(move |is_ipv6| factory.make(is_ipv6));
        let inside = Inside { resolver, listeners, socket };
        self.egress.start(inside, contact_recorder(self.workspace, self.job))
    }

    fn check_limits(&mut self, state: &SandboxState) -> Option<Resource> {
        // This is the floor's one regular call, so the logins are kept in step on it too.
        self.logins.keep_in_step(state.tmpfs, |notice| self.workspace.notify(notice));

        let reached = self.limits.check(state);
        if let Some(error) = self.limits.take_failure() {
            self.workspace.notify(Notice::Unmeasured(error));
        }
        reached
    }
}
