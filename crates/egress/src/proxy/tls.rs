//! TLS to an `https://` proxy.
//!
//! The rest of the relay polls and resets plain sockets. So it gets one end of a connection on the
//! loopback, and a thread carries what is sent there to the proxy.

use std::io;
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use hardpan_envelope::HostName;

use crate::tcp;
use crate::tls::roots::Roots;

/// Checks the proxy at the other end of `stream`, and returns a socket whose bytes go there inside TLS.
pub(super) fn wrap(stream: TcpStream, proxy: &HostName, roots: &Roots) -> io::Result<TcpStream> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let handshake =
        async move { roots.handshake(tcp::to_async(&stream)?, proxy, Vec::new()).await };
    let mut encrypted = runtime.block_on(handshake)?;

    let (relays_end, own_end) = loopback_pair()?;
    std::thread::Builder::new().spawn(move || {
        let carried = runtime.block_on(async {
            tokio::io::copy_bidirectional(&mut tcp::to_async(&own_end)?, &mut encrypted).await
        });
        // Many proxies close without TLS's farewell.
        if carried.is_err_and(|error| error.kind() != io::ErrorKind::UnexpectedEof) {
            tcp::reset_on_close(&own_end);
        }
    })?;
    Ok(relays_end)
}

fn loopback_pair() -> io::Result<(TcpStream, TcpStream)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let one = TcpStream::connect(listener.local_addr()?)?;
    loop {
        // Any program on this machine could have connected first.
        let (other, peer) = listener.accept()?;
        if peer == one.local_addr()? {
            return Ok((one, other));
        }
    }
}
