//! The JSON of a run's report.

use hardpan_egress::{Contact, Direction};
use hardpan_protocol::network::{Connection, RefusedHost};
use hardpan_protocol::path;
use hardpan_protocol::run::{self as published, Denial, PathWithReason};
use hardpan_stage::Level;

use super::outcome::end;
use crate::run::{Hint, Report};

serialize_as!(Report => published::Report);

impl From<&Report> for published::Report {
    fn from(report: &Report) -> Self {
        let json = &report.json;
        let allowed = report.contacts.iter().filter(|contact| contact.verdict.is_ok());
        let detected = report
            .detected
            .iter()
            .map(|(path, reason)| PathWithReason { path: json.path(path), reason: reason.clone() });

        Self {
            exit_code: report.exit_code(),
            outcome: end(report.end),
            receipt: report.receipt,
            census: report.census.iter().map(|written| json.census_entry(written)).collect(),
            denials: denials(report),
            connections: allowed.map(connection).collect(),
            background: report.background.clone(),
            staging: report.way.name().to_owned(),
            floor: report.floor.name().to_owned(),
            hints: report.hints.iter().map(hint).collect(),
            landlock_abi: report.landlock_abi,
            write_grants: json.paths(&report.write_grants),
            detected: detected.collect(),
            stage: report.stage.clone(),
            staged: json.changes(&report.staged),
            adoption: report.adoption.as_ref().map(|adoption| json.adoption(adoption)),
            home_files: json.paths(&report.home_files),
            kept_home: report.kept_home.as_deref().map(path::text),
        }
    }
}

/// Lists the denied changes, and then the refused hosts.
fn denials(report: &Report) -> Vec<Denial> {
    let mut denials = Vec::new();

    for change in &report.staged {
        if let Some(mark) = &change.mark
            && mark.level == Level::Denied
        {
            let path = report.json.path(&change.path);
            denials.push(Denial::Change(PathWithReason { path, reason: mark.reason.clone() }));
        }
    }

    for contact in &report.contacts {
        if let Err(denial) = &contact.verdict {
            denials.push(Denial::Host(RefusedHost {
                host: contact.host.to_string(),
                port: contact.port,
                request: contact.request.clone(),
                count: contact.count,
                rule: denial.rule.clone(),
                reason: denial.message.clone(),
                next: denial.hint.clone(),
            }));
        }
    }
    denials
}

fn connection(contact: &Contact) -> Connection {
    let (sent, received) = contact.bytes;
    Connection {
        host: contact.host.to_string(),
        port: contact.port,
        inbound: contact.direction == Direction::In,
        count: contact.count,
        sent,
        received,
        failure: contact.failure.clone(),
        secret: contact.secret.clone(),
    }
}

pub(super) fn hint(hint: &Hint) -> published::Hint {
    published::Hint {
        subject: hint.subject.clone(),
        what: hint.what.clone(),
        fix: hint.fix.clone(),
        warning: hint.warning.clone(),
    }
}
