//! Asking a SOCKS5 proxy for a tunnel (RFC 1928), with a user name and password if it wants them
//! (RFC 1929).

use std::io::{self, ErrorKind, Read, Write};
use std::net::{IpAddr, TcpStream};

use hardpan_envelope::HostName;

use super::Login;
use crate::tcp;

const VERSION: u8 = 5;
/// The exchange of the user name and password has a version of its own.
const LOGIN_VERSION: u8 = 1;
const METHOD_NONE: u8 = 0;
const METHOD_PASSWORD: u8 = 2;
const COMMAND_CONNECT: u8 = 1;
const RESERVED: u8 = 0;
const ADDRESS_IPV4: u8 = 1;
const ADDRESS_NAME: u8 = 3;
const ADDRESS_IPV6: u8 = 4;
const SUCCEEDED: u8 = 0;
const NOT_ALLOWED: u8 = 2;

/// Turns a new connection to the proxy into a tunnel to `host` and `port`.
pub(super) fn handshake(
    stream: &mut TcpStream,
    login: Option<&Login>,
    host: &HostName,
    port: u16,
) -> io::Result<()> {
    authenticate(stream, login)?;
    send_connect_request(stream, host, port)?;
    read_connect_reply(stream)
}

fn authenticate(stream: &mut TcpStream, login: Option<&Login>) -> io::Result<()> {
    let methods: &[u8] =
        if login.is_some() { &[METHOD_NONE, METHOD_PASSWORD] } else { &[METHOD_NONE] };
    let mut offer = vec![VERSION];
    push_with_length(&mut offer, methods)?;
    stream.write_all(&offer)?;

    let [_version, method] = tcp::read_array(stream)?;
    let is_accepted = match (method, login) {
        (METHOD_NONE, _) => true,
        (METHOD_PASSWORD, Some(login)) => send_login(stream, login)? == SUCCEEDED,
        _ => false,
    };
    if !is_accepted {
        return Err(io::Error::other("it refused the login"));
    }
    Ok(())
}

/// Sends the user name and password, and returns the status that the proxy answers with.
fn send_login(stream: &mut TcpStream, login: &Login) -> io::Result<u8> {
    let mut request = vec![LOGIN_VERSION];
    push_with_length(&mut request, &login.user)?;
    push_with_length(&mut request, &login.password)?;
    stream.write_all(&request)?;

    let [_version, status] = tcp::read_array(stream)?;
    Ok(status)
}

fn send_connect_request(stream: &mut TcpStream, host: &HostName, port: u16) -> io::Result<()> {
    let mut request = vec![VERSION, COMMAND_CONNECT, RESERVED];
    match host {
        HostName::Name(name) => {
            request.push(ADDRESS_NAME);
            push_with_length(&mut request, name.as_bytes())?;
        }
        HostName::Address(IpAddr::V4(address)) => {
            request.push(ADDRESS_IPV4);
            request.extend(address.octets());
        }
        HostName::Address(IpAddr::V6(address)) => {
            request.push(ADDRESS_IPV6);
            request.extend(address.octets());
        }
    }
    request.extend(port.to_be_bytes());
    stream.write_all(&request)
}

/// Reads the whole reply and no more, since what follows it is the server's.
fn read_connect_reply(stream: &mut TcpStream) -> io::Result<()> {
    // The reply ends in an address and a port. If the address is a name, its first byte is its length.
    let [_version, status, _reserved, address_type, first_byte] = tcp::read_array(stream)?;
    if status != SUCCEEDED {
        let kind =
            if status == NOT_ALLOWED { ErrorKind::PermissionDenied } else { ErrorKind::Other };
        return Err(io::Error::new(kind, format!("it answered {status}")));
    }

    // The address is of no use here, so a type that the RFC does not define is no error.
    let rest_of_address = match address_type {
        ..=ADDRESS_IPV4 => 4 - 1,
        ADDRESS_NAME => usize::from(first_byte),
        ADDRESS_IPV6.. => 16 - 1,
        _ => 0,
    };
    let mut address_and_port = vec![0; rest_of_address + size_of::<u16>()];
    stream.read_exact(&mut address_and_port)
}

/// Appends `field` after one byte that gives its length.
fn push_with_length(message: &mut Vec<u8>, field: &[u8]) -> io::Result<()> {
    let too_long = |_| io::Error::other("SOCKS5 takes no name or password of over 255 bytes");
    message.push(u8::try_from(field.len()).map_err(too_long)?);
    message.extend(field);
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn a_login_that_does_not_fit_is_refused_and_not_sent() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        for (length, fits) in [(255, true), (256, false)] {
            let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            let (mut proxy, _) = listener.accept().unwrap();
            proxy.write_all(&[LOGIN_VERSION, SUCCEEDED]).unwrap();

            let login = Login { user: b"me".to_vec(), password: vec![b'x'; length] };
            assert_eq!(send_login(&mut client, &login).is_ok(), fits, "{length}");

            client.shutdown(std::net::Shutdown::Write).unwrap();
            let mut sent = Vec::new();
            proxy.read_to_end(&mut sent).unwrap();
            assert_eq!(sent.ends_with(&login.password), fits, "{length}");
        }
    }
}
