//! The audit's checks of the envelope's variables and network rules.

use hardpan_envelope::{Bounds, Envelope, HostRule, Network, is_known_secret, is_secret_name};

use super::checks;
use super::finding::{Finding, Protection};
use crate::workspace::Workspace;

/// Finds the variables that are passed to a run and are named like credentials, and lists the secrets.
pub(super) fn passed_secrets(workspace: &Workspace, envelope: &Envelope) -> Vec<Finding> {
    let mut findings = Vec::new();
    let passed = envelope
        .grants
        .passed(&workspace.host)
        .into_iter()
        .map(|(name, origin)| (name, origin, "pass"));
    let set = envelope.grants.variables.iter().filter(|variable| {
        // Such as `MAX_TOKENS = "1000"`, or a switch.
        let is_long = variable.value.as_ref().is_some_and(|value| value.len() >= 8);
        is_long && !envelope.grants.has_secret(&variable.name)
    });
    for (name, origin, key) in
        passed.chain(set.map(|variable| (&variable.name, &variable.origin, "set")))
    {
        if is_secret_name(name.as_encoded_bytes()) {
            let name = name.to_string_lossy();
            let message = format!("a run gets {name}, which seems to hold a credential");
            let host = if is_known_secret(&name) { "" } else { "@HOST" };
            let fix = format!(
                "give the run a stand-in with `--secret {name}{host}`, or remove it from `{key}` at {origin}"
            );
            findings.push(Finding::open(&checks::CREDENTIAL, message, fix).caused_by(origin));
        }
    }

    let bounds = &envelope.restrictions.bounds;
    let describe = |rule: &HostRule| {
        let is_bounded = |host| {
            rule.ports()
                .iter()
                .all(|&port| bounds.iter().any(|each| each.lists_requests_for(host, port)))
        };
        let requests =
            if rule.host().is_some_and(is_bounded) { "the listed requests" } else { "any request" };
        format!("{} in {requests}", rule.text)
    };
    for secret in &envelope.grants.secrets {
        let uses: Vec<_> = secret.hosts.iter().map(describe).collect();
        let message =
            format!("a run cannot read {}, and can use it on {}", secret.name, uses.join(", "));
        findings.push(
            Finding::new(&checks::CREDENTIAL, Protection::Prevented, message)
                .caused_by(&secret.origin),
        );
    }
    findings
}

/// Says which hosts a run can send to, and finds the ports of this machine that it can reach.
pub(super) fn network(network: &Network) -> Vec<Finding> {
    let mut findings = Vec::new();

    for rule in network.allow.iter().filter(|rule| rule.is_everything()) {
        let message = format!(
            "`{}` opens all public hosts, so a run can send what it reads anywhere",
            rule.text
        );
        let fix = format!("[network] name the hosts instead, at {}", rule.origin);
        findings.push(Finding::open(&checks::EGRESS, message, fix).caused_by(&rule.origin));
    }
    if findings.is_empty() {
        let mut finding =
            Finding::new(&checks::EGRESS, Protection::Prevented, reachable_hosts(network));
        finding.origin = network.allow.first().map(|rule| rule.origin.clone());
        findings.push(finding);
    }

    // A slip in such a name leaves the host that was meant with no rule.
    for rule in network.bounds.iter().flat_map(Bounds::hosts) {
        if rule.host().is_some_and(|host| network.ports(host).is_err()) {
            let message = format!(
                "a request rule names {}, which a run cannot reach; check its spelling",
                rule.text
            );
            findings.push(
                Finding::new(&checks::EGRESS, Protection::Prevented, message)
                    .caused_by(&rule.origin),
            );
        }
    }

    for (address, host) in network.fixed_addresses() {
        if address.ip().is_loopback() {
            let port = address.port();
            let message = format!("whatever listens on {host}:{port} runs outside the sandbox");
            let fix = format!(
                "[network] deny = [\"{host}:{port}\"], or start that server inside the run"
            );
            let mut finding = Finding::open(&checks::HOST_PORT, message, fix);
            if let Ok(rule) = network.verdict(&host, port) {
                finding = finding.caused_by(&rule.origin);
            }
            findings.push(finding);
        }
    }
    findings
}

fn reachable_hosts(network: &Network) -> String {
    if network.allow.is_empty() {
        return "a run has no network, and reaches no host".to_owned();
    }
    let hosts: Vec<&str> = network.allow.iter().map(|rule| &*rule.text).collect();
    format!(
        "a run reaches no host but {}, and can send those whatever it can read",
        hosts.join(", ")
    )
}
