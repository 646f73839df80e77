//! The sandbox's network namespace: a loopback, and the sockets through which the caller serves it.

use std::io;
use std::net::{SocketAddr, TcpListener, UdpSocket};

use rustix::net::{self, AddressFamily, SocketFlags, SocketType, socket_with};

use crate::error::{Error, Step};
use crate::plan::{Network, RESOLVER};
use crate::{netlink, sys};

/// Brings up the loopback interface, and returns the resolver's socket on it.
pub(super) fn open_resolver() -> Result<UdpSocket, Error> {
    const STEP: &str = "open the run's resolver";
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)
        .step(STEP)?;
    // In a new namespace `lo` is down, and gets 127.0.0.1 only when it comes up.
    sys::namespaces::bring_up_loopback(&socket).step("bring up the run's loopback")?;
    // A port below 1024 takes a capability, which pid 1 still has in this namespace.
    net::bind(&socket, &RESOLVER).step(STEP)?;
    Ok(socket.into())
}

/// Adds the addresses and the route that the plan asks for, and returns its listeners.
pub(super) fn configure(network: &Network) -> Result<Vec<TcpListener>, Error> {
    for &address in &network.addresses {
        netlink::open()
            .and_then(|socket| netlink::add_loopback_address(&socket, address))
            .step(&format!("give the run the address {address}"))?;
    }
    if network.has_every_address {
        netlink::open()
            .and_then(|socket| netlink::route_all_to_loopback(&socket))
            .step("route every address to the run's loopback")?;
    }

    let mut listeners = Vec::new();
    for &address in &network.listeners {
        match listen(address) {
            Ok(listener) => listeners.push(listener),
            // The kernel may have no IPv6.
            Err(_) if address.is_ipv6() && address.ip().is_loopback() => {}
            Err(error) => {
                return Err(Error::in_step(format!("listen on {address} in the run"), error));
            }
        }
    }
    Ok(listeners)
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    // Listening again sets the backlog. The command can connect before the caller starts to accept.
    net::listen(&listener, libc::SOMAXCONN)?;
    Ok(listener)
}
