//! The user's upstream proxy. Its login is used here, and never enters the run.

mod http;
pub(crate) mod settings;
mod socks4;
mod socks5;
mod tls;

use std::io;
use std::net::{TcpStream, ToSocketAddrs};

use hardpan_envelope::HostName;
use hyper::Request;
use hyper::header::PROXY_AUTHORIZATION;
use hyper::http::uri::{PathAndQuery, Uri};
use percent_encoding::percent_decode_str;

use crate::resolve::Resolved;
use crate::tcp;
use crate::tls::roots::Roots;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scheme {
    Http,
    Https,
    /// The proxy is given an address.
    Socks4,
    /// The proxy is given the name.
    Socks4a,
    Socks5,
}

impl Scheme {
    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "http" => Some(Self::Http),
            "https" => Some(Self::Https),
            "socks" | "socks4" => Some(Self::Socks4),
            "socks4a" => Some(Self::Socks4a),
            "socks5" | "socks5h" => Some(Self::Socks5),
            _ => None,
        }
    }

    /// The port that curl takes if none is given.
    fn default_port(self) -> u16 {
        match self {
            Self::Https => 443,
            Self::Http | Self::Socks4 | Self::Socks4a | Self::Socks5 => 1080,
        }
    }
}

/// The user name and password of a proxy's URL, percent-decoded.
#[derive(Clone, Debug, PartialEq)]
struct Login {
    user: Vec<u8>,
    password: Vec<u8>,
}

impl Login {
    /// Reads `USER` or `USER:PASSWORD`.
    fn parse(userinfo: &str) -> Self {
        let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
        Self {
            user: percent_decode_str(user).collect(),
            password: percent_decode_str(password).collect(),
        }
    }
}

/// One proxy server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Proxy {
    scheme: Scheme,
    host: HostName,
    port: u16,
    login: Option<Login>,
}

impl Proxy {
    /// Reads `[SCHEME://][USER[:PASSWORD]@]HOST[:PORT][/]`.
    fn parse(url: &str) -> Option<Self> {
        let url = url.trim();
        let (scheme, authority) = url.split_once("://").unwrap_or(("http", url));
        let scheme = Scheme::parse(scheme)?;

        let (login, server) = match authority.rsplit_once('@') {
            Some((userinfo, server)) => (Some(Login::parse(userinfo)), server),
            None => (None, authority),
        };
        let (host, port) = HostName::with_port(server.trim_end_matches('/'))?;
        let port = port.unwrap_or(scheme.default_port());

        Some(Self { scheme, host, port, login })
    }

    /// Whether it takes plain HTTP as requests. Many refuse a tunnel to port 80.
    pub(crate) fn takes_requests(&self) -> bool {
        matches!(self.scheme, Scheme::Http | Scheme::Https)
    }

    /// Whether it cannot be given a name.
    pub(crate) fn needs_address(&self) -> bool {
        self.scheme == Scheme::Socks4
    }

    /// Makes a request for `host` and `port` into one for this proxy.
    pub(crate) fn address_request<B>(&self, request: &mut Request<B>, host: &HostName, port: u16) {
        let authority = if port == 80 { host.to_string() } else { format!("{host}:{port}") };
        let target =
            request.uri().path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
        let uri = Uri::builder().scheme("http").authority(authority).path_and_query(target);
        *request.uri_mut() = uri.build().expect("each part has been parsed");

        if let Some(login) = &self.login {
            let value = http::authorization(login).try_into().expect("base64 is printable");
            request.headers_mut().insert(PROXY_AUTHORIZATION, value);
        }
    }

    /// Opens a connection to the proxy itself.
    pub(crate) fn connect(&self, roots: &Roots) -> io::Result<TcpStream> {
        let connect = || {
            let addresses = format!("{}:{}", self.host, self.port).to_socket_addrs()?;
            let stream = tcp::connect(&Vec::from_iter(addresses))?;
            if self.scheme == Scheme::Https {
                tls::wrap(stream, &self.host, roots)
            } else {
                Ok(stream)
            }
        };
        connect().map_err(|error| io::Error::other(self.describe(&error)))
    }

    /// Opens a connection to `host` and `port` through the proxy. `addresses` are those that the name has
    /// here. If the proxy's own rules forbid that, the error is `PermissionDenied`.
    pub(crate) fn tunnel(
        &self,
        host: &HostName,
        port: u16,
        addresses: &[Resolved],
        roots: &Roots,
    ) -> io::Result<TcpStream> {
        let mut stream = self.connect(roots)?;
        stream.set_read_timeout(Some(tcp::LONG_TIMEOUT))?;

        let login = self.login.as_ref();
        let handshake = match self.scheme {
            Scheme::Http | Scheme::Https => http::handshake(&mut stream, login, host, port),
            Scheme::Socks4 => socks4::handshake_by_address(&mut stream, login, addresses, port),
            Scheme::Socks4a => socks4::handshake(&mut stream, login, host, port),
            Scheme::Socks5 => socks5::handshake(&mut stream, login, host, port),
        };
        handshake.map_err(|error| io::Error::new(error.kind(), self.describe(&error)))?;
        Ok(stream)
    }

    fn describe(&self, error: &io::Error) -> String {
        format!("the proxy {}:{}: {error}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_decoded_and_other_schemes_are_refused() {
        let expected = Proxy {
            scheme: Scheme::Http,
            host: HostName::Name("proxy.example".into()),
            port: 3128,
            login: Some(Login { user: b"me".to_vec(), password: b"p@ss:%".to_vec() }),
        };
        assert_eq!(Proxy::parse("me:p%40ss:%@proxy.example:3128/"), Some(expected));
        assert_eq!(Proxy::parse("ftp://proxy.example"), None);
    }

    #[test]
    fn a_proxy_with_no_port_has_the_one_that_curl_takes() {
        let urls = [
            "proxy.example",
            "http://proxy.example/",
            "socks4://proxy.example",
            "https://proxy.example",
        ];
        assert_eq!(urls.map(|url| Proxy::parse(url).unwrap().port), [1080, 1080, 1080, 443]);
    }
}
