//! Serving a run from outside while it goes on: its network, its agent's login and its limits.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use hardpan_egress::{Contact, Direction, Egress, Inside, Names};
use hardpan_floor::{Door, Network, Resource, Running};
use serde_json::{Value, json};

use super::Job;
use super::limits::Warden;
use super::logins::Logins;
use crate::receipts::{self, Urgency, merged};
use crate::{Error, Notice, Workspace};

/// glibc resolves no name for IPv4 alone unless there is some address other than 127.0.0.1.
const SECOND_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

pub(super) struct Attendant<'a> {
    workspace: &'a Workspace,
    job: &'a Job<'a>,
    egress: Egress<'a>,
    logins: Logins<'a>,
    pub(super) warden: Warden,
}

impl<'a> Attendant<'a> {
    pub(super) fn new(
        workspace: &'a Workspace,
        job: &'a Job,
        rules: &'a hardpan_envelope::Network,
    ) -> Result<Self, Error> {
        let egress = Egress::new(rules, &workspace.host)?;
        Ok(Self {
            workspace,
            job,
            egress,
            logins: Logins::new(job.view),
            warden: Warden::new(job.envelope)?,
        })
    }

    /// What the floor has to make in the run's network namespace.
    pub(super) fn network(&self) -> Network {
        let rules = &self.job.envelope.network();
        let everywhere = rules
            .ports_open_everywhere()
            .map(|port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)));
        let (mut listeners, fixed): (Vec<_>, _) = (everywhere.collect(), rules.fixed_addresses());
        let has_every_address = !listeners.is_empty();
        let is_covered = |address: &SocketAddr| {
            address.is_ipv4() && listeners.iter().any(|wide| wide.port() == address.port())
        };
        listeners.extend(Vec::from_iter(
            fixed.iter().map(|(address, _)| *address).filter(|address| !is_covered(address)),
        ));
        listeners.sort();
        listeners.dedup();
        let mut addresses: Vec<_> = fixed
            .iter()
            .map(|(address, _)| address.ip())
            .filter(|address| !address.is_loopback())
            .collect();
        addresses
            .extend((!rules.allow.is_empty()).then_some(std::net::IpAddr::from(SECOND_ADDRESS)));
        Network {
            is_eager: !listeners.is_empty() || !rules.publish.is_empty(),
            addresses,
            listeners,
            has_every_address,
        }
    }

    pub(super) fn finish(self, is_halted: bool) -> (Vec<Contact>, Names, Warden) {
        let (contacts, names) = self.egress.finish(is_halted);
        (contacts, names, self.warden)
    }
}

pub(super) fn contact_fields(contact: &Contact) -> Value {
    json!({
        "host": contact.host.to_string(),
        "port": contact.port,
        "inbound": contact.direction == Direction::In,
    })
}

impl hardpan_floor::Attendant for Attendant<'_> {
    fn open(&mut self, Door { resolver, listeners, sockets }: Door) -> io::Result<()> {
        hardpan_floor::prepare_lookups();
        let workspace = self.workspace.clone();
        let heading =
            json!({ "during": self.job.receipt, "envelope": receipts::hash_of(self.job.envelope) });
        let record = move |contact: &Contact| {
            let fields = merged(heading.clone(), json!({ "asked": contact_fields(contact) }));
            let rule = if contact.direction == Direction::In {
                "network.publish"
            } else {
                "network.allow"
            };
            match &contact.verdict {
                Ok(origin) => {
                    let intent = workspace.intend(
                        "connect",
                        merged(fields, receipts::rule(rule, origin)),
                        Urgency::Cached,
                    );
                    intent.map_err(|error| workspace.notify(Notice::Unrecorded(error))).is_ok()
                }
                Err(denial) => {
                    workspace.refuse("connect", fields, denial.clone().into());
                    false
                }
            }
        };
        self.egress.start(
            Inside { resolver, listeners, socket: Box::new(move |is_ipv6| sockets.make(is_ipv6)) },
            Box::new(record),
        )
    }

    fn look(&mut self, running: &Running) -> Option<Resource> {
        self.logins.keep_in_step(running.memory, |notice| self.workspace.notify(notice));
        let reached = self.warden.look(running);
        if let Some(error) = self.warden.take_failure() {
            self.workspace.notify(Notice::Unmeasured(error));
        }
        reached
    }
}
