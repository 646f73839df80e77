//! A run's `/etc/resolv.conf` and `/etc/hosts`, which send its lookups to hardpan's stub resolver.

use std::net::IpAddr;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::{HostName, Network, Origin};
use hardpan_host::read_small;

use super::settings::Content;
use crate::builder::Builder;

/// With `search .`, the C library appends no domain to a name.
const RESOLV_CONF: &[u8] = b"nameserver 127.0.0.1\nsearch .\n";
const LOCAL_ADDRESSES: [&[u8]; 3] = [b"127.0.0.1", b"::1", b"0.0.0.0"];
/// Debian gives a machine's name this address. With 127.0.0.1, a reverse lookup would say `localhost`.
const OWN_ADDRESS: &[u8] = b"127.0.1.1";

impl Builder<'_> {
    pub(crate) fn add_resolver_files(&mut self) {
        let origin = Origin::BuiltIn("the run's own resolver");
        let resolv_conf = Content::Changed(RESOLV_CONF.to_vec());
        self.show_settings(Path::new("/etc/resolv.conf"), resolv_conf, &origin);

        // If the file cannot be read, the host's stays in view. Its names then lead to addresses that
        // the run cannot reach, which grants nothing.
        let file = Path::new("/etc/hosts");
        let Ok(hosts) = read_small(file) else { return };
        let uname = rustix::system::uname();
        let own_name = uname.nodename().to_bytes();
        if let Some(changed) = hosts_for_run(&hosts, own_name, &self.envelope.network()) {
            self.show_settings(file, Content::Changed(changed), &origin);
        }
    }
}

/// `/etc/hosts` as a run on the machine `own_name` needs it, or `None` if it needs no change.
///
/// The C library asks no resolver about a name in this file. The run would go straight to its address,
/// which the run's network namespace does not have. So other hosts' names are left to the resolver,
/// and this machine's get an address on the loopback, at which a server can listen.
fn hosts_for_run(hosts: &[u8], own_name: &[u8], network: &Network) -> Option<Vec<u8>> {
    let mut kept = Vec::new();
    let mut is_changed = false;
    for line in hosts.lines() {
        let (entry, _comment) = line.split_once_str("#").unwrap_or((line, b""));
        let words: Vec<_> = entry.fields().collect();
        let Some((&address, names)) = words.split_first() else { continue };

        let is_this_machine = names.iter().any(|name| name.eq_ignore_ascii_case(own_name));
        let is_standard_ipv6 = names.iter().any(|name| name.starts_with(b"ip6-"));
        let unrelayed = names.iter().copied().filter(|name| !is_relayed(name, network));

        // The names stay on one line, since the first is the canonical one of them all.
        let mut line_for_run = Vec::new();
        if is_standard_ipv6 || (is_this_machine && is_in_run(address, network)) {
            line_for_run.extend(&words);
        } else if is_this_machine {
            line_for_run.push(OWN_ADDRESS);
            line_for_run.extend(unrelayed);
        } else if LOCAL_ADDRESSES.contains(&address) {
            line_for_run.push(address);
            line_for_run.extend(unrelayed);
        }

        is_changed |= !names.is_empty() && line_for_run != words;
        if line_for_run.len() > 1 {
            kept.extend(bstr::join(" ", line_for_run));
            kept.push(b'\n');
        }
    }
    is_changed.then_some(kept)
}

/// Whether the run's network namespace has `address`. It has those that the envelope allows.
fn is_in_run(address: &[u8], network: &Network) -> bool {
    let Ok(address) = address.to_str_lossy().parse::<IpAddr>() else { return false };
    let is_allowed = || network.fixed_addresses().iter().any(|(fixed, _)| fixed.ip() == address);
    address.is_loopback() || address.is_unspecified() || is_allowed()
}

/// Whether the envelope allows a name that the run can only reach by asking the resolver.
fn is_relayed(name: &[u8], network: &Network) -> bool {
    let Some(name) = HostName::parse(&name.to_str_lossy()) else { return false };
    !name.is_localhost() && network.ports(&name).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_box(hosts: &str) -> Option<String> {
        let changed = hosts_for_run(hosts.as_bytes(), b"box", &Network::default())?;
        Some(String::from_utf8(changed).unwrap())
    }

    #[test]
    fn a_file_with_only_the_loopback_needs_no_copy() {
        let hosts = "127.0.0.1\tlocalhost\r\n127.0.1.1 box.lan box # us\n\nff02::1 ip6-allnodes\n";
        assert_eq!(on_box(hosts), None);
    }

    #[test]
    fn the_machine_moves_to_the_loopback_with_its_aliases_and_other_hosts_go() {
        for address in ["192.0.2.5", "2001:db8::5", "fe80::5%eth0"] {
            let hosts = format!("::1 localhost\n{address} box.lan BOX\n192.0.2.6 printer\n");
            assert_eq!(on_box(&hosts).unwrap(), "::1 localhost\n127.0.1.1 box.lan BOX\n");
        }
    }
}
