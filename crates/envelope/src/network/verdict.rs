//! Whether a run may reach a host, and the address that the host has.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use super::addresses::{Class, class_of};
use super::bounds::Bounds;
use super::host_name::{HostName, LOOPBACKS};
use super::host_rule::{HostRule, Hosts, WEB_PORTS};
use crate::denial::Denial;
use crate::error::Error;
use crate::origin::Origin;
use crate::secrets::Secret;

/// Every scope's `[network]`.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// What may be reached.
    pub allow: Vec<HostRule>,
    /// What may not, whatever allows it. With no port, that is every port.
    pub deny: Vec<HostRule>,
    /// The run's ports that can be reached on the host's loopback.
    pub publish: Vec<(u16, Origin)>,
    /// The secrets that the relay puts into requests. Their hosts are in `allow` too.
    pub secrets: Vec<Secret>,
    /// The `requests` and `push` of each file that has any.
    pub bounds: Vec<Bounds>,
}

impl Network {
    /// The rules that these entries of `allow` and `deny` make.
    pub fn of<'a>(
        allow: impl IntoIterator<Item = &'a str>,
        deny: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, Error> {
        let rule = |text| HostRule::parse(text, Origin::Flag("--allow-host"));
        Ok(Self {
            allow: allow.into_iter().map(rule).collect::<Result<_, _>>()?,
            deny: deny.into_iter().map(rule).collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// The denial by an entry of `deny` that covers `host` on this port. With no port, only an entry
    /// that covers every port counts.
    pub fn denial(&self, host: &HostName, port: Option<u16>) -> Option<Denial> {
        let denies =
            |rule: &&HostRule| rule.covers(host) && (rule.port.is_none() || rule.port == port);
        let rule = self.deny.iter().find(denies)?;
        Some(Denial {
            rule: "network.deny".to_owned(),
            origin: rule.origin.clone(),
            message: format!("{host} is denied by `{}`", rule.text),
            hint: "no other rule can lift that one".to_owned(),
        })
    }

    /// The rule that allows a host and port, going by the name alone. An exact rule is preferred to
    /// a wildcard.
    pub fn verdict(&self, host: &HostName, port: u16) -> Result<&HostRule, Denial> {
        if let Some(denial) = self.denial(host, Some(port)) {
            return Err(denial);
        }
        let mut covering =
            self.allow.iter().filter(|rule| rule.covers(host) && rule.ports().contains(&port));
        if let Some(exact) = covering.clone().find(|rule| !rule.is_wildcard()) {
            return Ok(exact);
        }
        // A wildcard means the internet, and never this machine or its own network.
        match covering.next() {
            Some(wildcard) if !is_inward(host) => Ok(wildcard),
            Some(_) | None => Err(unlisted(host, Some(port))),
        }
    }

    /// The ports on which a host is allowed. It is a denial if there are none.
    pub fn ports(&self, host: &HostName) -> Result<Vec<u16>, Denial> {
        let covering = self.allow.iter().filter(|rule| rule.covers(host));
        let listed: BTreeSet<u16> = covering.flat_map(HostRule::ports).copied().collect();
        let allowed: Vec<u16> =
            listed.iter().copied().filter(|&port| self.verdict(host, port).is_ok()).collect();
        if allowed.is_empty() {
            let denial = self.denial(host, listed.first().copied());
            return Err(denial.unwrap_or_else(|| unlisted(host, None)));
        }
        Ok(allowed)
    }

    /// Whether a `host` that `rule` allows may be reached at `address`. `is_own` says that the address
    /// is one of this machine's.
    ///
    /// Whoever controls a name chooses its addresses, and could point it at a service that trusts its
    /// neighbours.
    pub fn admits(
        &self,
        rule: &HostRule,
        host: &HostName,
        port: u16,
        address: IpAddr,
        is_own: bool,
    ) -> Result<(), Denial> {
        let literal = HostName::Address(address);
        if let Some(denial) = self.denial(&literal, Some(port)) {
            return Err(denial);
        }
        // The user has listed this very address.
        if self.verdict(&literal, port).is_ok_and(|rule| !rule.is_wildcard()) {
            return Ok(());
        }

        let refuse = |what: &str, entry: &HostName| {
            Err(Denial {
                rule: "network.addresses".to_owned(),
                origin: Origin::BuiltIn("a host's name may not lead to a local address"),
                message: format!("{host} is at {literal}, {what}"),
                hint: format!("the user can add `--allow-host {entry}:{port}`"),
            })
        };
        match class_of(address) {
            Class::Local => refuse("a loopback or link-local address", &literal),
            Class::Private | Class::Public if is_own => {
                refuse("one of this machine's own addresses", &literal)
            }
            Class::Private if rule.is_wildcard() => {
                refuse("a private address, which a wildcard does not cover", host)
            }
            Class::Private | Class::Public => Ok(()),
        }
    }

    /// The addresses that a run can connect to with no lookup, each with the host that it stands for.
    pub fn fixed_addresses(&self) -> Vec<(SocketAddr, HostName)> {
        let mut fixed = Vec::new();
        for rule in &self.allow {
            let Hosts::One(host) = &rule.hosts else {
                continue;
            };
            let addresses = match host {
                HostName::Address(address) => std::slice::from_ref(address),
                HostName::Name(_) if host.is_localhost() => &LOOPBACKS[..],
                HostName::Name(_) => continue,
            };
            for &address in addresses {
                for &port in rule.ports() {
                    fixed.push((SocketAddr::new(address, port), host.clone()));
                }
            }
        }
        fixed
    }

    /// The ports that `*` allows.
    pub fn ports_open_everywhere(&self) -> impl Iterator<Item = u16> {
        self.allow.iter().filter(|rule| rule.is_everything()).flat_map(HostRule::ports).copied()
    }

    /// Refuses to publish a port that also leads out of the run, since it would relay to itself.
    pub fn refuse_loops(&self) -> Result<(), Error> {
        for (port, origin) in &self.publish {
            if *port == 0 || self.leads_out(*port) {
                let message =
                    format!("port {port} cannot be published: it is 0, or leads out of the run");
                return Err(Error::new(message, "use another port").at(origin));
            }
        }
        Ok(())
    }

    /// Whether a connection to this port on the run's loopback is relayed to the host.
    fn leads_out(&self, port: u16) -> bool {
        let is_allowed =
            |&address: &IpAddr| self.verdict(&HostName::Address(address), port).is_ok();
        LOOPBACKS.iter().any(is_allowed) || self.ports_open_everywhere().any(|open| open == port)
    }
}

/// Whether only this machine or its own network could be meant.
fn is_inward(host: &HostName) -> bool {
    match host {
        HostName::Name(_) => host.is_localhost(),
        HostName::Address(address) => class_of(*address) != Class::Public,
    }
}

/// The denial of a host that no entry of `allow` covers.
fn unlisted(host: &HostName, port: Option<u16>) -> Denial {
    let target = match port {
        Some(port) => format!("{host}:{port}"),
        None => host.to_string(),
    };
    let is_web_port = port.is_some_and(|port| WEB_PORTS.contains(&port));
    let entry = if is_web_port { host.to_string() } else { target.clone() };
    Denial {
        rule: "network.allow".to_owned(),
        origin: Origin::BuiltIn("a host has to be listed"),
        message: format!("{target} is not an allowed host"),
        hint: format!("the user can add `--allow-host {entry}`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn network(allow: &[&str], deny: &[&str]) -> Network {
        Network::of(allow.iter().copied(), deny.iter().copied()).unwrap()
    }

    #[test]
    fn names_wildcards_ports_and_addresses_match_and_a_deny_wins() {
        let listed = network(
            &["API.example.com.", "*.example.org:8443", "10.0.0.5:5432", "[2001:db8::1]"],
            &["admin.example.org"],
        );
        let open = network(&["*"], &["*.example.net", "example.com:80"]);
        for (network, target, is_allowed) in [
            (&listed, "api.example.com:443", true),
            (&listed, "Api.Example.Com.:80", true),
            (&listed, "api.example.com:22", false),
            (&listed, "x.api.example.com:443", false),
            (&listed, "a.b.example.org:8443", true),
            (&listed, "a.example.org:443", false),
            (&listed, "example.org:8443", false),
            (&listed, "badexample.org:8443", false),
            (&listed, "admin.example.org:8443", false),
            (&listed, "[::ffff:10.0.0.5]:5432", true),
            (&listed, "[2001:db8:0::1]:443", true),
            (&open, "example.com:443", true),
            (&open, "example.com:80", false),
            (&open, "a.example.net:443", false),
            (&open, "localhost:80", false),
            (&open, "10.0.0.5:80", false),
        ] {
            let (host, port) = HostName::with_port(target).unwrap();
            assert_eq!(network.verdict(&host, port.unwrap()).is_ok(), is_allowed, "{target}");
        }
    }

    #[test]
    fn what_could_be_read_in_two_ways_is_no_host() {
        for text in [
            "",
            "https://example.com",
            "a..b",
            "0x7f.1",
            "127.1",
            "2130706433",
            "a:0",
            "a:65536",
            "a*.b",
            "*.1.2.3.4",
            "é.example",
            "10.0.0.0/8",
            "a b",
        ] {
            assert!(HostRule::parse(text, Origin::Flag("--allow-host")).is_err(), "{text}");
        }
    }
}
