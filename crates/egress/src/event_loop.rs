//! The one thread that answers a run's lookups and accepts its connections.

use std::collections::HashMap;
use std::io;
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hardpan_envelope::{Denial, HostName};
use rustix::event::epoll;
use rustix::process::{Resource, getrlimit, setrlimit};

use crate::connection::Context;
use crate::contacts::Direction;
use crate::dns::{self, QueryKind};
use crate::limits;
use crate::names::{NameTable, Names};

/// Enough descriptors for two to each connection, and for the listeners.
const DESCRIPTORS_NEEDED: u64 = 16 * 1024;
const CONNECTION_STACK_SIZE: usize = 256 * 1024;
/// Where this machine's name leads if the envelope does not allow it. Only the run itself listens there.
const OWN_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 0, 1, 1);

/// The epoll tokens of the resolver and the shutdown signal. A listener's token is its index.
const RESOLVER_TOKEN: u64 = u64::MAX;
const SHUTDOWN_TOKEN: u64 = u64::MAX - 1;

struct Listener {
    socket: TcpListener,
    direction: Direction,
}

/// Waits on the resolver and on every listener, and starts a thread for each connection.
pub(crate) struct EventLoop {
    context: Arc<Context>,
    epoll: OwnedFd,
    resolver: UdpSocket,
    listeners: Vec<Listener>,
    /// The hosts that the run reaches with no lookup, by the address that it connects to.
    fixed_hosts: HashMap<SocketAddr, HostName>,
    names: NameTable,
    connections: Vec<JoinHandle<()>>,
}

impl EventLoop {
    /// `resolver` and `inside` are in the run's network namespace, and `published` in the host's.
    pub(crate) fn new(
        context: Arc<Context>,
        resolver: UdpSocket,
        inside: Vec<TcpListener>,
        published: Vec<TcpListener>,
    ) -> io::Result<Self> {
        raise_descriptor_limit()?;
        resolver.set_nonblocking(true)?;

        let mut event_loop = Self {
            epoll: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            fixed_hosts: context.open.policy().start().fixed_addresses().into_iter().collect(),
            context,
            resolver,
            listeners: Vec::new(),
            names: NameTable::default(),
            connections: Vec::new(),
        };
        event_loop.watch(&event_loop.resolver, RESOLVER_TOKEN)?;
        event_loop.watch(&event_loop.context.shutdown, SHUTDOWN_TOKEN)?;
        for socket in inside {
            event_loop.add_listener(socket, Direction::Out)?;
        }
        for socket in published {
            event_loop.add_listener(socket, Direction::In)?;
        }
        Ok(event_loop)
    }

    /// Serves the run until it has ended, and its connections have finished or are out of time.
    /// Returns the names that were given addresses.
    pub(crate) fn run(mut self) -> Names {
        self.dispatch_until_shutdown();
        self.listeners.clear();
        self.wait_for_connections();
        self.names.into_names()
    }

    fn dispatch_until_shutdown(&mut self) {
        let mut buffer = [MaybeUninit::uninit(); 64];
        loop {
            // This is read before the wait. The last wait then begins after the run's end, and sees
            // any connection that the run made just before that.
            let has_run_ended = self.context.shutdown.has_begun();
            let events: &[epoll::Event] = match epoll::wait(&self.epoll, &mut buffer, None) {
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
                    index => self.accept(index as usize),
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

    fn watch(&self, source: impl AsFd, token: u64) -> io::Result<()> {
        let token = epoll::EventData::new_u64(token);
        Ok(epoll::add(&self.epoll, source, token, epoll::EventFlags::IN)?)
    }

    fn add_listener(&mut self, socket: TcpListener, direction: Direction) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        self.watch(&socket, self.listeners.len() as u64)?;
        self.listeners.push(Listener { socket, direction });
        Ok(())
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

    /// Gives `name` an address if the envelope allows it, and listens there on its allowed ports.
    fn assign_address(&mut self, name: &HostName) -> Result<Ipv4Addr, Denial> {
        // A name that has an address is judged again, since the policy may have tightened.
        let policy = self.context.open.policy();
        policy.admits_lookup(name)?;
        if let Some(address) = self.names.address_of(name) {
            return Ok(address);
        }

        let ports = policy.start().ports(name)?;
        if self.names.len() >= limits::NAMES.max {
            return Err(limits::NAMES.denial());
        }

        let address = self.names.insert(name.clone());
        for port in ports {
            // This fails with EADDRINUSE where a listener on every address has the port already, be
            // it hardpan's or the run's. After any other error the run's connection is refused.
            let _ = self.listen_inside(SocketAddr::new(address.into(), port));
        }
        Ok(address)
    }

    fn listen_inside(&mut self, address: SocketAddr) -> io::Result<()> {
        let socket = self.context.socket_inside(address.ip())?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, limits::CONNECTIONS.max as i32)?;
        self.add_listener(socket.into(), Direction::Out)
    }

    /// Accepts one connection from the listener with this index, and starts its thread.
    fn accept(&mut self, index: usize) {
        let listener = &self.listeners[index];
        let direction = listener.direction;
        let Ok((stream, destination)) = accept_with_destination(&listener.socket) else {
            // Out of descriptors (EMFILE), the listener stays ready, and the loop would spin.
            thread::sleep(Duration::from_millis(1));
            return;
        };
        let host = self.host_at(destination);
        let port = destination.port();

        self.connections.retain(|connection| !connection.is_finished());
        if self.connections.len() >= limits::CONNECTIONS.max {
            let denial = limits::CONNECTIONS.denial();
            self.context.contacts.record_denied(direction, &host, Some(port), denial);
            return;
        }

        let context = Arc::clone(&self.context);
        let stream = Arc::new(stream);
        let serve = move || match direction {
            Direction::Out => context.serve_outbound(&stream, &host, port),
            Direction::In => context.serve_inbound(&stream, port),
        };
        let spawned = thread::Builder::new().stack_size(CONNECTION_STACK_SIZE).spawn(serve);
        // If no thread can be started, the stream is dropped, and the client sees it close.
        if let Ok(connection) = spawned {
            self.connections.push(connection);
        }
    }

    /// The host that a connection to `destination` is meant for.
    fn host_at(&self, destination: SocketAddr) -> HostName {
        if let Some(host) = self.fixed_hosts.get(&destination) {
            return host.clone();
        }
        match self.names.name_at(destination.ip()) {
            Some(name) => name.clone(),
            None => HostName::Address(destination.ip()),
        }
    }
}

/// Accepts a connection, and returns it with the address that the client connected to.
fn accept_with_destination(listener: &TcpListener) -> io::Result<(TcpStream, SocketAddr)> {
    let (stream, _client) = listener.accept()?;
    let destination = stream.local_addr()?;
    Ok((stream, destination))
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
