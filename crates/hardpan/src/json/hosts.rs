//! The JSON of `allow`, and of what `status` says of the network.

use hardpan_protocol::network as published;
use hardpan_protocol::path;

use crate::hosts::{Allowed, DeniedHost, WaitingHost};

serialize_as!(Allowed => published::Allowed);

impl From<&Allowed> for published::Allowed {
    fn from(allowed: &Allowed) -> Self {
        Self {
            host: allowed.asked.host.clone(),
            allowed: !allowed.asked.revoke,
            stage: allowed.stage.clone(),
            closed: allowed.closed,
            saved: allowed.saved.as_deref().map(path::text),
            needs_trust: allowed.needs_trust,
        }
    }
}

pub(super) fn denied(denied: DeniedHost) -> published::DeniedSoFar {
    let DeniedHost { host, port, request, count, rule, reason, hint, is_allowed_now } = denied;
    let refused = published::RefusedHost { host, port, request, count, rule, reason, next: hint };
    published::DeniedSoFar { refused, allowed_since: is_allowed_now }
}

pub(super) fn waiting(waiting: WaitingHost) -> published::WaitingHost {
    published::WaitingHost {
        host: waiting.host,
        port: waiting.port,
        seconds_left: waiting.time_left.as_secs(),
    }
}
