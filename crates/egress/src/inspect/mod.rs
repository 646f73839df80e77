//! Checks that the TLS server name (SNI) or HTTP `Host` on a connection is the name that was allowed.
//! One address often serves many names, so the address alone does not say which host is reached.
//!
//! No bytes are held back for the check, since that could stall another protocol. A server acts only
//! on a whole ClientHello or a whole set of headers, so it is enough to refuse the bytes that would
//! complete a wrong one.

mod http;
#[cfg(test)]
mod tests;
mod tls;

use std::fmt;

use hardpan_envelope::{Denial, HostName, Origin};

/// The largest ClientHello, and the largest HTTP request line with its headers.
pub(crate) const MAX_HEAD_SIZE: usize = 64 * 1024;
/// The most headers in an HTTP request.
pub(crate) const MAX_HEADERS: usize = 256;

/// The place in a protocol where a client names the host that it wants.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NameField {
    TlsServerName,
    HttpHost,
}

impl fmt::Display for NameField {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::TlsServerName => "TLS server name",
            Self::HttpHost => "HTTP host",
        })
    }
}

/// Why a connection is cut off.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Violation {
    /// The client named a host that this connection is not for.
    WrongName { field: NameField, name: String },
    /// The client speaks TLS or HTTP, but which host it names cannot be told.
    Malformed(NameField),
}

impl Violation {
    /// The denial to record for a connection to `host` and `port`.
    pub(crate) fn denial(self, host: &HostName, port: u16) -> Denial {
        let (message, hint) = match self {
            Self::WrongName { field, name } => (
                format!("a connection to {host}:{port} gave the {field} {name:.100}"),
                "connect to a host by its own name".to_owned(),
            ),
            Self::Malformed(field) => (
                format!("the {field} of a connection to {host}:{port} cannot be read"),
                format!("keep it well formed, and within {MAX_HEAD_SIZE} bytes"),
            ),
        };
        let origin = Origin::BuiltIn("a connection keeps to its host's name");
        Denial::new("network.names".to_owned(), origin, message, hint)
    }
}

/// Says whether a connection may name this host.
type NameFilter<'a> = &'a dyn Fn(&HostName) -> bool;

/// Whether a parser needs to see the rest of the stream.
#[derive(Clone, Copy, PartialEq)]
enum Progress {
    NeedsMore,
    /// The rest is encrypted, or is another protocol.
    Done,
}

enum State {
    /// The run has sent nothing yet.
    Start,
    Tls(tls::ClientHelloParser),
    Http(http::RequestParser),
    /// Nothing more can be learned from the stream.
    Done,
}

/// Follows what a run sends on one connection.
pub(crate) struct Inspector<'a> {
    accepts: NameFilter<'a>,
    state: State,
}

impl<'a> Inspector<'a> {
    pub(crate) fn new(accepts: NameFilter<'a>) -> Self {
        Self { accepts, state: State::Start }
    }

    /// Checks the next bytes of the stream. They may be passed on only if this returns `Ok`. The
    /// verdict does not depend on how the stream is cut into pieces.
    pub(crate) fn observe(&mut self, bytes: &[u8]) -> Result<(), Violation> {
        if let State::Start = self.state {
            self.state = match bytes.first() {
                None => State::Start,
                Some(&tls::HANDSHAKE) => State::Tls(tls::ClientHelloParser::default()),
                Some(_) => State::Http(http::RequestParser::default()),
            };
        }

        let progress = match &mut self.state {
            State::Tls(parser) => parser.feed(bytes, self.accepts)?,
            State::Http(parser) => parser.feed(bytes, self.accepts)?,
            State::Start | State::Done => return Ok(()),
        };
        if progress == Progress::Done {
            self.state = State::Done;
        }
        Ok(())
    }
}

/// Checks the `HOST` or `HOST:PORT` that a client gave in `field`. What is no host name is refused.
fn check_name(field: NameField, claimed: &[u8], accepts: NameFilter) -> Result<(), Violation> {
    let name = String::from_utf8_lossy(claimed);
    let is_accepted = HostName::with_port(&name).is_some_and(|(host, _port)| accepts(&host));
    if !is_accepted {
        return Err(Violation::WrongName { field, name: name.into_owned() });
    }
    Ok(())
}
