//! A job's network: what the floor has to make for it, and the receipt of each contact.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::{Arc, mpsc};

use hardpan_egress::{
    Asking, Contact, Direction, Namespace, Question, Recorder, Roots, SECOND_ADDRESS, Services,
};
use hardpan_envelope::{Envelope, Floor, Network};
use hardpan_floor::SocketFactory;
use hardpan_protocol::receipts::run::ConnectRequest;

use super::job::Job;
use super::request::Run;
use crate::error::Error;
use crate::notice::Notice;
use crate::receipts::convert::{envelope_hash, rule};
use crate::receipts::{Durability, runs};
use crate::text::{allow_command, entry_for};
use crate::workspace::Workspace;

/// What the floor has to make in the job's network namespace before the command starts.
///
/// That is only what the job can reach with no lookup. A name gets its listener when it is looked up.
pub(super) fn plan_network(rules: &Network, asks: bool) -> hardpan_floor::Network {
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
    if !rules.allow.is_empty() || asks {
        addresses.push(SECOND_ADDRESS);
    }

    hardpan_floor::Network {
        is_eager: !listeners.is_empty() || !rules.publish.is_empty(),
        has_every_address: !open_ports.is_empty(),
        addresses,
        listeners,
    }
}

/// Refuses a run that would ask about hosts, and could get no answer.
pub(super) fn refuse_unanswerable(run: &Run, envelope: &Envelope) -> Result<(), Error> {
    if run.ask.is_some() && !run.destination.keeps_writes() {
        let message = "`hardpan allow` finds a run by its stage, so one with `--rm` cannot ask";
        return Err(Error::refused(message, "leave out `--rm` or `--ask`"));
    }
    if run.ask.is_some() && envelope.floor == Floor::Landlock {
        return Err(Error::refused(
            "`--floor landlock` has no network to ask about",
            "leave out `--ask`",
        ));
    }
    Ok(())
}

/// The floor's way into a job's network namespace, as the relay takes it.
pub(super) struct JobNamespace(pub(super) SocketFactory);

impl Namespace for JobNamespace {
    fn socket(&self, is_ipv6: bool) -> io::Result<OwnedFd> {
        self.0.make(is_ipv6)
    }

    fn add_address(&self, address: IpAddr) -> io::Result<()> {
        self.0.add_address(address)
    }
}

/// What the job's relay works with. Questions for the user's terminal go to `alerts`.
pub(super) fn services_for(
    workspace: &Workspace,
    job: &Job,
    alerts: mpsc::SyncSender<String>,
) -> Services {
    let roots = match job.interception {
        Some(interception) => interception.roots(),
        None => Arc::new(Roots::new(job.view.certificate_files(&workspace.host))),
    };
    Services {
        recorder: contact_recorder(workspace, job),
        roots,
        interception: job.interception.cloned(),
        asking: asking_for(workspace, job, alerts),
    }
}

fn asking_for(
    workspace: &Workspace,
    job: &Job,
    alerts: mpsc::SyncSender<String>,
) -> Option<Asking> {
    let patience = job.run.ask?;
    let stage = job.run.destination.stage(job.name)?.to_owned();
    let workspace = workspace.clone();
    let tell = move |Question { host, port, time_left, .. }: &Question| {
        let entry = entry_for(&host.to_string(), Some(*port));
        let time = humantime::format_duration(*time_left);
        let command = allow_command(&entry, &stage);
        let question = format!(
            "the run waits {time} for {entry}. To allow it, in another terminal: {command}"
        );
        // Nobody takes these if the run has no terminal.
        let _ = alerts.try_send(question.clone());
        workspace.notify(Notice::Asking(question));
    };
    Some(Asking { patience, tell: Box::new(tell) })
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
fn contact_recorder(workspace: &Workspace, job: &Job) -> Recorder {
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

        let key = match &contact.secret {
            Some(name) => format!("secrets.{name}"),
            None if contact.direction == Direction::In => "network.publish".to_owned(),
            None => "network.allow".to_owned(),
        };
        request.allowed_by = Some(rule(&key, origin));
        match workspace.write_intent(&request, Durability::Cached) {
            Ok(_) => true,
            Err(error) => {
                workspace.notify(Notice::Unrecorded(error));
                false
            }
        }
    })
}
