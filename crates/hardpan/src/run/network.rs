//! A job's network: what the floor has to make for it, and the receipt of each contact.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use hardpan_egress::{Contact, Direction, Recorder};
use hardpan_envelope::Network;
use hardpan_protocol::receipts::run::ConnectRequest;

use super::job::Job;
use crate::notice::Notice;
use crate::receipts::convert::{envelope_hash, rule};
use crate::receipts::{Durability, runs};
use crate::workspace::Workspace;

/// glibc resolves no name for IPv4 alone unless there is some address other than 127.0.0.1.
const SECOND_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

/// What the floor has to make in the job's network namespace before the command starts.
///
/// That is only what the job can reach with no lookup. A name gets its listener when it is looked up.
pub(super) fn plan_network(rules: &Network) -> hardpan_floor::Network {
    let open_ports: Vec<u16> = rules.ports_open_everywhere().collect();
    let mut listeners: Vec<SocketAddr> =
        open_ports.iter().map(|&port| (Ipv4Addr::UNSPECIFIED, port).into()).collect();
    let mut addresses = Vec::new();

    for (address, _host) in rules.fixed_addresses() {
        // A second listener on a port would fail beside one on every IPv4 address.
        let is_covered = address.is_ipv4() && open_ports.contains(&address.port());
        if !is_covered {
            listeners.push(address);
        }
        if !address.ip().is_loopback() {
            addresses.push(address.ip());
        }
    }
    listeners.sort();
    listeners.dedup();
    if !rules.allow.is_empty() {
        addresses.push(SECOND_ADDRESS);
    }

    hardpan_floor::Network {
        is_eager: !listeners.is_empty() || !rules.publish.is_empty(),
        has_every_address: !open_ports.is_empty(),
        addresses,
        listeners,
    }
}

/// Marks the denied hosts that the job's agent tries unasked, so that the user is not advised to allow them.
pub(super) fn mark_unneeded(contacts: &mut [Contact], job: &Job) {
    // With no command, the agent is started from a shell or joins the run.
    let command = &job.run.command;
    let profiles = job.envelope.grants.profiles.iter();
    for profile in profiles.filter(|each| command.is_empty() || each.arguments.is_agent(command)) {
        for contact in contacts.iter_mut() {
            contact.is_unneeded |= contact.verdict.is_err() && profile.does_without(&contact.host);
        }
    }
}

/// Writes a receipt before the first contact of each kind. A contact that gets none is not made.
pub(super) fn contact_recorder(workspace: &Workspace, job: &Job) -> Recorder {
    let workspace = workspace.clone();
    let during = job.receipt;
    let envelope = envelope_hash(job.envelope);

    Box::new(move |contact: &Contact| {
        let mut request = ConnectRequest {
            during,
            envelope: envelope.clone(),
            asked: runs::contact(contact),
            allowed_by: None,
        };
        let origin = match &contact.verdict {
            Ok(origin) => origin,
            Err(denial) => {
                workspace.write_refusal(&request, denial.clone().into());
                return false;
            }
        };

        let is_inbound = contact.direction == Direction::In;
        let key = if is_inbound { "network.publish" } else { "network.allow" };
        request.allowed_by = Some(rule(key, origin));
        match workspace.write_intent(&request, Durability::Cached) {
            Ok(_) => true,
            Err(error) => {
                workspace.notify(Notice::Unrecorded(error));
                false
            }
        }
    })
}
