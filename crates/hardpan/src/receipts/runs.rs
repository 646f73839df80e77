//! The pieces of a receipt that describe a command on the floor: a run's, a call's or a leg's.

use hardpan_egress::{Contact, Direction};
use hardpan_envelope::Flags;
use hardpan_protocol::receipts::bounded::List;
use hardpan_protocol::receipts::run as protocol;

use super::convert::{text, texts};
use crate::run::Report;

/// What a caller has added to the envelope, without the values of variables.
pub(crate) fn flags(flags: &Flags) -> protocol::Flags {
    protocol::Flags {
        files: List::of(&flags.files, |(key, path)| (key.name().to_owned(), text(path))),
        variables: texts(flags.variables.iter().map(|(name, _value)| name)),
        hosts: texts(&flags.hosts),
        publish: List::of(&flags.publish, |port| *port),
        profiles: texts(&flags.profiles),
        secrets: None,
        timeout: flags.timeout.map(|time| humantime::format_duration(time).to_string()),
        floor: flags.floor.map(|floor| floor.name().to_owned()),
        envelope: flags.envelope.as_ref().map(text),
    }
}

/// What the kernel enforced, and what it did not.
pub(crate) fn protections(report: &Report) -> protocol::Protections {
    let limits = report.limits.iter().map(|limit| {
        let kept_by = limit.kept_by.name().to_owned();
        (limit.resource.name().to_owned(), protocol::Limit { most: limit.most, kept_by })
    });
    protocol::Protections {
        isolated: true,
        floor: report.floor.name().to_owned(),
        open: report.left_open().iter().map(|&open| open.to_owned()).collect(),
        limits: limits.collect(),
        landlock_abi: report.landlock_abi,
        seccomp: true,
        staging: report.way.name().to_owned(),
        write_grants: texts(&report.write_grants),
    }
}

/// The other side of a contact.
pub(crate) fn contact(contact: &Contact) -> protocol::Contact {
    protocol::Contact {
        host: contact.host.to_string(),
        port: contact.port,
        inbound: contact.direction == Direction::In,
        request: contact.request.clone(),
        secret: contact.secret.clone(),
    }
}

/// The totals of each of a command's contacts.
pub(crate) fn network(report: &Report) -> List<protocol::ContactTotals> {
    List::of(&report.contacts, |each| {
        let (sent, received) = each.bytes;
        protocol::ContactTotals {
            contact: contact(each),
            allowed: each.verdict.is_ok(),
            count: each.count,
            sent,
            received,
        }
    })
}
