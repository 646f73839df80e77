//! Relaying a connection request by request, for a host that has a secret or a rule.
//!
//! hyper reads each request and writes it anew, so the server cannot find one that was not judged.
//!
//! | Module | Job |
//! | --- | --- |
//! | `serve` | The connection's life: TLS at both ends, hyper, and its end with the run |
//! | `exchange` | Every step of one request, in order |
//! | `judge` | Its host, and the request rules |
//! | `push` | The refs in a git push |
//! | `swap` | Putting a value in place of its stand-in |
//! | `upstream`, `lenient` | The connection to the server |
//! | `response` | Putting the stand-in back in the answer |
//! | `websocket` | The same after an upgrade |
//! | `body` | The bodies that pass between those |

mod body;
mod exchange;
mod judge;
mod lenient;
pub(crate) mod push;
pub(crate) mod response;
pub(crate) mod serve;
pub(crate) mod swap;
mod upstream;
pub(crate) mod websocket;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The version of HTTP on a connection. Both of its sides have the same.
#[derive(Clone, Copy, PartialEq)]
enum Version {
    Http1,
    Http2,
}

impl Version {
    /// Its name in ALPN.
    fn name(self) -> &'static [u8] {
        match self {
            Self::Http1 => b"http/1.1",
            Self::Http2 => b"h2",
        }
    }
}
