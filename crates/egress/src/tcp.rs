//! Opening and aborting TCP connections.

use std::io::{self, Read};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use rustix::net::sockopt;

/// How long an address gets to answer while there are others left to try.
const SHORT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the last address gets to answer.
pub(crate) const LONG_TIMEOUT: Duration = Duration::from_secs(30);

/// The run's own keepalive ends at the relay, so the relay keeps routers from forgetting a quiet
/// connection. It finds a server that has vanished after two minutes.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(30);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(15);
const KEEPALIVE_PROBES: u32 = 6;

/// Connects to the first of `addresses` that answers. If none does, the error is the last one's.
pub(crate) fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let stream = connect_to_first(addresses)?;
    sockopt::set_tcp_keepidle(&stream, KEEPALIVE_IDLE)?;
    sockopt::set_tcp_keepintvl(&stream, KEEPALIVE_INTERVAL)?;
    sockopt::set_tcp_keepcnt(&stream, KEEPALIVE_PROBES)?;
    sockopt::set_socket_keepalive(&stream, true)?;
    Ok(stream)
}

fn connect_to_first(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let Some((last, others)) = addresses.split_last() else {
        return Err(io::Error::other("the name has no address"));
    };
    for address in others {
        if let Ok(stream) = TcpStream::connect_timeout(address, SHORT_TIMEOUT) {
            return Ok(stream);
        }
    }
    TcpStream::connect_timeout(last, LONG_TIMEOUT)
}

/// A second handle on `stream`, for the current runtime. The first can still reset the connection.
pub(crate) fn to_async(stream: &TcpStream) -> io::Result<tokio::net::TcpStream> {
    stream.set_nonblocking(true)?;
    stream.set_nodelay(true)?;
    tokio::net::TcpStream::from_std(stream.try_clone()?)
}

/// Makes closing the stream send a reset, so that its peer sees an error and not an orderly end.
pub(crate) fn reset_on_close(stream: &TcpStream) {
    // If this fails the stream still closes, and only the peer's error is lost.
    let _ = sockopt::set_socket_linger(stream, Some(Duration::ZERO));
}

/// Resets a stream that another thread is relaying. What waits in its buffers is dropped, and that
/// thread wakes with an error.
pub(crate) fn reset_now(stream: &TcpStream) {
    // Connecting to AF_UNSPEC is how Linux aborts a connection without closing its descriptor.
    if rustix::net::connect_unspec(stream).is_err() {
        reset_on_close(stream);
        // This fails only if the connection has ended already.
        let _ = stream.shutdown(Shutdown::Both);
    }
}

/// Reads exactly `N` bytes, and leaves the rest in the socket.
pub(crate) fn read_array<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes)?;
    Ok(bytes)
}
