//! Deciding whether one setting may go into a run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use hardpan_envelope::{HostName, Network, is_secret_name};

use super::placeholder::variable_in;

type Variables = BTreeMap<OsString, OsString>;

/// The letters of the keys that name a proxy, after any section's name.
const PROXY_KEYS: [&str; 8] = [
    "proxy",
    "httpproxy",
    "httpsproxy",
    "allproxy",
    "proxyservers",
    "proxyhost",
    "socksproxyhost",
    "proxyport",
];

/// The values that only turn something on or off.
const SWITCHES: [&str; 10] =
    ["true", "false", "yes", "no", "on", "off", "enabled", "disabled", "0", "1"];

/// What a run will have, as far as that decides which settings are of use in it.
pub(crate) struct Filter<'a> {
    pub(crate) network: Network,
    /// The caller's variables.
    pub(crate) outside: &'a Variables,
    /// The run's.
    pub(crate) inside: Variables,
}

impl Filter<'_> {
    /// Whether a run may have the setting `key` with this `value`, which has no quotes.
    pub(crate) fn keeps(&self, key: &[u8], value: &[u8]) -> bool {
        if is_proxy_key(key) {
            return self.reaches_proxy(value);
        }
        // Such as `MAX_TOKENS`. Under any other secret's name, a number may be a password.
        let is_count =
            key.to_ascii_lowercase().ends_with(b"tokens") && value.iter().all(u8::is_ascii_digit);
        !is_secret_name(key) || is_count || self.is_harmless(value)
    }

    /// Whether a value is no credential, whatever its key is called.
    pub(crate) fn is_harmless(&self, value: &[u8]) -> bool {
        let is_boolean = SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word.as_bytes()));
        // These name cargo's own ways to find a token, and some take arguments.
        let is_provider = value.starts_with(b"cargo:") && !value.contains(&b' ');
        is_boolean || is_provider || self.is_usable_placeholder(value)
    }

    /// Whether a value only stands for a variable, which a run has if its caller does. Yarn refuses to start
    /// if one is missing.
    pub(crate) fn is_usable_placeholder(&self, value: &[u8]) -> bool {
        let Some(name) = variable_in(value).map(OsStr::from_bytes) else { return false };
        self.inside.contains_key(name) || !self.outside.contains_key(name)
    }

    /// Whether the envelope lets a run connect to the proxy at this address. Any other is left out, and the
    /// relay goes through the caller's own.
    pub(crate) fn reaches_proxy(&self, address: &[u8]) -> bool {
        // These turn a proxy off.
        if matches!(address, b"" | b"false" | b"null") {
            return true;
        }
        self.reaches(address, None)
    }

    /// Whether the envelope allows the host and port in a URL, or in an address such as `git@host:path`.
    pub(crate) fn reaches(&self, address: &[u8], default_port: Option<u16>) -> bool {
        let after_scheme = address.split_once_str("://").map_or(address, |(_, rest)| rest);
        let authority = after_scheme.split_str("/").next().unwrap_or_default();
        let authority = authority.rsplit_str("@").next().unwrap_or_default().to_str_lossy();
        let before_path = || Some((HostName::parse(authority.split(':').next()?)?, None));
        let Some((host, port)) = HostName::with_port(&authority).or_else(before_path) else {
            return false;
        };
        port.or(default_port).is_some_and(|port| self.network.verdict(&host, port).is_ok())
    }
}

pub(crate) fn is_proxy_key(key: &[u8]) -> bool {
    let name = key.rsplit_str(".").next().unwrap_or_default();
    let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic());
    let letters: Vec<u8> = letters.map(u8::to_ascii_lowercase).collect();
    PROXY_KEYS.iter().any(|known| letters == known.as_bytes())
}
