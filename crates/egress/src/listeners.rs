//! The sockets at which a run's connections arrive, and the host that each of them stands for.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, MutexGuard};

use hardpan_envelope::{HostName, HostRule, Network};
use rustix::event::epoll;
use rustix::net::sockopt::set_socket_reuseaddr;

use crate::contacts::Direction;
use crate::limits;
use crate::names::{NameTable, Names};

/// A run that may reach any host needs this on its loopback. glibc resolves no name for IPv4 alone unless
/// there is some address other than 127.0.0.1.
pub const SECOND_ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 2));

/// A run's network namespace, which hardpan works in from outside.
pub trait Namespace: Send + Sync {
    /// Makes a TCP socket there, for IPv6 or else for IPv4.
    fn socket(&self, is_ipv6: bool) -> io::Result<OwnedFd>;
    /// Gives its loopback one more address.
    fn add_address(&self, address: IpAddr) -> io::Result<()>;
}

/// A connection that has just been accepted.
pub(crate) struct Arrival {
    pub(crate) stream: TcpStream,
    pub(crate) direction: Direction,
    pub(crate) host: HostName,
    pub(crate) port: u16,
}

/// All of a run's listeners. The event loop waits on them, and any thread can add one.
pub(crate) struct Listeners {
    pub(crate) namespace: Box<dyn Namespace>,
    /// A listener's token here is its index.
    pub(crate) epoll: OwnedFd,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sockets: Vec<(TcpListener, Direction)>,
    /// The addresses in the run that have a listener of hardpan's.
    bound: HashSet<SocketAddr>,
    /// The hosts that the run reaches with no lookup, by the address that it connects to.
    fixed_hosts: HashMap<SocketAddr, HostName>,
    names: NameTable,
}

impl Listeners {
    /// `inside` are in the run's network namespace, as `network` needs them, and `published` in the host's.
    pub(crate) fn new(
        namespace: Box<dyn Namespace>,
        network: &Network,
        inside: Vec<TcpListener>,
        published: Vec<TcpListener>,
    ) -> io::Result<Self> {
        let state = State {
            fixed_hosts: network.fixed_addresses().into_iter().collect(),
            ..State::default()
        };
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        let listeners = Self { namespace, epoll, state: Mutex::new(state) };
        for (sockets, direction) in [(inside, Direction::Out), (published, Direction::In)] {
            for socket in sockets {
                listeners.add(&mut listeners.lock(), socket, direction)?;
            }
        }
        Ok(listeners)
    }

    pub(crate) fn watch(&self, source: impl AsFd, token: u64) -> io::Result<()> {
        let token = epoll::EventData::new_u64(token);
        Ok(epoll::add(&self.epoll, source, token, epoll::EventFlags::IN)?)
    }

    /// Gives `name` an address, unless the table has `most_names` others, and listens there on `ports`.
    pub(crate) fn open_name(
        &self,
        name: &HostName,
        ports: &[u16],
        most_names: usize,
    ) -> Option<Ipv4Addr> {
        let mut state = self.lock();
        let address = match state.names.address_of(name) {
            Some(address) => address,
            None if state.names.len() < most_names => state.names.insert(name.clone()),
            None => return None,
        };
        for &port in ports {
            // This fails with EADDRINUSE where a server of the run's listens on every address. After any
            // other error the run's connection is refused.
            let _ = self.listen_inside(&mut state, SocketAddr::new(address.into(), port));
        }
        Some(address)
    }

    /// Listens wherever the run could connect to a host of `rule` with no further lookup.
    pub(crate) fn open_for(&self, rule: &HostRule) -> io::Result<()> {
        let mut state = self.lock();
        self.namespace.add_address(SECOND_ADDRESS)?;
        let network = Network { allow: vec![rule.clone()], ..Network::default() };
        for (address, host) in network.fixed_addresses() {
            if !address.ip().is_loopback() {
                self.namespace.add_address(address.ip())?;
            }
            match self.listen_inside(&mut state, address) {
                Ok(()) => drop(state.fixed_hosts.entry(address).or_insert(host)),
                // The kernel may have no IPv6.
                Err(_) if address.is_ipv6() && address.ip().is_loopback() => {}
                Err(error) => return Err(error),
            }
        }
        for (address, name) in state.names.to_vec() {
            for &port in rule.ports().iter().filter(|_| rule.covers(&name)) {
                self.listen_inside(&mut state, SocketAddr::new(address, port))?;
            }
        }
        Ok(())
    }

    /// Accepts one connection from the listener with this token.
    pub(crate) fn accept(&self, token: u64) -> io::Result<Arrival> {
        let state = self.lock();
        let (socket, direction) = &state.sockets[token as usize];
        let (stream, _client) = socket.accept()?;
        let destination = stream.local_addr()?;

        let known =
            state.fixed_hosts.get(&destination).or_else(|| state.names.name_at(destination.ip()));
        let host = known.cloned().unwrap_or(HostName::Address(destination.ip()));
        Ok(Arrival { stream, direction: *direction, host, port: destination.port() })
    }

    /// Closes every listener, and returns the names that were given addresses.
    pub(crate) fn close(&self) -> Names {
        let mut state = self.lock();
        state.sockets.clear();
        state.names.to_vec()
    }

    fn listen_inside(&self, state: &mut State, address: SocketAddr) -> io::Result<()> {
        let on_every_address = SocketAddr::from(([0, 0, 0, 0], address.port()));
        let is_covered = address.is_ipv4() && state.bound.contains(&on_every_address);
        if is_covered || state.bound.contains(&address) {
            return Ok(());
        }
        let socket = self.namespace.socket(address.is_ipv6())?;
        // A server of the run's may have had the port, and left connections in TIME_WAIT.
        set_socket_reuseaddr(&socket, true)?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, limits::CONNECTIONS.max as i32)?;
        self.add(state, socket.into(), Direction::Out)
    }

    fn add(&self, state: &mut State, socket: TcpListener, direction: Direction) -> io::Result<()> {
        socket.set_nonblocking(true)?;
        if direction == Direction::Out {
            state.bound.insert(socket.local_addr()?);
        }
        self.watch(&socket, state.sockets.len() as u64)?;
        state.sockets.push((socket, direction));
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
