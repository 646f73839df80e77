//! Connecting to an allowed host from outside the run.
//!
//! A name is resolved once, its addresses are checked, and those same addresses are dialled. So a DNS
//! answer that changes between the check and the connection (DNS rebinding) gains nothing.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use hardpan_envelope::{Denial, HostName};

use crate::opening::Opening;
use crate::policy::Policy;
use crate::proxy::Proxy;
use crate::proxy::settings::{BadProxy, ProxySettings};
use crate::resolve::{Resolved, Resolver, resolve_on_host};
use crate::tcp;
use crate::tls::roots::Roots;

const HTTPS_PORT: u16 = 443;

/// How a host that is allowed can be reached.
pub(crate) enum Route {
    /// At one of these addresses, each of which has been checked.
    Direct(Vec<Resolved>),
    /// Through the user's proxy. The addresses are those that the name is known to have here.
    Proxy(Proxy, Vec<Resolved>),
    /// Not at all, since its name could not be resolved. That is a failure, and not a denial.
    Unresolved(io::Error),
}

/// A connection that has been made.
pub(crate) struct Dialled {
    pub(crate) stream: TcpStream,
    /// The addresses that it may have reached. A proxy may have picked any of several.
    pub(crate) addresses: Vec<Resolved>,
    /// The proxy at its other end, if that takes requests and is no tunnel.
    pub(crate) forwarder: Option<Proxy>,
}

/// Makes connections for all of a run's threads.
pub(crate) struct Dialer {
    /// A malformed variable is no error until some host is allowed.
    proxies: Result<ProxySettings, BadProxy>,
    resolver: Arc<Resolver>,
}

impl Dialer {
    pub(crate) fn new(proxies: Result<ProxySettings, BadProxy>) -> Self {
        Self { proxies, resolver: Resolver::with(resolve_on_host) }
    }

    pub(crate) fn check_proxies(&self) -> Result<(), BadProxy> {
        self.proxies.as_ref().map(drop).map_err(|&error| error)
    }

    /// Whether some protocol would reach `host` and `port` through a proxy.
    pub(crate) fn has_proxy_for(&self, host: &HostName, port: u16) -> bool {
        [Opening::Tls, Opening::Http1]
            .into_iter()
            .any(|opening| self.proxy_for(host, port, opening).is_some())
    }

    /// Whether `host` may now be reached at an address that it last had. This looks nothing up.
    pub(crate) fn has_allowed_address(&self, policy: &Policy, host: &HostName, port: u16) -> bool {
        let known = self.resolver.last_known(host);
        known.iter().any(|each| policy.admits(host, port, each.address, each.is_own).is_ok())
    }

    /// Resolves a host whose name is allowed, and checks the addresses that it leads to.
    pub(crate) fn route(
        &self,
        policy: &Policy,
        host: &HostName,
        port: u16,
        opening: Opening,
    ) -> Result<Route, Denial> {
        let Some(proxy) = self.proxy_for(host, port, opening) else {
            return self.direct_route(policy, host, port);
        };
        // Behind a proxy, it is often only the proxy that can resolve outside names.
        let addresses = if proxy.needs_address() {
            self.resolver.resolve(host).unwrap_or_default()
        } else {
            self.resolver.resolve_quickly(host)
        };
        // A proxy resolves the name again, so it could pick any address that is denied.
        for resolved in &addresses {
            policy.admits(host, port, resolved.address, resolved.is_own)?;
        }
        Ok(Route::Proxy(proxy.clone(), addresses))
    }

    fn direct_route(&self, policy: &Policy, host: &HostName, port: u16) -> Result<Route, Denial> {
        let addresses = match self.resolver.resolve(host) {
            Ok(addresses) => addresses,
            Err(error) => return Ok(Route::Unresolved(error)),
        };
        let mut allowed = Vec::new();
        let mut first_denial = None;
        for resolved in addresses {
            match policy.admits(host, port, resolved.address, resolved.is_own) {
                Ok(()) => allowed.push(resolved),
                Err(denial) => first_denial = first_denial.or(Some(denial)),
            }
        }
        match first_denial {
            Some(denial) if allowed.is_empty() => Err(denial),
            _ => Ok(Route::Direct(allowed)),
        }
    }

    /// Connects to `host` and `port` by a route from [`Dialer::route`].
    pub(crate) fn dial(
        &self,
        route: Route,
        host: &HostName,
        port: u16,
        opening: Opening,
        roots: &Roots,
    ) -> io::Result<Dialled> {
        let (proxy, addresses) = match route {
            Route::Direct(addresses) => return self.dial_directly(addresses, host, port),
            Route::Proxy(proxy, addresses) => (proxy, addresses),
            Route::Unresolved(error) => return Err(error),
        };
        if opening == Opening::Http1 && proxy.takes_requests() {
            return Ok(Dialled {
                stream: proxy.connect(roots)?,
                addresses,
                forwarder: Some(proxy),
            });
        }

        // A proxy that refuses the web means it. But most clients of other protocols would not have asked it.
        let is_web = opening == Opening::Http1 || port == HTTPS_PORT;
        match proxy.tunnel(host, port, &addresses, roots) {
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied
                    && !is_web
                    && !addresses.is_empty() =>
            {
                self.dial_directly(addresses, host, port)
            }
            tunnel => Ok(Dialled { stream: tunnel?, addresses, forwarder: None }),
        }
    }

    fn dial_directly(
        &self,
        mut addresses: Vec<Resolved>,
        host: &HostName,
        port: u16,
    ) -> io::Result<Dialled> {
        let targets: Vec<_> =
            addresses.iter().map(|each| SocketAddr::new(each.address, port)).collect();
        let stream = tcp::connect(&targets)?;
        // A peer that has hung up already has no address (ENOTCONN), which the relay will find out for itself.
        if let Ok(peer) = stream.peer_addr() {
            self.resolver.prefer(host, peer.ip());
            addresses.retain(|resolved| resolved.address == peer.ip());
        }
        Ok(Dialled { stream, addresses, forwarder: None })
    }

    fn proxy_for(&self, host: &HostName, port: u16, opening: Opening) -> Option<&Proxy> {
        self.proxies.as_ref().ok()?.for_host(host, port, opening)
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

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
        let dialer = Dialer {
            resolver: Resolver::with(fake_resolver),
            proxies: Ok(ProxySettings::default()),
        };
        let host = HostName::parse(name).unwrap();
        match dialer.route(&Policy::new(network.clone()), &host, 443, Opening::Tls) {
            Ok(Route::Direct(addresses)) => {
                let addresses: Vec<_> =
                    addresses.iter().map(|each| each.address.to_string()).collect();
                addresses.join(" ")
            }
            Ok(Route::Proxy(..) | Route::Unresolved(_)) => panic!("{name} has no direct route"),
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
