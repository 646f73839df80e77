//! The rules that a run's connections are judged by. An edit of the envelope can only tighten
//! them. Only the user, by `allow`, can add a host.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hardpan_envelope::{Bounds, Denial, HostName, HostRule, Network, Origin, Secret};

/// What a run started with, less what has been denied or taken away since.
///
/// Rules overlap in many ways, as `*.example.org` and `a.example.org:443` do. So the lists are not
/// intersected: a connection has to pass each of them.
#[derive(Clone)]
pub(crate) struct Policy {
    /// The grants of the run's start, and every `deny` and request rule that it has come under.
    start: Network,
    /// The grants of each later envelope that lacked one of the start's.
    later: Vec<Network>,
    /// The grants of the files as they are now, while one of them may be in the middle of a save.
    for_now: Option<Network>,
    /// What the user has said during the run. The last word on a host beats every list but `deny`.
    answers: Vec<Answer>,
}

/// One `hardpan allow`, or one `hardpan allow --revoke`.
#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) rule: HostRule,
    pub(crate) is_allowed: bool,
}

impl Answer {
    fn is_about(&self, host: &HostName, port: u16) -> bool {
        if self.is_allowed {
            return self.as_network().verdict(host, port).is_ok();
        }
        // Like an entry of `deny`, one with no port covers them all.
        self.rule.shares_a_server(host) && self.rule.is_on_port(port)
    }

    fn as_network(&self) -> Network {
        Network { allow: vec![self.rule.clone()], ..Network::default() }
    }
}

impl Policy {
    pub(crate) fn new(start: Network) -> Self {
        Self { start, later: Vec::new(), for_now: None, answers: Vec::new() }
    }

    /// See [`Egress::tighten`](crate::Egress::tighten).
    pub(crate) fn tighten(&mut self, lasting: &Network, for_now: &Network) {
        for rule in lasting.deny.iter().chain(&for_now.deny) {
            if !has_rule(&self.start.deny, rule) {
                self.start.deny.push(rule.clone());
            }
        }
        // A list that is half saved would stay, and take away what its other half allows.
        for bounds in &lasting.bounds {
            if !self.start.bounds.iter().any(|known| known.is_same_as(bounds)) {
                self.start.bounds.push(bounds.clone());
            }
        }
        let mut known = std::iter::once(&self.start).chain(&self.later);
        if !known.any(|known| grants_all_of(lasting, known)) {
            self.later.push(lasting.clone());
        }
        self.for_now = Some(for_now.clone());
    }

    pub(crate) fn answer(&mut self, answer: Answer) {
        self.answers.retain(|earlier| {
            earlier.is_allowed != answer.is_allowed || !earlier.rule.is_same_as(&answer.rule)
        });
        self.answers.push(answer);
    }

    pub(crate) fn count_answers(&self) -> usize {
        self.answers.len()
    }

    /// Refuses to allow a host that `deny` covers on each of the rule's ports, or one that would loop.
    pub(crate) fn admits_answer(&self, rule: &HostRule) -> Result<(), Denial> {
        let network = Network { allow: vec![rule.clone()], ..self.start.clone() };
        if let Some(host) = rule.host() {
            network.ports(host)?;
        }
        network.refuse_loops().map_err(|error| {
            Denial::new(
                "network.publish".to_owned(),
                rule.origin.clone(),
                error.message,
                error.hint,
            )
        })
    }

    /// The rules that the run's first listeners are made for.
    pub(crate) fn start(&self) -> &Network {
        &self.start
    }

    /// The rule that allows a host and port, going by the name alone.
    pub(crate) fn verdict(&self, host: &HostName, port: u16) -> Result<&HostRule, Denial> {
        if let Some(denial) = self.start.denial(host, Some(port)) {
            return Err(denial);
        }
        match self.answer_about(host, port) {
            Some(Answer { rule, is_allowed: true }) => return Ok(rule),
            Some(Answer { rule, is_allowed: false }) => return Err(taken_back(rule, host, port)),
            None => {}
        }
        let rule = self.start.verdict(host, port)?;
        if self.since_start().any(|network| network.verdict(host, port).is_err()) {
            let what = format!("{host}:{port} is no longer allowed");
            return Err(removed("network.allow", &what, &rule.text, &rule.origin));
        }
        Ok(rule)
    }

