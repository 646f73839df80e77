//! The one thread that answers a run's lookups and accepts its connections.

use std::collections::BTreeMap;
use std::io;
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hardpan_envelope::{Denial, HostName};
use rustix::event::epoll;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::asking::ASKED_PORTS;
use crate::contacts::Direction;
use crate::context::Context;
use crate::dns::{self, QueryKind};
use crate::listeners::Arrival;
use crate::names::Names;
use crate::{connection, inbound, limits};

/// Enough descriptors for two to each connection, a few more to those that are read, and the listeners.
const DESCRIPTORS_NEEDED: u64 = 24 * 1024;
/// Only what a thread touches of this takes memory. TLS and hyper need the most.
const CONNECTION_STACK_SIZE: usize = 1024 * 1024;
/// The names that are only asked about cannot fill the table, and so shut out those that are allowed.
const MOST_NAMES_FOR_ASKING: usize = limits::NAMES.max / 2;
/// Where this machine's name leads if the envelope does not allow it. Only the run itself listens there.
const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 1, 1);

/// The epoll tokens of the resolver and the shutdown signal. A listener's token is its index.
const RESOLVER_TOKEN: u64 = u64::MAX;
const SHUTDOWN_TOKEN: u64 = u64::MAX - 1;

/// Waits on the resolver and on every listener, and starts a thread for each connection.
pub(crate) struct EventLoop {
    context: Arc<Context>,
    resolver: UdpSocket,
    connections: Vec<JoinHandle<()>>,
    /// The names that have an address only so that the user can be asked, and whether a connection has come for each.
    unlisted: BTreeMap<HostName, bool>,
}

impl EventLoop {
    /// `resolver` is in the run's network namespace.
    pub(crate) fn new(context: Arc<Context>, resolver: UdpSocket) -> io::Result<Self> {
        raise_descriptor_limit()?;
        resolver.set_nonblocking(true)?;
        context.listeners.watch(&resolver, RESOLVER_TOKEN)?;
        context.listeners.watch(&context.shutdown, SHUTDOWN_TOKEN)?;
        Ok(Self { context, resolver, connections: Vec::new(), unlisted: BTreeMap::new() })
    }

    /// Serves the run until it has ended, and its connections have finished or are out of time.
    /// Returns the names that were given addresses.
    pub(crate) fn run(mut self) -> Names {
        self.dispatch_until_shutdown();
        let names = self.context.listeners.close();
        self.record_unasked();
        self.wait_for_connections();
        names
    }

