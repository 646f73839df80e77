//! One connection, from its verdict to its end. Each is served on a thread of its own.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use hardpan_envelope::{Denial, HostName};

use crate::SocketFactory;
use crate::contacts::{ContactLog, Direction, EntryId, Recorder};
use crate::dial::Dialer;
use crate::inspect::Inspector;
use crate::open::{Connection, OpenConnections};
use crate::proxy::settings::ProxySettings;
use crate::relay::{self, BufferBudget};
use crate::shutdown::ShutdownSignal;
use crate::tcp;

/// What the event loop and all of a run's connections have in common.
pub(crate) struct Context {
    pub(crate) open: Arc<OpenConnections>,
    pub(crate) contacts: ContactLog,
    pub(crate) shutdown: ShutdownSignal,
    socket_factory: SocketFactory,
    dialer: Dialer,
    budget: BufferBudget,
}

impl Context {
    pub(crate) fn new(
        open: Arc<OpenConnections>,
        proxies: ProxySettings,
        socket_factory: SocketFactory,
        recorder: Recorder,
    ) -> io::Result<Self> {
        Ok(Self {
            open,
            contacts: ContactLog::new(recorder),
            shutdown: ShutdownSignal::new()?,
            socket_factory,
            dialer: Dialer::new(proxies),
            budget: BufferBudget::default(),
        })
    }

    /// Makes a TCP socket in the run's network namespace, of the family of `address`.
    pub(crate) fn socket_inside(&self, address: IpAddr) -> io::Result<OwnedFd> {
        (self.socket_factory)(address.is_ipv6())
    }

    /// Serves a connection that the run has made to `host` and `port`.
    pub(crate) fn serve_outbound(&self, inside: &Arc<TcpStream>, host: &HostName, port: u16) {
        let policy = self.open.policy();
        // The name is judged before it is resolved, since a DNS query could itself carry data out.
        let rule = match policy.verdict(host, port) {
            Ok(rule) => rule,
            Err(denial) => return self.deny(inside, host, port, denial),
        };
        let route = match self.dialer.route(&policy, host, port) {
            Ok(route) => route,
            Err(denial) => return self.deny(inside, host, port, denial),
        };

        // The contact is recorded before it is made.
        let entry = self.contacts.record_allowed(Direction::Out, host, port, rule.origin.clone());
        let Some(entry) = entry else { return tcp::reset_on_close(inside) };
        let outside = match self.dialer.dial(route, host, port) {
            Ok(outside) => Arc::new(outside),
            Err(error) => return self.fail(inside, entry, &error),
        };

        let connection = Connection {
            direction: Direction::Out,
            host: host.clone(),
            port,
            addresses: self.dialer.reached(&outside, host, port),
            claimed: None,
            inside: inside.clone(),
            outside: outside.clone(),
        };
        let listed = match self.open.add(connection) {
            Ok(listed) => listed,
            Err(denial) => return self.deny(inside, host, port, denial),
        };

        let accepts = |claimed: &HostName| {
            listed.note_claim(claimed);
            self.accepts_name(host, port, claimed)
        };
        let inspector = Inspector::new(&accepts);
        let outcome = relay::run(inside, &outside, Some(inspector), &self.shutdown, &self.budget);
        drop(listed);
        drop(outside);

        self.contacts.add_bytes(entry, outcome.sent, outcome.received);
        if let Some(violation) = outcome.violation {
            let denial = violation.denial(host, port);
            self.contacts.record_denied(Direction::Out, host, Some(port), denial);
        }
    }

    /// Serves a connection that a program on the host has made to the published `port`.
    pub(crate) fn serve_inbound(&self, outside: &Arc<TcpStream>, port: u16) {
        let localhost = HostName::Name("localhost".to_owned());
        let deny = |denial| {
            self.contacts.record_denied(Direction::In, &localhost, Some(port), denial);
            tcp::reset_on_close(outside);
        };
        let policy = self.open.policy();
        let origin = match policy.published(port) {
            Ok(origin) => origin,
            Err(denial) => return deny(denial),
        };

        let entry = self.contacts.record_allowed(Direction::In, &localhost, port, origin.clone());
        let Some(entry) = entry else { return };
        let inside = match self.connect_to_loopback_inside(port) {
            Ok(inside) => Arc::new(inside),
            Err(error) => return self.fail(outside, entry, &error),
        };

        let connection = Connection {
            direction: Direction::In,
            host: localhost.clone(),
            port,
            addresses: Vec::new(),
            claimed: None,
            inside: inside.clone(),
            outside: outside.clone(),
        };
        let _listed = match self.open.add(connection) {
            Ok(listed) => listed,
            Err(denial) => return deny(denial),
        };

        let outcome = relay::run(&inside, outside, None, &self.shutdown, &self.budget);
        self.contacts.add_bytes(entry, outcome.sent, outcome.received);
    }

    /// Whether a connection to `host` may name `claimed` in its SNI or `Host` header.
    fn accepts_name(&self, host: &HostName, port: u16, claimed: &HostName) -> bool {
        // Behind an address, or on this machine, there is no name to compare with.
        if matches!(host, HostName::Address(_)) || host.is_localhost() {
            return self.open.policy().start().denial(claimed, Some(port)).is_none();
        }
        claimed == host
    }

    /// Connects to a server in the run, which may listen on either loopback address. If it listens on
    /// neither, the error is the one for IPv4.
    fn connect_to_loopback_inside(&self, port: u16) -> io::Result<TcpStream> {
        let connect = |address: IpAddr| -> io::Result<TcpStream> {
            let socket = self.socket_inside(address)?;
            rustix::net::connect(&socket, &SocketAddr::new(address, port))?;
            Ok(TcpStream::from(socket))
        };
        match connect(Ipv4Addr::LOCALHOST.into()) {
            Ok(stream) => Ok(stream),
            Err(ipv4_error) => connect(Ipv6Addr::LOCALHOST.into()).map_err(|_| ipv4_error),
        }
    }

    /// Ends an outbound connection that the envelope does not allow.
    fn deny(&self, inside: &TcpStream, host: &HostName, port: u16, denial: Denial) {
        self.contacts.record_denied(Direction::Out, host, Some(port), denial);
        tcp::reset_on_close(inside);
    }

    /// Ends a connection that was allowed, and whose other side could not be reached.
    fn fail(&self, client: &TcpStream, entry: EntryId, error: &io::Error) {
        self.contacts.set_failure(entry, error);
        tcp::reset_on_close(client);
    }
}
