//! One connection from the host to a published port. Each is served on a thread of its own.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::sync::Arc;

use hardpan_envelope::HostName;

use crate::contacts::Direction;
use crate::context::Context;
use crate::open::Connection;
use crate::{relay, tcp};

/// Serves a connection that a program on the host has made to the published `port`.
pub(crate) fn serve(context: &Context, outside: &Arc<TcpStream>, port: u16) {
    let localhost = HostName::Name("localhost".to_owned());
    let deny = |denial| {
        context.contacts.record_denied(Direction::In, &localhost, Some(port), denial);
        tcp::reset_on_close(outside);
    };
    let policy = context.open.policy();
    let origin = match policy.published(port) {
        Ok(origin) => origin,
        Err(denial) => return deny(denial),
    };

    let entry = context.contacts.record_allowed(Direction::In, &localhost, port, origin.clone());
    let Some(entry) = entry else { return };
    let inside = match connect_to_loopback_inside(context, port) {
        Ok(inside) => Arc::new(inside),
        Err(error) => {
            context.contacts.set_failure(entry, &error.to_string());
            return tcp::reset_on_close(outside);
        }
    };

    let connection = Connection {
        direction: Direction::In,
        host: localhost.clone(),
        port,
        addresses: Vec::new(),
        claimed: None,
        is_read: false,
        inside: inside.clone(),
        outside: outside.clone(),
    };
    let _listed = match context.open.add(connection) {
        Ok(listed) => listed,
        Err(denial) => return deny(denial),
    };

    let outcome = relay::run(&inside, outside, None, &context.shutdown, &context.budget);
    context.contacts.add_bytes(entry, outcome.sent, outcome.received);
}

/// Connects to a server in the run, which may listen on either loopback address. If it listens on
/// neither, the error is the one for IPv4.
fn connect_to_loopback_inside(context: &Context, port: u16) -> io::Result<TcpStream> {
    let connect = |address: IpAddr| -> io::Result<TcpStream> {
        let socket = context.listeners.namespace.socket(address.is_ipv6())?;
        rustix::net::connect(&socket, &SocketAddr::new(address, port))?;
        Ok(TcpStream::from(socket))
    };
    match connect(Ipv4Addr::LOCALHOST.into()) {
        Ok(stream) => Ok(stream),
        Err(ipv4_error) => connect(Ipv6Addr::LOCALHOST.into()).map_err(|_| ipv4_error),
    }
}
