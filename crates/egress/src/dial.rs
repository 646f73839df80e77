//! Connecting to an allowed host from outside the run.
//!
//! A name is resolved once, its addresses are checked, and those same addresses are dialled. So a DNS
//! answer that changes between the check and the connection (DNS rebinding) gains nothing.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hardpan_envelope::{Denial, HostName};

use crate::policy::Policy;
use crate::proxy::Proxy;
use crate::proxy::settings::ProxySettings;
use crate::tcp;

/// How long a name's addresses are used before it is resolved again.
const CACHE_LIFETIME: Duration = Duration::from_secs(30);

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
    addresses: Vec<Resolved>,
}

/// How a host that is allowed can be reached.
pub(crate) enum Route<'a> {
    /// At one of these addresses, each of which has been checked.
    Direct(Vec<IpAddr>),
    /// Through the user's proxy.
    Proxy(&'a Proxy),
    /// Not at all, since its name could not be resolved. That is a failure, and not a denial.
    Unresolved(io::Error),
}

/// Resolves names and makes connections for all of a run's threads.
pub(crate) struct Dialer {
    proxies: ProxySettings,
    /// The resolver, which tests replace.
    resolve: fn(&HostName) -> io::Result<Vec<Resolved>>,
    cache: Mutex<HashMap<HostName, CacheEntry>>,
}

impl Dialer {
    pub(crate) fn new(proxies: ProxySettings) -> Self {
        Self { proxies, resolve: resolve_on_host, cache: Mutex::default() }
    }

    /// Resolves a host whose name is allowed, and checks the addresses that it leads to.
    pub(crate) fn route(
        &self,
        policy: &Policy,
        host: &HostName,
        port: u16,
    ) -> Result<Route<'_>, Denial> {
        let proxy = self.proxies.for_host(host, port);
        let addresses = match (self.resolve_cached(host), proxy) {
            (Ok(addresses), _) => addresses,
            // Behind a proxy, it is often only the proxy that can resolve outside names.
            (Err(_), Some(proxy)) => return Ok(Route::Proxy(proxy)),
            (Err(error), None) => return Ok(Route::Unresolved(error)),
        };

        let mut allowed = Vec::new();
        let mut first_denial = None;
        for Resolved { address, is_own } in addresses {
            match policy.admits(host, port, address, is_own) {
                Ok(()) => allowed.push(address),
                Err(denial) => first_denial = first_denial.or(Some(denial)),
            }
        }

        match (proxy, first_denial) {
            (Some(proxy), None) => Ok(Route::Proxy(proxy)),
            // A proxy resolves the name again, so it could pick the address that is denied.
            (Some(_), Some(denial)) => Err(denial),
            (None, Some(denial)) if allowed.is_empty() => Err(denial),
            (None, _) => Ok(Route::Direct(allowed)),
        }
    }

    /// Connects to `host` and `port` by a route from [`Dialer::route`].
    pub(crate) fn dial(&self, route: Route, host: &HostName, port: u16) -> io::Result<TcpStream> {
        let addresses = match route {
            Route::Direct(addresses) => addresses,
            Route::Proxy(proxy) => return proxy.tunnel(host, port),
            Route::Unresolved(error) => return Err(error),
        };
        let targets: Vec<_> =
            addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect();
        let stream = tcp::connect(&targets)?;

        // The next connection starts with the address that worked. A peer that has hung up already
        // has no address (ENOTCONN), which the relay will find out for itself.
        if let Ok(peer) = stream.peer_addr()
            && let Some(entry) = self.cache().get_mut(host)
        {
            entry.addresses.sort_by_key(|resolved| resolved.address != peer.ip());
        }
        Ok(stream)
    }

    /// The addresses of `host` that a `stream` from [`Dialer::dial`] may have reached.
    pub(crate) fn reached(&self, stream: &TcpStream, host: &HostName, port: u16) -> Vec<Resolved> {
        let known = self.cache().get(host).map(|entry| entry.addresses.clone()).unwrap_or_default();
        // A proxy may have picked any of them. A peer that has hung up has no address (ENOTCONN).
        let (None, Ok(peer)) = (self.proxies.for_host(host, port), stream.peer_addr()) else {
            return known;
        };
        let address = peer.ip();
        match known.into_iter().find(|resolved| resolved.address == address) {
            Some(resolved) => vec![resolved],
            // Another connection has resolved the name again meanwhile.
            None => vec![Resolved { address, is_own: is_own_address(address) }],
        }
    }

    fn resolve_cached(&self, host: &HostName) -> io::Result<Vec<Resolved>> {
        if let Some(entry) = self.cache().get(host)
            && entry.resolved_at.elapsed() < CACHE_LIFETIME
        {
            return Ok(entry.addresses.clone());
        }

        // The cache is unlocked meanwhile, so that one slow name does not hold up the others.
        let addresses = (self.resolve)(host)?;
        let entry = CacheEntry { resolved_at: Instant::now(), addresses: addresses.clone() };
        self.cache().insert(host.clone(), entry);
        Ok(addresses)
    }

    fn cache(&self) -> MutexGuard<'_, HashMap<HostName, CacheEntry>> {
        self.cache.lock().expect("no holder panics")
    }
}

