//! The run's side of `allow`, and of what `status` says of the network.

use hardpan_egress::{Handle, NotAllowed};
use hardpan_envelope::{HostRule, Origin};

use super::messages::{DeniedHost, HostsAnswer, WaitingHost};
use crate::error::Error;

/// Where a rule that `allow` has made comes from.
pub(crate) const BY_ALLOW: Origin = Origin::Flag("hardpan allow");

/// Allows the hosts of `entry`, or takes them back. Returns how many connections that has closed.
pub(super) fn change(network: &Handle, entry: &str, is_allowed: bool) -> Result<usize, Error> {
    let rule = HostRule::parse(entry, BY_ALLOW)?;
    if !is_allowed {
        return Ok(network.revoke(rule)?);
    }
    network.allow(rule).map(|()| 0).map_err(|not_allowed| match not_allowed {
        NotAllowed::Denied(denial) => denial.into(),
        NotAllowed::Failed(error) if error.kind() == std::io::ErrorKind::AddrInUse => {
            Error::refused(
                format!("cannot allow {entry}: a server in the run has that port"),
                "stop that server, or have it listen on another port",
            )
        }
        NotAllowed::Failed(error) => Error::refused(
            format!("cannot allow {entry}: {error}"),
            format!("start the run again, with `--allow-host {entry}`"),
        ),
    })
}

pub(super) fn report(network: &Handle) -> HostsAnswer {
    let mut denied = Vec::new();
    for (contact, is_allowed_now) in network.denials() {
        let Err(denial) = contact.verdict else { continue };
        denied.push(DeniedHost {
            host: contact.host.to_string(),
            port: contact.port,
            request: contact.request,
            count: contact.count,
            rule: denial.rule,
            reason: denial.message,
            hint: denial.hint,
            is_allowed_now,
        });
    }
    let waiting = network.questions().into_iter().map(|question| WaitingHost {
        host: question.host.to_string(),
        port: question.port,
        time_left: question.time_left,
    });
    HostsAnswer { denied, waiting: waiting.collect() }
}
