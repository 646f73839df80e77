//! One connection of the run's, from its verdict to its end. Each is served on a thread of its own.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use hardpan_envelope::{Denial, HostName};

use crate::contacts::Direction;
use crate::context::Context;
use crate::dial::Route;
use crate::inspect::Inspector;
use crate::opening::Opening;
use crate::outbound::{Denied, Outbound, Outside};
use crate::{relay, requests, tcp};

/// How long a client gets to show which proxy it needs. In some protocols, the server speaks first.
const TIME_TO_SPEAK: Duration = Duration::from_millis(200);

/// Serves a connection that the run has made to `host` and `port`.
pub(crate) fn serve(context: &Arc<Context>, inside: &Arc<TcpStream>, host: &HostName, port: u16) {
    let (outbound, route) = match admit(context, inside, host, port) {
        Ok(Some(admitted)) => admitted,
        Ok(None) => return tcp::reset_on_close(inside),
        Err(denial) => {
            context.contacts.record_denied(Direction::Out, host, Some(port), denial);
            return tcp::reset_on_close(inside);
        }
    };
    if let Err(error) = relay(&outbound, route) {
        // A denial has its own record.
        if let Err(error) = error.downcast::<Denied>() {
            outbound.record_failure(&error.to_string());
        }
        tcp::reset_on_close(inside);
    }
}

/// Judges the connection, and records it. Returns `None` if it cannot be recorded, and so is not made.
fn admit(
    context: &Arc<Context>,
    inside: &Arc<TcpStream>,
    host: &HostName,
    port: u16,
) -> Result<Option<(Arc<Outbound>, Route)>, Denial> {
    if let Some(questions) = &context.questions {
        questions.wait_for_answer(host, port, &context.open, &context.shutdown)?;
    }
    let policy = context.open.policy();
    // The name is judged before it is resolved, since a DNS query could itself carry data out.
    let rule = policy.verdict(host, port)?;

    let is_read = policy.reads_requests(host, port);
    let opening = opening_of(context, inside, host, port, is_read);
    let route = context.dialer.route(&policy, host, port, opening)?;

    // The contact is recorded before it is made.
    let entry = context.contacts.record_allowed(Direction::Out, host, port, rule.origin.clone());
    let Some(entry) = entry else { return Ok(None) };
    let context = context.clone();
    let outbound = Outbound {
        context,
        inside: inside.clone(),
        host: host.clone(),
        port,
        opening,
        is_read,
        entry,
    };
    Ok(Some((Arc::new(outbound), route)))
}

/// The client's protocol, as far as anything depends on that.
fn opening_of(
    context: &Context,
    inside: &TcpStream,
    host: &HostName,
    port: u16,
    is_read: bool,
) -> Opening {
    let usual = match port {
        80 => Opening::Http1,
        443 => Opening::Tls,
        _ => Opening::Other,
    };
    if is_read {
        return Opening::wait_for(inside, None, &context.shutdown).unwrap_or(Opening::Other);
    }
    if !context.dialer.has_proxy_for(host, port) {
        return usual;
    }
    Opening::wait_for(inside, Some(TIME_TO_SPEAK), &context.shutdown).unwrap_or(usual)
}

fn relay(outbound: &Arc<Outbound>, route: Route) -> io::Result<()> {
    let outside = outbound.connect_by(route)?;
    if outbound.is_read || outside.forwarder.is_some() {
        return requests::serve::serve(outbound, outside);
    }
    relay_bytes(outbound, &outside);
    Ok(())
}

fn relay_bytes(outbound: &Outbound, outside: &Outside) {
    let Outbound { context, inside, host, port, .. } = outbound;
    let accepts = |claimed: &HostName| {
        outside.listed.note_claim(claimed);
        accepts_name(outbound, claimed)
    };
    let inspector = Some(Inspector::new(&accepts));
    let outcome =
        relay::run(inside, &outside.stream, inspector, &context.shutdown, &context.budget);

    outbound.record_traffic(outcome.sent, outcome.received);
    if let Some(violation) = outcome.violation {
        outbound.record_denial(violation.denial(host, *port));
    }
}

/// Whether a connection whose requests are not read may name `claimed` in its SNI or `Host` header.
fn accepts_name(outbound: &Outbound, claimed: &HostName) -> bool {
    let Outbound { context, host, port, .. } = outbound;
    // Behind an address, or on this machine, there is no name to compare with.
    if matches!(host, HostName::Address(_)) || host.is_localhost() {
        // A host that has rules must not be reached around them, by its address.
        let policy = context.open.policy();
        return policy.start().denial(claimed, Some(*port)).is_none()
            && !policy.has_bounds(claimed, *port);
    }
    claimed == host
}
