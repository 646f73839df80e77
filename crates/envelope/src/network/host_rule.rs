//! One entry of `allow` or `deny`.

use super::host_name::{HostName, LOOPBACKS, parse_port};
use crate::error::Error;
use crate::origin::Origin;

/// What an entry of `allow` means if it gives no port.
pub(super) const WEB_PORTS: [u16; 2] = [80, 443];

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
    /// Reads an entry that was written at `origin`.
    pub fn parse(text: &str, origin: Origin) -> Result<Self, Error> {
        if let Some((hosts, port)) = parse_hosts(text) {
            return Ok(Self { hosts, port, text: text.to_owned(), origin });
        }
        let hint = if text.contains('/') {
            "write the host alone, with no scheme, path or prefix length, as in `example.org`"
        } else if !text.is_ascii() {
            "write the name in its xn-- form"
        } else {
            "write a name, `*.` and a name, or an address, and optionally `:` and a port"
        };
        Err(Error::new(format!("`{text}` is not a host"), hint).at(&origin))
    }

    /// Whether it names `host`, on any port.
    pub fn covers(&self, host: &HostName) -> bool {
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

    /// Whether it names the host that a request gives. Unlike in [`Self::covers`], `app.localhost` is
    /// another host than 127.0.0.1 here, since one server can tell them apart.
    pub(crate) fn names(&self, host: &HostName) -> bool {
        match &self.hosts {
            Hosts::One(one) => one.is_same_host(host),
            Hosts::All | Hosts::Below(_) => self.covers(host),
        }
    }

    /// Whether a connection to `host` may reach a server that it names.
    pub fn shares_a_server(&self, host: &HostName) -> bool {
        let is_localhost = matches!(&self.hosts, Hosts::One(one) if one.leads_to_localhost());
        self.covers(host) || (is_localhost && host.leads_to_localhost())
    }

    /// Whether it applies to `port`, as an entry that restricts. One with no port applies to all.
    pub fn is_on_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    /// Whether the two name the same hosts and ports, however they were spelled.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.hosts == other.hosts && self.port == other.port
    }

    /// The one host that it names, unless it has a wildcard.
    pub fn host(&self) -> Option<&HostName> {
        match &self.hosts {
            Hosts::One(host) => Some(host),
            Hosts::All | Hosts::Below(_) => None,
        }
    }

    /// The ports that it opens, as an entry of `allow`.
    pub fn ports(&self) -> &[u16] {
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