    /// The ports on which a host is allowed. It is a denial if there are none.
    pub(crate) fn ports(&self, host: &HostName) -> Result<Vec<u16>, Denial> {
        let answered = self.answers.iter().map(|answer| &answer.rule);
        let covering = self.start.allow.iter().chain(answered).filter(|rule| rule.covers(host));
        let listed: BTreeSet<u16> = covering.flat_map(HostRule::ports).copied().collect();

        let allowed: Vec<_> =
            listed.iter().copied().filter(|&port| self.verdict(host, port).is_ok()).collect();
        if !allowed.is_empty() {
            return Ok(allowed);
        }
        match listed.first() {
            Some(&port) => self.verdict(host, port).map(|_| allowed),
            None => self.start.ports(host),
        }
    }

    /// Whether nobody has said anything about a host and port, so that the user could be asked.
    pub(crate) fn is_undecided(&self, host: &HostName, port: u16) -> bool {
        self.start.denial(host, Some(port)).is_none()
            && self.answer_about(host, port).is_none()
            && self.start.verdict(host, port).is_err()
    }

    /// Whether each request on a connection to this host and port has to be read.
    pub(crate) fn reads_requests(&self, host: &HostName, port: u16) -> bool {
        // A secret that has been removed since can still come back in an answer.
        self.has_bounds(host, port)
            || self.start.secrets.iter().any(|secret| secret.concerns(host, port))
    }

    /// Whether a request rule could apply on a connection to this host and port.
    pub(crate) fn has_bounds(&self, host: &HostName, port: u16) -> bool {
        self.start.bounds.iter().any(|bounds| bounds.concern(host, port))
    }

    pub(crate) fn bounds(&self) -> &[Bounds] {
        &self.start.bounds
    }

    /// Whether a request that names this host and port gets the value of `secret`.
    pub(crate) fn gives(&self, secret: &Secret, host: &HostName, port: u16) -> bool {
        let still_gives = |later: &Secret| later.name == secret.name && later.is_for(host, port);
        secret.is_for(host, port)
            && self.since_start().all(|network| network.secrets.iter().any(still_gives))
    }

    /// Whether a host may be reached at `address`. `is_own` says that it is one of this machine's.
    pub(crate) fn admits(
        &self,
        host: &HostName,
        port: u16,
        address: IpAddr,
        is_own: bool,
    ) -> Result<(), Denial> {
        let rule = self.verdict(host, port)?;
        let literal = HostName::Address(address);
        if let Some(Answer { rule, is_allowed: false }) = self.answer_about(&literal, port) {
            return Err(taken_back(rule, &literal, port));
        }

        // The name and its address may each have been allowed in either way.
        let mut verdict = Ok(());
        for network in std::iter::once(&self.start).chain(self.since_start()) {
            let rule = if self.answer_about(host, port).is_some() {
                rule
            } else {
                network.verdict(host, port)?
            };
            verdict = verdict.and(network.admits(rule, host, port, address, is_own));
        }
        let is_address_allowed =
            self.answer_about(&literal, port).is_some_and(|answer| answer.rule.host().is_some());
        if is_address_allowed && self.start.denial(&literal, Some(port)).is_none() {
            return Ok(());
        }
        verdict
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

    fn answer_about(&self, host: &HostName, port: u16) -> Option<&Answer> {
        self.answers.iter().rev().find(|answer| answer.is_about(host, port))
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
        && other.secrets.iter().all(|secret| {
            let same = network.secrets.iter().find(|same| same.name == secret.name);
            same.is_some_and(|same| secret.hosts.iter().all(|rule| has_rule(&same.hosts, rule)))
        })
}

fn taken_back(rule: &HostRule, host: &HostName, port: u16) -> Denial {
    let message = format!("{host}:{port} is not allowed: the user has taken `{}` back", rule.text);
    let hint = "the user can allow it again with `hardpan allow`".to_owned();
    Denial::new("network.allow".to_owned(), rule.origin.clone(), message, hint)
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
        policy.ports(&HostName::parse(name).unwrap()).is_ok()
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
    fn the_users_last_word_beats_every_list_but_deny() {
        let start = Network::of(["*.example.org"], ["denied.example.net"]).unwrap();
        let mut policy = Policy::new(start.clone());
        for (text, is_allowed) in
            [("*.example.net", true), ("a.example.org", false), ("b.example.net", false)]
        {
            let rule = HostRule::parse(text, Origin::Flag("a test")).unwrap();
            policy.answer(Answer { rule, is_allowed });
        }
        policy.tighten(&start, &start);

        let names = [
            "a.example.net",
            "b.example.net",
            "denied.example.net",
            "a.example.org",
            "b.example.org",
        ];
        assert_eq!(names.map(|name| allows(&policy, name)), [true, false, false, false, true]);
        let inward = "127.0.0.1".parse().unwrap();
        assert!(
            policy.admits(&HostName::parse("a.example.net").unwrap(), 443, inward, false).is_err()
        );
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
