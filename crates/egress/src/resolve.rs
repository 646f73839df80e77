//! Resolving an allowed name outside the run, and telling this machine's own addresses.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, ToSocketAddrs, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::time::{Duration, Instant};

use hardpan_envelope::HostName;

/// How long a name's addresses are used before it is resolved again.
const CACHE_LIFETIME: Duration = Duration::from_secs(30);
/// How long a connection through a proxy waits for the local resolver. Behind one, that often never answers.
const PATIENCE_BEHIND_PROXY: Duration = Duration::from_millis(300);

/// Addresses that are reserved for documentation (RFC 5737 and RFC 3849), which no machine should have.
const UNASSIGNED_IPV4: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 255);
const UNASSIGNED_IPV6: Ipv6Addr = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0xffff);
const DISCARD_PORT: u16 = 9;

/// One of the addresses that a name resolves to.
#[derive(Clone, Copy)]
pub(crate) struct Resolved {
    pub(crate) address: IpAddr,
    /// Whether it is one of this machine's own addresses.
    pub(crate) is_own: bool,
}

struct CacheEntry {
    resolved_at: Instant,
    /// There are none while the resolver has not answered, and if it has failed.
    addresses: Vec<Resolved>,
}

/// Resolves names for all of a run's threads.
pub(crate) struct Resolver {
    /// The lookup itself, which tests replace.
    look_up: fn(&HostName) -> io::Result<Vec<Resolved>>,
    cache: Mutex<HashMap<HostName, CacheEntry>>,
}

impl Resolver {
    pub(crate) fn with(look_up: fn(&HostName) -> io::Result<Vec<Resolved>>) -> Arc<Self> {
        Arc::new(Self { look_up, cache: Mutex::default() })
    }

    pub(crate) fn resolve(&self, host: &HostName) -> io::Result<Vec<Resolved>> {
        if let Some(addresses) = self.cached(host).filter(|addresses| !addresses.is_empty()) {
            return Ok(addresses);
        }
        // The cache is unlocked meanwhile, so that one slow name does not hold up the others.
        let addresses = (self.look_up)(host)?;
        self.remember(host, addresses.clone());
        Ok(addresses)
    }

    /// The addresses that `host` is found to have within a moment. An answer that comes later is kept for
    /// the next connection.
    pub(crate) fn resolve_quickly(self: &Arc<Self>, host: &HostName) -> Vec<Resolved> {
        if let Some(addresses) = self.cached(host) {
            return addresses;
        }
        let (sender, receiver) = mpsc::channel();
        let resolver = self.clone();
        let name = host.clone();
        // A lookup cannot be interrupted, so it has a thread that can be left behind. With no thread, the
        // wait ends at once.
        let _ = std::thread::Builder::new().spawn(move || sender.send(resolver.resolve(&name)));
        if let Ok(Ok(addresses)) = receiver.recv_timeout(PATIENCE_BEHIND_PROXY) {
            return addresses;
        }

        let mut cache = self.cache();
        let nothing = CacheEntry { resolved_at: Instant::now(), addresses: Vec::new() };
        cache.retain(|_, entry| entry.resolved_at.elapsed() < CACHE_LIFETIME);
        cache.entry(host.clone()).or_insert(nothing).addresses.clone()
    }

    /// The addresses that `host` had when it was last resolved.
    pub(crate) fn last_known(&self, host: &HostName) -> Vec<Resolved> {
        self.cache().get(host).map(|entry| entry.addresses.clone()).unwrap_or_default()
    }

    /// Has the next connection to `host` start with the address that has worked.
    pub(crate) fn prefer(&self, host: &HostName, address: IpAddr) {
        if let Some(entry) = self.cache().get_mut(host) {
            entry.addresses.sort_by_key(|resolved| resolved.address != address);
        }
    }

    fn cached(&self, host: &HostName) -> Option<Vec<Resolved>> {
        let cache = self.cache();
        let entry = cache.get(host).filter(|entry| entry.resolved_at.elapsed() < CACHE_LIFETIME)?;
        Some(entry.addresses.clone())
    }

    fn remember(&self, host: &HostName, addresses: Vec<Resolved>) {
        self.cache().insert(host.clone(), CacheEntry { resolved_at: Instant::now(), addresses });
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<HostName, CacheEntry>> {
        self.cache.lock().expect("no holder panics")
    }
}

/// Resolves a name with the host's own resolver.
pub(crate) fn resolve_on_host(host: &HostName) -> io::Result<Vec<Resolved>> {
    let addresses: Vec<IpAddr> = match host {
        HostName::Address(address) => vec![*address],
        HostName::Name(_) if host.is_localhost() => {
            vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
        }
        HostName::Name(name) => {
            let found = (name.as_str(), 0).to_socket_addrs()?;
            // An IPv4 address that is written as IPv6 has to meet the rules for IPv4.
            found.map(|address| address.ip().to_canonical()).collect()
        }
    };
    let resolved = |address| Resolved { address, is_own: is_own_address(address) };
    Ok(addresses.into_iter().map(resolved).collect())
}

/// Whether `address` belongs to this machine. Finding that out sends no packet.
fn is_own_address(address: IpAddr) -> bool {
    // As a rule, the kernel lets a program bind only to the machine's own addresses.
    let can_bind = |address: IpAddr| UdpSocket::bind((address, 0)).is_ok();
    if !can_bind(address) {
        return false;
    }
    let unassigned = match address {
        IpAddr::V4(_) => UNASSIGNED_IPV4.into(),
        IpAddr::V6(_) => UNASSIGNED_IPV6.into(),
    };
    if !can_bind(unassigned) {
        return true;
    }

    // With `ip_nonlocal_bind`, any address at all can be bound. But the route to one of the machine's
    // own addresses has that same address as its source. With no route, it is not the machine's own.
    source_address_for(address).is_ok_and(|source| source == address)
}

/// The address that the kernel would send from, to reach `destination`. Connecting a UDP socket only
/// looks up the route.
fn source_address_for(destination: IpAddr) -> io::Result<IpAddr> {
    let any: IpAddr = match destination {
        IpAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect((destination, DISCARD_PORT))?;
    Ok(socket.local_addr()?.ip())
}
