//! The user's upstream proxy. Its login is used here, and never enters the run.

mod http;
pub(crate) mod settings;
mod socks5;

use std::io;
use std::net::{TcpStream, ToSocketAddrs};

use hardpan_envelope::HostName;
use percent_encoding::percent_decode_str;

use crate::tcp;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scheme {
    Http,
    Socks5,
}

impl Scheme {
    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "http" => Some(Self::Http),
            "socks5" | "socks5h" => Some(Self::Socks5),
            _ => None,
        }
    }

    fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Socks5 => 1080,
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
    /// The server's `HOST:PORT`.
    address: String,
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

        Some(Self { scheme, address: format!("{host}:{port}"), login })
    }

    /// Opens a connection to `host` and `port` through the proxy. An error names the proxy.
    pub(crate) fn tunnel(&self, host: &HostName, port: u16) -> io::Result<TcpStream> {
        self.connect(host, port)
            .map_err(|error| io::Error::other(format!("the proxy {}: {error}", self.address)))
    }

    fn connect(&self, host: &HostName, port: u16) -> io::Result<TcpStream> {
        let addresses: Vec<_> = self.address.to_socket_addrs()?.collect();
        let mut stream = tcp::connect(&addresses)?;
        stream.set_read_timeout(Some(tcp::LONG_TIMEOUT))?;

        let login = self.login.as_ref();
        match self.scheme {
            Scheme::Http => http::handshake(&mut stream, login, host, port)?,
            Scheme::Socks5 => socks5::handshake(&mut stream, login, host, port)?,
        }
        Ok(stream)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_decoded_and_other_schemes_are_refused() {
        let expected = Proxy {
            scheme: Scheme::Http,
            address: "proxy.example:3128".into(),
            login: Some(Login { user: b"me".to_vec(), password: b"p@ss:%".to_vec() }),
        };
        assert_eq!(Proxy::parse("me:p%40ss:%@proxy.example:3128/"), Some(expected));
        assert_eq!(Proxy::parse("https://proxy.example"), None);
    }
}
