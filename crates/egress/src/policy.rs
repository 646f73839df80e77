//! The rules that a run's connections are judged by. They can tighten, and never pass those of its start.

use std::net::IpAddr;

use hardpan_envelope::{Denial, HostName, HostRule, Network, Origin};

/// What a run started with, less what has been denied or taken away since.
///
/// Rules overlap in many ways, as `*.example.org` and `a.example.org:443` do. So the lists are not
/// intersected: a connection has to pass each of them.
#[derive(Clone)]
pub(crate) struct Policy {
    /// The grants of the run's start, and every `deny` that it has come under.
    start: Network,
    /// The grants of each later envelope that lacked one of the start's.
    later: Vec<Network>,
    /// The grants of the files as they are now, while one of them may be in the middle of a save.
    for_now: Option<Network>,
}

impl Policy {
    pub(crate) fn new(start: Network) -> Self {
        Self { start, later: Vec::new(), for_now: None }
    }

    /// See [`Egress::tighten`](crate::Egress::tighten).
    pub(crate) fn tighten(&mut self, lasting: &Network, for_now: &Network) {
        for rule in lasting.deny.iter().chain(&for_now.deny) {
            if !has_rule(&self.start.deny, rule) {
                self.start.deny.push(rule.clone());
            }
        }
        let mut known = std::iter::once(&self.start).chain(&self.later);
        if !known.any(|known| grants_all_of(lasting, known)) {
            self.later.push(lasting.clone());
        }
        self.for_now = Some(for_now.clone());
    }

    /// The rules that the run's listeners are made for.
    pub(crate) fn start(&self) -> &Network {
        &self.start
    }

    /// The rule that allows a host and port, going by the name alone.
    pub(crate) fn verdict(&self, host: &HostName, port: u16) -> Result<&HostRule, Denial> {
        let rule = self.start.verdict(host, port)?;
        if self.since_start().any(|network| network.verdict(host, port).is_err()) {
            let what = format!("{host}:{port} is no longer allowed");
            return Err(removed("network.allow", &what, &rule.text, &rule.origin));
        }
        Ok(rule)
    }

    /// Whether a host may be looked up, since some port of it is allowed.
    pub(crate) fn admits_lookup(&self, host: &HostName) -> Result<(), Denial> {
        let mut verdict = Ok(());
        for port in self.start.ports(host)? {
            verdict = self.verdict(host, port).map(drop);
            if verdict.is_ok() {
                break;
            }
        }
        verdict
    }

    /// Whether a host may be reached at `address`. `is_own` says that it is one of this machine's.
    pub(crate) fn admits(
        &self,
        host: &HostName,
        port: u16,
        address: IpAddr,
        is_own: bool,
    ) -> Result<(), Denial> {
        for network in std::iter::once(&self.start).chain(self.since_start()) {
            let rule = network.verdict(host, port)?;
            network.admits(rule, host, port, address, is_own)?;
        }
        Ok(())
    }

    /// Where the rule that publishes `port` was written.
    pub(crate) fn published(&self, port: u16) -> Result<&Origin, Denial> {
        let origin = publisher(&self.start, port).expect("only a published port has a listener");
        if self.since_start().any(|network| publisher(network, port).is_none()) {
            let what = format!("port {port} is no longer published");
            return Err(removed("network.publish", &what, &port.to_string(), origin));
        }
        Ok(origin)
    }

    fn since_start(&self) -> impl Iterator<Item = &Network> {
        self.later.iter().chain(&self.for_now)
    }
}

fn has_rule(rules: &[HostRule], wanted: &HostRule) -> bool {
    rules.iter().any(|rule| rule.text == wanted.text)
}

fn publisher(network: &Network, port: u16) -> Option<&Origin> {
    let (_, origin) = network.publish.iter().find(|(published, _)| *published == port)?;
    Some(origin)
}

/// Whether `network` has each grant of `other`, and so takes nothing further away.
fn grants_all_of(network: &Network, other: &Network) -> bool {
    other.allow.iter().all(|rule| has_rule(&network.allow, rule))
        && other.publish.iter().all(|(port, _)| publisher(network, *port).is_some())
}

/// The denial of what a grant allowed until it was removed.
fn removed(key: &str, what: &str, entry: &str, origin: &Origin) -> Denial {
    let message = format!("{what}: `{entry}` was removed during the run");
    let hint = "the user can put it back, and start the run again".to_owned();
    Denial::new(key.to_owned(), origin.clone(), message, hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowing(hosts: &[&str]) -> Network {
        Network::of(hosts.iter().copied(), []).unwrap()
    }

    fn allows(policy: &Policy, name: &str) -> bool {
        policy.admits_lookup(&HostName::parse(name).unwrap()).is_ok()
    }

    #[test]
    fn a_host_has_to_be_allowed_by_every_envelope_that_the_run_has_had() {
        let start = allowing(&["*.example.org"]);
        let mut policy = Policy::new(start.clone());
        let narrower = allowing(&["a.example.org", "example.net"]);
        policy.tighten(&narrower, &narrower);
        policy.tighten(&start, &start);

        assert!(allows(&policy, "a.example.org"));
        assert!(!allows(&policy, "b.example.org"));
        assert!(!allows(&policy, "example.net"));
    }

    #[test]
    fn what_is_missing_only_for_now_comes_back() {
        let start = allowing(&["example.org"]);
        let mut policy = Policy::new(start.clone());
        policy.tighten(&start, &allowing(&[]));
        assert!(!allows(&policy, "example.org"));
        policy.tighten(&start, &start);
        assert!(allows(&policy, "example.org"));
    }
}
