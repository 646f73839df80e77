//! Which proxy, if any, the user's environment variables choose for a host.

use std::net::IpAddr;

use hardpan_envelope::HostName;
use hardpan_host::Host;

use super::Proxy;
use crate::opening::Opening;

/// In each of these lists, the first variable that is set counts.
const HTTP_VARIABLES: &[&str] = &["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
const HTTPS_VARIABLES: &[&str] = &["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const NO_PROXY_VARIABLES: &[&str] = &["no_proxy", "NO_PROXY"];

/// The variable with this name has a proxy's URL that hardpan cannot use. The URL is left out of the
/// message, since it may have a password.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0} is not an http://, https://, socks4:// or socks5:// proxy")]
pub struct BadProxy(&'static str);

/// The user's proxies, and the hosts that are reached without them.
#[derive(Clone, Default)]
pub(crate) struct ProxySettings {
    /// The proxy for plain HTTP.
    http: Option<Proxy>,
    /// The proxy for every other protocol.
    https: Option<Proxy>,
    /// The value of `NO_PROXY`.
    no_proxy: String,
}

impl ProxySettings {
    pub(crate) fn from_environment(host: &Host) -> Result<Self, BadProxy> {
        let no_proxy = match first_variable(host, NO_PROXY_VARIABLES) {
            Some((_, list)) => list,
            None => String::new(),
        };
        Ok(Self {
            http: proxy_from(host, HTTP_VARIABLES)?,
            https: proxy_from(host, HTTPS_VARIABLES)?,
            no_proxy,
        })
    }

    /// The proxy through which `host` and `port` are reached, or `None` to connect directly.
    pub(crate) fn for_host(&self, host: &HostName, port: u16, opening: Opening) -> Option<&Proxy> {
        // To a proxy, a loopback address would mean the proxy's own machine.
        let mut entries = self.no_proxy.split([',', ' ']);
        if host.is_loopback() || entries.any(|entry| no_proxy_matches(entry, host, port)) {
            return None;
        }
        match opening {
            Opening::Http1 | Opening::Http2 | Opening::WebSocket => self.http.as_ref(),
            Opening::Tls | Opening::Other => self.https.as_ref(),
        }
    }
}

/// The name and value of the first of these variables that is set.
fn first_variable(host: &Host, names: &[&'static str]) -> Option<(&'static str, String)> {
    names.iter().find_map(|&name| {
        let value = host.variable(name)?;
        Some((name, value.to_string_lossy().into_owned()))
    })
}

fn proxy_from(host: &Host, variables: &[&'static str]) -> Result<Option<Proxy>, BadProxy> {
    let Some((name, url)) = first_variable(host, variables) else { return Ok(None) };
    let proxy = Proxy::parse(&url).ok_or(BadProxy(name))?;
    Ok(Some(proxy))
}

/// Whether one entry of `NO_PROXY` covers `host` and `port`.
///
/// An entry is `*`, a name with all the names below it, an address, or a prefix such as `10.0.0.0/8`.
/// It may have a port.
fn no_proxy_matches(entry: &str, host: &HostName, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let (listed, prefix_length) = match entry.split_once('/') {
        // With a length that is no number, the entry stands for the one address.
        Some((address, length)) => (address, length.parse::<u32>().ok()),
        None => (entry, None),
    };
    let listed = listed.trim_start_matches(['*', '.']);
    let Some((listed, listed_port)) = HostName::with_port(listed) else { return false };
    if listed_port.is_some_and(|listed_port| listed_port != port) {
        return false;
    }

    match (&listed, host) {
        (HostName::Name(domain), HostName::Name(name)) => {
            name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }
        (HostName::Address(network), HostName::Address(address)) => {
            is_in_prefix(*address, *network, prefix_length)
        }
        (HostName::Name(_), HostName::Address(_)) | (HostName::Address(_), HostName::Name(_)) => {
            false
        }
    }
}

/// Whether the two addresses agree in their first `length` bits, or in all of them if that is `None`.
fn is_in_prefix(address: IpAddr, network: IpAddr, length: Option<u32>) -> bool {
    let (equal_bits, width) = match (address, network) {
        (IpAddr::V4(address), IpAddr::V4(network)) => {
            ((address.to_bits() ^ network.to_bits()).leading_zeros(), u32::BITS)
        }
        (IpAddr::V6(address), IpAddr::V6(network)) => {
            ((address.to_bits() ^ network.to_bits()).leading_zeros(), u128::BITS)
        }
        (IpAddr::V4(_), IpAddr::V6(_)) | (IpAddr::V6(_), IpAddr::V4(_)) => return false,
    };
    equal_bits >= length.unwrap_or(width).min(width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_curl_and_go_read_it() {
        for (entry, target, expected) in [
            ("*", "a.example:443", true),
            ("example.org", "a.example.org:443", true),
            (".example.org", "example.org:443", true),
            ("*.example.org", "badexample.org:443", false),
            ("example.org:80", "example.org:443", false),
            ("10.0.0.0/8", "10.2.3.4:443", true),
            ("10.0.0.0/8", "11.2.3.4:443", false),
            ("10.0.0.1", "10.0.0.1:443", true),
            ("10.0.0.1", "10.0.0.2:443", false),
            ("::/0", "[2001:db8::1]:443", true),
            ("", "a.example:443", false),
        ] {
            let (host, port) = HostName::with_port(target).unwrap();
            let is_matched = no_proxy_matches(entry, &host, port.unwrap());
            assert_eq!(is_matched, expected, "{entry} for {target}");
        }
    }
}
