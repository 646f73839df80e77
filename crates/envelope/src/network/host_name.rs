//! A host's name or address, read so that it has one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// DNS's limits on a name and on each of its labels.
const LONGEST_NAME: usize = 253;
const LONGEST_LABEL: usize = 63;

/// The addresses that `localhost` stands for.
pub(super) const LOOPBACKS: [IpAddr; 2] =
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// A host's name or address, in its one spelling.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum HostName {
    /// A name in lower case, with no final dot.
    Name(String),
    /// An address. It is never an IPv4 address written as IPv6.
    Address(IpAddr),
}

impl HostName {
    /// Reads a name or an address. Anything that two programs could read differently, such as
    /// `0x7f.1`, gives `None`.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        if let Ok(address) = bare.parse::<IpAddr>() {
            return Some(Self::Address(address.to_canonical()));
        }

        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if name.len() > LONGEST_NAME || !name.split('.').all(is_label) {
            return None;
        }
        // `inet_aton` would take a name that ends in a number for an address.
        if name.rsplit('.').next().is_some_and(is_number) {
            return None;
        }
        Some(Self::Name(name))
    }

    /// Reads `HOST` or `HOST:PORT`.
    pub fn with_port(text: &str) -> Option<(Self, Option<u16>)> {
        if let Some(host) = Self::parse(text) {
            return Some((host, None));
        }
        let (host, port) = text.rsplit_once(':')?;
        // An IPv6 address needs its brackets before a port.
        if host.contains(':') && !host.starts_with('[') {
            return None;
        }
        Some((Self::parse(host)?, Some(parse_port(port)?)))
    }

    /// Whether it is a name that always means this machine.
    pub fn is_localhost(&self) -> bool {
        matches!(self, Self::Name(name) if name == "localhost" || name.ends_with(".localhost"))
    }

    /// Whether it is `localhost`, or one of the two addresses which that stands for.
    pub fn is_plain_loopback(&self) -> bool {
        match self {
            Self::Name(name) => name == "localhost",
            Self::Address(address) => LOOPBACKS.contains(address),
        }
    }

    /// Whether it leads to the same servers as `localhost`.
    pub fn leads_to_localhost(&self) -> bool {
        self.is_localhost() || self.is_plain_loopback()
    }

    /// Whether it is sure to be on this machine, whatever a resolver says.
    pub fn is_loopback(&self) -> bool {
        match self {
            Self::Name(_) => self.is_localhost(),
            Self::Address(address) => address.is_loopback(),
        }
    }

    /// Whether the two are one host. The plain names of the loopback all are.
    pub fn is_same_host(&self, other: &Self) -> bool {
        self == other || (self.is_plain_loopback() && other.is_plain_loopback())
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => out.write_str(name),
            Self::Address(IpAddr::V4(address)) => address.fmt(out),
            Self::Address(IpAddr::V6(address)) => write!(out, "[{address}]"),
        }
    }
}

fn is_label(label: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=LONGEST_LABEL).contains(&label.len()) && label.bytes().all(is_plain)
}

fn is_number(label: &str) -> bool {
    label.starts_with("0x") || label.bytes().all(|byte| byte.is_ascii_digit())
}

/// A port from 1 to 65535, in digits alone.
pub(super) fn parse_port(text: &str) -> Option<u16> {
    if text.starts_with('+') {
        return None;
    }
    text.parse().ok().filter(|&port| port != 0)
}
