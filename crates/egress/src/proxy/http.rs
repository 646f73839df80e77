//! Asking an HTTP proxy for a tunnel, with `CONNECT` (RFC 9110, section 9.3.6).

use std::io::{self, ErrorKind, Write};
use std::net::TcpStream;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hardpan_envelope::HostName;

use super::Login;
use crate::tcp;

const MAX_RESPONSE_SIZE: usize = 16 * 1024;
const MAX_HEADERS: usize = 100;
const FORBIDDEN: u16 = 403;
const METHOD_NOT_ALLOWED: u16 = 405;
const LOGIN_REQUIRED: u16 = 407;

/// Turns a new connection to the proxy into a tunnel to `host` and `port`.
pub(super) fn handshake(
    stream: &mut TcpStream,
    login: Option<&Login>,
    host: &HostName,
    port: u16,
) -> io::Result<()> {
    let mut request = format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n");
    if let Some(login) = login {
        request += &format!("Proxy-Authorization: {}\r\n", authorization(login));
    }
    request += "\r\n";
    stream.write_all(request.as_bytes())?;

    let response = read_response_head(stream)?;
    match status_code(&response) {
        Some(200..300) => Ok(()),
        Some(code @ (FORBIDDEN | METHOD_NOT_ALLOWED)) => {
            Err(io::Error::new(ErrorKind::PermissionDenied, format!("it answered {code}")))
        }
        Some(LOGIN_REQUIRED) => {
            Err(io::Error::other("it answered 407; check the login in its URL"))
        }
        Some(code) => Err(io::Error::other(format!("it answered {code}"))),
        None => Err(io::Error::other("its answer is not HTTP")),
    }
}

/// The value of `Proxy-Authorization`.
pub(super) fn authorization(login: &Login) -> String {
    let Login { user, password } = login;
    format!("Basic {}", BASE64_STANDARD.encode([user.as_slice(), b":", password].concat()))
}

/// Reads up to the blank line. It reads one byte at a time, since what follows is the server's, and
/// has to stay in the socket for the relay.
fn read_response_head(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while head.len() < MAX_RESPONSE_SIZE {
        let [byte] = tcp::read_array(stream)?;
        head.push(byte);
        if head.ends_with(b"\n\r\n") || head.ends_with(b"\n\n") {
            break;
        }
    }
    Ok(head)
}

/// The status of a response, or `None` if `head` is malformed or incomplete.
fn status_code(head: &[u8]) -> Option<u16> {
    let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut response = httparse::Response::new(&mut headers);
    match response.parse(head) {
        Ok(httparse::Status::Complete(_)) => response.code,
        Ok(httparse::Status::Partial) | Err(_) => None,
    }
}
