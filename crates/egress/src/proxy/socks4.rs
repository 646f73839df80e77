//! Asking a SOCKS4 proxy for a tunnel. Only with the extension SOCKS4a can it be given a name.

use std::io::{self, ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, TcpStream};

use hardpan_envelope::HostName;

use super::Login;
use crate::resolve::Resolved;
use crate::tcp;

const VERSION: u8 = 4;
const COMMAND_CONNECT: u8 = 1;
/// An address that no host has, which says that a name follows.
const NAME_FOLLOWS: Ipv4Addr = Ipv4Addr::new(0, 0, 0, 1);
const GRANTED: u8 = 90;
const REJECTED: u8 = 91;

/// Turns a new connection to the proxy into a tunnel to the first IPv4 address among `addresses`.
pub(super) fn handshake_by_address(
    stream: &mut TcpStream,
    login: Option<&Login>,
    addresses: &[Resolved],
    port: u16,
) -> io::Result<()> {
    let address = addresses.iter().map(|resolved| resolved.address).find(IpAddr::is_ipv4);
    let address =
        address.ok_or_else(|| io::Error::other("the name has no IPv4 address to give it"))?;
    handshake(stream, login, &HostName::Address(address), port)
}

/// Turns a new connection to the proxy into a tunnel to `host` and `port`.
pub(super) fn handshake(
    stream: &mut TcpStream,
    login: Option<&Login>,
    host: &HostName,
    port: u16,
) -> io::Result<()> {
    let (address, name) = match host {
        HostName::Address(IpAddr::V4(address)) => (*address, String::new()),
        HostName::Address(IpAddr::V6(_)) => {
            return Err(io::Error::other("it takes no IPv6 address"));
        }
        HostName::Name(name) => (NAME_FOLLOWS, format!("{name}\0")),
    };
    let mut request = vec![VERSION, COMMAND_CONNECT];
    request.extend(port.to_be_bytes());
    request.extend(address.octets());
    // The protocol has a user, and no password.
    request.extend(login.map_or(&[][..], |login| &login.user));
    request.push(0);
    request.extend(name.bytes());
    stream.write_all(&request)?;

    let [_version, status, ..] = tcp::read_array::<8>(stream)?;
    match status {
        GRANTED => Ok(()),
        REJECTED => {
            Err(io::Error::new(ErrorKind::PermissionDenied, format!("it answered {status}")))
        }
        _ => Err(io::Error::other(format!("it answered {status}"))),
    }
}