    fn dispatch_until_shutdown(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 64];
        loop {
            // This is read before the wait. The last wait then begins after the run's end, and sees
            // any connection that the run made just before that.
            let has_run_ended = self.context.shutdown.has_begun();
            let events: &[epoll::Event] =
                match epoll::wait(&self.context.listeners.epoll, &mut buffer, None) {
                    Ok((events, _)) => events,
                    // With a valid descriptor and buffer, the only error is EINTR.
                    Err(_) => &[],
                };

            // Once the run has ended, the shutdown signal is always one of the events.
            let is_drained = events.len() <= 1;
            if has_run_ended && (is_drained || self.context.shutdown.is_past_deadline()) {
                return;
            }

            for event in events {
                match event.data.u64() {
                    SHUTDOWN_TOKEN => {}
                    RESOLVER_TOKEN => self.answer_query(),
                    token => self.accept(token),
                }
            }
        }
    }

    fn wait_for_connections(&mut self) {
        // A thread that is still resolving or dialling cannot be interrupted, so it is left behind.
        // It will find the deadline past, and relay nothing.
        while !self.connections.iter().all(JoinHandle::is_finished)
            && !self.context.shutdown.is_long_past_deadline()
        {
            thread::sleep(Duration::from_micros(200));
        }
        for connection in self.connections.drain(..) {
            if connection.is_finished() {
                // An error is a panic, which has been printed and has closed the thread's sockets.
                let _ = connection.join();
            }
        }
    }

    /// Lists the names that the run looked up, and may then have tried on a port with no listener.
    fn record_unasked(&mut self) {
        let policy = self.context.open.policy();
        for (name, _) in self.unlisted.iter().filter(|(_, has_connected)| !**has_connected) {
            if let Err(denial) = policy.ports(name) {
                self.context.contacts.record_denied(Direction::Out, name, None, denial);
            }
        }
    }

    /// Answers one DNS query. As ever with UDP, a client asks again if a query or reply is lost, so
    /// errors of the socket are dropped.
    fn answer_query(&mut self) {
        let mut query = [0; dns::MAX_QUERY_SIZE];
        let Ok((length, client)) = self.resolver.recv_from(&mut query) else { return };
        let reply = dns::answer(&query[..length], |name, kind| self.lookup(name, kind));
        if let Some(reply) = reply {
            let _ = self.resolver.send_to(&reply, client);
        }
    }

    /// The address at which the run reaches `name`, or `None` if the name is denied.
    fn lookup(&mut self, name: &HostName, kind: QueryKind) -> Option<Ipv4Addr> {
        if name.is_localhost() {
            return Some(Ipv4Addr::LOCALHOST);
        }

        match self.assign_address(name) {
            Ok(address) => Some(address),
            // Many programs look up their own machine to listen there, and mean to contact no host.
            Err(_) if is_own_host_name(name) => Some(OWN_ADDRESS),
            Err(denial) => {
                if kind == QueryKind::Address {
                    self.context.contacts.record_denied(Direction::Out, name, None, denial);
                }
                None
            }
        }
    }

    /// Gives `name` an address if the policy allows it or the user is to be asked, and listens there.
    fn assign_address(&mut self, name: &HostName) -> Result<Ipv4Addr, Denial> {
        // A name that has an address is judged again, since the policy may have changed.
        let Context { open, listeners, questions, .. } = &*self.context;
        let policy = open.policy();
        let would_ask = |&port: &u16| {
            let questions = questions.as_ref().filter(|_| !is_own_host_name(name));
            questions.is_some_and(|questions| questions.would_ask(&policy, name, port))
        };
        let asked: Vec<_> = ASKED_PORTS.into_iter().filter(would_ask).collect();

        match policy.ports(name) {
            Ok(allowed) => {
                let address =
                    listeners.open_name(name, &[allowed, asked].concat(), limits::NAMES.max);
                address.ok_or_else(|| limits::NAMES.denial())
            }
            Err(denial) if asked.is_empty() => Err(denial),
            Err(denial) => {
                let address =
                    listeners.open_name(name, &asked, MOST_NAMES_FOR_ASKING).ok_or(denial)?;
                self.unlisted.entry(name.clone()).or_insert(false);
                Ok(address)
            }
        }
    }

    /// Accepts one connection from the listener with this token, and starts its thread.
    fn accept(&mut self, token: u64) {
        let Ok(Arrival { stream, direction, host, port }) = self.context.listeners.accept(token)
        else {
            // Out of descriptors (EMFILE), the listener stays ready, and the loop would spin.
            thread::sleep(Duration::from_millis(1));
            return;
        };
        if let Some(has_connected) = self.unlisted.get_mut(&host) {
            *has_connected = true;
        }

        self.connections.retain(|connection| !connection.is_finished());
        if self.connections.len() >= limits::CONNECTIONS.max {
            let denial = limits::CONNECTIONS.denial();
            self.context.contacts.record_denied(direction, &host, Some(port), denial);
            return;
        }

        let context = Arc::clone(&self.context);
        let stream = Arc::new(stream);
        let serve = move || match direction {
            Direction::Out => connection::serve(&context, &stream, &host, port),
            Direction::In => inbound::serve(&context, &stream, port),
        };
        let spawned = thread::Builder::new().stack_size(CONNECTION_STACK_SIZE).spawn(serve);
        // If no thread can be started, the stream is dropped, and the client sees it close.
        if let Ok(connection) = spawned {
            self.connections.push(connection);
        }
    }
}

/// Raises the soft limit on open descriptors to what is needed, as far as the hard limit allows.
fn raise_descriptor_limit() -> io::Result<()> {
    // In an `Rlimit`, `None` means unlimited.
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(DESCRIPTORS_NEEDED);
    limit.current = limit.current.map(|current| current.max(wanted));
    Ok(setrlimit(Resource::Nofile, limit)?)
}

fn is_own_host_name(name: &HostName) -> bool {
    let uname = rustix::system::uname();
    let own_name = HostName::parse(&uname.nodename().to_string_lossy());
    own_name.as_ref() == Some(name)
}