/// Resolves a name with the host's own resolver.
fn resolve_on_host(host: &HostName) -> io::Result<Vec<Resolved>> {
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

#[cfg(test)]
mod tests {
    use hardpan_envelope::Network;

    use super::*;

    /// Reads the addresses out of the name: `10-0-0-1.example.org` has 10.0.0.1, and a label `own`
    /// makes them this machine's. Nothing is looked up or dialled.
    fn fake_resolver(host: &HostName) -> io::Result<Vec<Resolved>> {
        let name = host.to_string();
        let is_own = name.contains("own");
        let mut addresses = Vec::new();
        for label in name.split('.') {
            let as_ipv4 = label.replace('-', ".").parse::<IpAddr>();
            let as_ipv6 = label.replace('-', ":").parse::<IpAddr>();
            if let Ok(address) = as_ipv4.or(as_ipv6) {
                addresses.push(Resolved { address: address.to_canonical(), is_own });
            }
        }
        Ok(addresses)
    }

    /// The addresses that would be dialled for `name`, or the rule that denies it.
    fn verdict_on(network: &Network, name: &str) -> String {
        let dialer = Dialer { resolve: fake_resolver, ..Dialer::new(ProxySettings::default()) };
        let host = HostName::parse(name).unwrap();
        match dialer.route(&Policy::new(network.clone()), &host, 443) {
            Ok(Route::Direct(addresses)) => {
                let addresses: Vec<_> = addresses.iter().map(IpAddr::to_string).collect();
                addresses.join(" ")
            }
            Ok(Route::Proxy(_) | Route::Unresolved(_)) => panic!("{name} has no direct route"),
            Err(denial) => denial.rule,
        }
    }

    #[test]
    fn each_class_of_address_gets_its_verdict() {
        for (addresses, is_exact, also_allowed, expected) in [
            ("203-0-113-7", false, "", "203.0.113.7"),
            ("2001-db8--7", false, "", "2001:db8::7"),
            ("127-0-0-1", true, "", "network.addresses"),
            ("127-0-0-1", false, "127.0.0.1", "127.0.0.1"),
            ("127-0-0-1", true, "localhost", "127.0.0.1"),
            ("127-0-0-1", true, "127.0.0.1:8080", "network.addresses"),
            ("127-0-0-1", true, "*", "network.addresses"),
            ("0-0-0-0", true, "", "network.addresses"),
            ("169-254-1-1", true, "", "network.addresses"),
            ("0--1", true, "", "network.addresses"),
            ("fe80--1", true, "", "network.addresses"),
            ("0--ffff-7f00-1", true, "", "network.addresses"),
            ("64-ff9b--a9fe-101", true, "", "network.addresses"),
            ("2002-7f00-1--1", true, "", "network.addresses"),
            ("203-0-113-7.own", true, "*", "network.addresses"),
            ("203-0-113-7.own", true, "203.0.113.7", "203.0.113.7"),
            ("10-0-0-1", true, "", "10.0.0.1"),
            ("10-0-0-1", false, "", "network.addresses"),
            ("100-64-0-1", false, "", "network.addresses"),
            ("fd12--1", false, "", "network.addresses"),
            ("192-168-0-1", false, "192.168.0.1", "192.168.0.1"),
            ("10-0-0-1.203-0-113-7", false, "", "203.0.113.7"),
            ("203-0-113-9", true, "203.0.113.9", "network.deny"),
        ] {
            let name = format!("{addresses}.example.org");
            let mut allow = vec![if is_exact { name.as_str() } else { "*.example.org" }];
            if !also_allowed.is_empty() {
                allow.push(also_allowed);
            }
            let network = Network::of(allow, ["203.0.113.9"]).unwrap();
            assert_eq!(verdict_on(&network, &name), expected, "{name} with {also_allowed}");
        }
    }
}
