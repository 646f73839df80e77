//! A run's `/etc/resolv.conf` and `/etc/hosts`, which send its lookups to hardpan's stub resolver.

use std::path::Path;

use bstr::ByteSlice;
use hardpan_envelope::{HostName, Network, Origin};
use hardpan_host::read_small;

use super::settings::Content;
use crate::builder::Builder;

/// With `search .`, the C library appends no domain to a name.
const RESOLV_CONF: &[u8] = b"nameserver 127.0.0.1\nsearch .\n";
const LOCAL_ADDRESSES: [&[u8]; 3] = [b"127.0.0.1", b"::1", b"0.0.0.0"];

impl Builder<'_> {
    pub(crate) fn add_resolver_files(&mut self) {
        let origin = Origin::BuiltIn("the run's own resolver");
        let resolv_conf = Content::Changed(RESOLV_CONF.to_vec());
        self.show_settings(Path::new("/etc/resolv.conf"), resolv_conf, &origin);

        // If the file cannot be read, the host's stays in view. Its names then lead to addresses that
        // the run cannot reach, which grants nothing.
        let file = Path::new("/etc/hosts");
        let Ok(hosts) = read_small(file) else { return };
        if let Some(filtered) = without_other_hosts(&hosts, &self.envelope.network()) {
            self.show_settings(file, Content::Changed(filtered), &origin);
        }
    }
}

/// `/etc/hosts` without the names that have to go to the resolver, or `None` if it has no such name.
///
/// The C library asks no resolver about a name in this file. The run would connect straight to its
/// address, at which nothing listens in the run's network namespace.
fn without_other_hosts(hosts: &[u8], network: &Network) -> Option<Vec<u8>> {
    let uname = rustix::system::uname();
    let own_name = uname.nodename().to_bytes();

    let mut kept = Vec::new();
    let mut has_dropped_any = false;
    for line in hosts.lines() {
        let (entry, _comment) = line.split_once_str("#").unwrap_or((line, b""));
        let words: Vec<_> = entry.fields().collect();
        let Some((&address, names)) = words.split_first() else { continue };

        let is_this_machine =
            names.iter().any(|name| *name == own_name || name.starts_with(b"ip6-"));
        let is_local = LOCAL_ADDRESSES.contains(&address);
        for name in names {
            if is_this_machine || (is_local && !is_relayed(name, network)) {
                kept.extend([address, b" ", name, b"\n"].concat());
            } else {
                has_dropped_any = true;
            }
        }
    }
    has_dropped_any.then_some(kept)
}

/// Whether the envelope allows a name that the run can only reach by asking the resolver.
fn is_relayed(name: &[u8], network: &Network) -> bool {
    let Some(name) = HostName::parse(&name.to_str_lossy()) else { return false };
    !name.is_localhost() && network.ports(&name).is_ok()
}
