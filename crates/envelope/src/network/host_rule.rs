//! One entry of `allow` or `deny`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::host_name::{HostName, parse_port};
use crate::error::Error;
use crate::origin::Origin;

/// What an entry of `allow` means if it gives no port.
pub(super) const WEB_PORTS: [u16; 2] = [80, 443];

/// The addresses that `localhost` stands for.
pub(super) const LOOPBACKS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// The hosts that a rule names.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Hosts {
    /// `*`.
    All,
    /// `*.` and this name, which it does not cover itself.
    Below(String),
    /// One name or address.
    One(HostName),
}

/// One entry of `allow` or `deny`.
#[derive(Clone, Debug, PartialEq)]
pub struct HostRule {
    pub(super) hosts: Hosts,
    pub(super) port: Option<u16>,
    /// The entry as it was written.
    pub text: String,
    /// Where it was written.
    pub origin: Origin,
}

impl HostRule {
    pub(crate) fn parse(text: &str, origin: Origin) -> Result<Self, Error> {
        if let Some((hosts, port)) = parse_hosts(text) {
            return Ok(Self { hosts, port, text: text.to_owned(), origin });
        }
        let hint = if text.contains('/') {
            "write the host alone, with no scheme, path or prefix length"
        } else if !text.is_ascii() {
            "write the name in its xn-- form"
        } else {
            "write a name, `*.` and a name, or an address, and optionally `:` and a port"
        };
        Err(Error::new(format!("`{text}` is not a host"), hint).at(&origin))
    }

    /// Whether it names `host`, on any port.
    pub(super) fn covers(&self, host: &HostName) -> bool {
        match (&self.hosts, host) {
            (Hosts::All, _) => true,
            (Hosts::Below(domain), HostName::Name(name)) => {
                name.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.'))
            }
            (Hosts::Below(_), HostName::Address(_)) => false,
            (Hosts::One(one), HostName::Address(address)) if one.is_localhost() => {
                LOOPBACKS.contains(address)
            }
            (Hosts::One(one), _) => one == host,
        }
    }

    /// The ports that it opens, as an entry of `allow`.
    pub(super) fn ports(&self) -> &[u16] {
        match &self.port {
            Some(port) => std::slice::from_ref(port),
            None => &WEB_PORTS,
        }
    }

    /// Whether it is `*`.
    pub fn is_everything(&self) -> bool {
        self.hosts == Hosts::All
    }

    pub(super) fn is_wildcard(&self) -> bool {
        match self.hosts {
            Hosts::All | Hosts::Below(_) => true,
            Hosts::One(_) => false,
        }
    }
}

/// The hosts that `text` names, and its port if it has one.
fn parse_hosts(text: &str) -> Option<(Hosts, Option<u16>)> {
    if text == "*" {
        return Some((Hosts::All, None));
    }
    if let Some(port) = text.strip_prefix("*:") {
        return Some((Hosts::All, Some(parse_port(port)?)));
    }
    if let Some(domain) = text.strip_prefix("*.") {
        return match HostName::with_port(domain)? {
            (HostName::Name(name), port) => Some((Hosts::Below(name), port)),
            (HostName::Address(_), _) => None,
        };
    }
    let (host, port) = HostName::with_port(text)?;
    Some((Hosts::One(host), port))
}
