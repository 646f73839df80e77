//! The audit's checks of the envelope's variables, state paths and network rules.

use hardpan_envelope::{Envelope, Network, is_secret_name};

use super::finding::{Finding, Protection};
use crate::calls::state_paths::unsafe_state_paths;
use crate::text::toml_quoted;
use crate::workspace::Workspace;

/// Finds the variables that are passed to a run and are named like credentials.
pub(super) fn passed_secrets(workspace: &Workspace, envelope: &Envelope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, origin) in envelope.grants.passed(&workspace.host) {
        if is_secret_name(name.as_encoded_bytes()) {
            let message =
                format!("a run gets {}, which seems to hold a credential", name.display());
            let fix = format!("remove it from `pass` at {origin}");
            findings.push(Finding::open("credential", message, fix));
        }
    }
    findings
}

/// Finds the state paths through which a tool could widen what comes after it.
pub(super) fn state_paths(workspace: &Workspace, envelope: &Envelope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (entry, error) in unsafe_state_paths(envelope, &workspace.host, &workspace.working_tree) {
        let message = format!("{error}. `call` refuses this envelope");
        let fix = format!(
            "[calls] remove {} from `allowed_state_paths` at {}",
            toml_quoted(&entry.written),
            entry.origin
        );
        findings.push(Finding::open("state-path", message, fix).at(&entry.path));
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
        findings.push(Finding::open("egress", message, fix));
    }
    if findings.is_empty() {
        findings.push(Finding::new("egress", Protection::Prevented, reachable_hosts(network)));
    }

    for (address, host) in network.fixed_addresses() {
        if address.ip().is_loopback() {
            let port = address.port();
            let message = format!("whatever listens on {host}:{port} runs outside the sandbox");
            let fix = format!(
                "[network] deny = [\"{host}:{port}\"], or start that server inside the run"
            );
            findings.push(Finding::open("host-port", message, fix));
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
