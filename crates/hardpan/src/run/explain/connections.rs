//! Hints for the ports and addresses that only the kernel refused. A refused name needs none, since
//! every run lists those.

use std::fs;
use std::net::SocketAddr;

use hardpan_egress::Names;
use hardpan_envelope::{HostName, Network};

use super::hint::{Hint, RUNS_OUTSIDE};

/// The C library connects to these ports only to look names up, and to sort addresses.
const LIBRARY_PORTS: [u16; 3] = [0, 53, u16::MAX];
/// `TCP_LISTEN`, as `/proc/net/tcp` writes a socket's state.
const LISTENING: &str = "0A";

/// The hint for a connection to `address`, unless it was allowed or stayed within the run.
pub(super) fn hint(address: SocketAddr, network: &Network, names: &Names) -> Option<Hint> {
    let port = address.port();
    if LIBRARY_PORTS.contains(&port) {
        return None;
    }

    let mut warning = None;
    let host = if let Some((_, name)) = names.iter().find(|(given, _)| *given == address.ip()) {
        name.clone()
    } else if !address.ip().is_loopback() {
        HostName::Address(address.ip())
    } else if is_served_on_the_host(port) {
        warning = Some(RUNS_OUTSIDE.to_owned());
        HostName::Name("localhost".to_owned())
    } else {
        return None;
    };

    if network.verdict(&host, port).is_ok() {
        return None;
    }
    let subject = format!("{host}:{port}");
    let what = format!("could not reach {subject}");
    if let Some(denial) = network.denial(&host, Some(port)) {
        return Some(Hint { subject, what, fix: None, warning: Some(denial.message) });
    }
    let fix = Some(format!("--allow-host {subject}"));
    Some(Hint { subject, what, fix, warning })
}

/// Whether a program outside the run listens on this TCP port.
fn is_served_on_the_host(port: u16) -> bool {
    let ending = format!(":{port:04X}");
    let is_listener = |line: &str| {
        let columns: Vec<&str> = line.split_whitespace().collect();
        matches!(columns[..], [_number, local, _remote, LISTENING, ..] if local.ends_with(&ending))
    };
    // A table is missing if its protocol is. One that cannot be read only costs a hint.
    ["/proc/net/tcp", "/proc/net/tcp6"]
        .iter()
        .any(|table| fs::read_to_string(table).is_ok_and(|table| table.lines().any(is_listener)))
}
