//! Telling from a client's first bytes which protocol it speaks, without taking them from the socket.

use std::net::TcpStream;
use std::time::Duration;

use memchr::memmem;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::shutdown::ShutdownSignal;

/// How many bytes are looked at. Nearly every client sends its whole head at once, and in less.
const MOST_PEEKED: usize = 8 * 1024;
const TLS_HANDSHAKE: u8 = 22;
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2";

/// How a client begins. This only chooses a way to relay it: whatever is let through is checked on that way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Opening {
    Tls,
    Http1,
    /// HTTP/1, with a request for a WebSocket.
    WebSocket,
    /// HTTP/2 with no TLS.
    Http2,
    /// Another protocol, or one in which the server speaks first.
    Other,
}

impl Opening {
    /// Waits for the client to speak, for as long as `patience` or else as the run lasts. Returns `None` if
    /// it has not.
    pub(crate) fn wait_for(
        client: &TcpStream,
        patience: Option<Duration>,
        shutdown: &ShutdownSignal,
    ) -> Option<Self> {
        let timeout = patience.map(|time| Timespec::try_from(time).expect("it is short"));
        let mut polled = [PollFd::new(client, PollFlags::IN), PollFd::new(shutdown, PollFlags::IN)];
        // After an error, the relay finds for itself that the connection is of no use.
        retry_on_intr(|| poll(&mut polled, timeout.as_ref())).ok()?;
        if polled[0].revents().is_empty() {
            return None;
        }
        let mut start = vec![0; MOST_PEEKED];
        let length = client.peek(&mut start).ok().filter(|&length| length > 0)?;
        Some(Self::of(&start[..length]))
    }

    pub(crate) fn of(start: &[u8]) -> Self {
        if matches!(start, [TLS_HANDSHAKE] | [TLS_HANDSHAKE, 3, ..]) {
            return Self::Tls;
        }
        if start.starts_with(HTTP2_PREFACE) {
            return Self::Http2;
        }
        let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let mut words = line.trim_ascii_end().split(|&byte| byte == b' ');
        let has_method = words.next().is_some_and(|word| word.iter().all(u8::is_ascii_uppercase));
        let is_http = match (words.next(), words.next()) {
            (Some(_), Some(version)) => version.starts_with(b"HTTP/1."),
            // The line has not ended yet.
            (Some(target), None) => target.starts_with(b"/") && line.len() == start.len(),
            (None, _) => false,
        };
        if !has_method || !is_http {
            return Self::Other;
        }
        let asks_for_websocket =
            memmem::find(&start.to_ascii_lowercase(), b"\nupgrade: websocket").is_some();
        if asks_for_websocket { Self::WebSocket } else { Self::Http1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_protocol_is_told_by_its_start() {
        for (start, expected) in [
            (&b"\x16\x03\x01"[..], Opening::Tls),
            (b"GET / HTTP/1.1\r\nHost: a\r\n", Opening::Http1),
            (b"GET /a-long-path", Opening::Http1),
            (b"GET / HTTP/1.1\r\nUpgrade: WebSocket\r\n", Opening::WebSocket),
            (b"PRI * HTTP/2.0\r\n", Opening::Http2),
            (b"GET /key\r\n", Opening::Other),
            (b"SSH-2.0-OpenSSH_9.2 Debian\r\n", Opening::Other),
            (b"\x16\0\0\0", Opening::Other),
        ] {
            assert_eq!(Opening::of(start), expected, "{}", start.escape_ascii());
        }
    }
}
