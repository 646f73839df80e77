//! The caller's way into a sandbox's network namespace.
//!
//! A socket stays in the namespace that it was made in, whoever holds it. So the init process makes
//! the sockets, and the caller serves them from outside, where it also has the host's network.

use std::io;
use std::net::{IpAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::sync::Mutex;

use rustix::io::Errno;

use crate::ipc::channel::Channel;
use crate::ipc::descriptors::OutgoingFds;
use crate::ipc::messages::{Request, SocketReply, SocketRequest, ToInit};
use crate::netlink;

/// Sockets in a sandbox's network namespace.
pub struct NetworkSockets {
    /// The socket that is bound to [`RESOLVER`](crate::RESOLVER).
    pub resolver: UdpSocket,
    /// The listeners that the plan asked for.
    pub listeners: Vec<TcpListener>,
    /// Makes further sockets in the namespace.
    pub factory: SocketFactory,
}

/// Asks the init process for sockets. Several threads may share it.
pub struct SocketFactory(Mutex<Channel<SocketRequest, SocketReply>>);

impl NetworkSockets {
    /// Gets the listeners from the init process. If the sandbox has just ended there are none, and
    /// the factory can make no sockets.
    pub(super) fn request(to_init: &ToInit, resolver: UdpSocket) -> io::Result<Self> {
        let (channel, inits_end) = Channel::pair()?;
        let mut fds = OutgoingFds::default();
        let request = Request::ServeSockets(fds.add(&inits_end));
        to_init.send_with(&request, &fds);
        // With no copy left here, the init process's death ends the loop below.
        drop(inits_end);

        let mut listeners = Vec::new();
        while let Some((SocketReply::Listener(listener), mut fds)) = channel.receive()? {
            listeners.push(fds.take(&listener)?);
        }
        Ok(Self { resolver, listeners, factory: SocketFactory(Mutex::new(channel)) })
    }
}

impl SocketFactory {
    /// Makes a TCP socket, for IPv6 or else for IPv4. The caller owns the sandbox's user namespace,
    /// so it may bind the socket to any port.
    pub fn make(&self, is_ipv6: bool) -> io::Result<OwnedFd> {
        self.request(if is_ipv6 { &SocketRequest::Ipv6 } else { &SocketRequest::Ipv4 })
    }

    /// Gives the sandbox's loopback one more address, by the same right.
    pub fn add_address(&self, address: IpAddr) -> io::Result<()> {
        netlink::add_loopback_address(&self.request(&SocketRequest::Netlink)?, address)
    }

    fn request(&self, request: &SocketRequest) -> io::Result<OwnedFd> {
        // Holding the lock until the reply is in keeps each reply with its request.
        let channel = self.0.lock().expect("no holder panics");
        channel.send(request);
        match channel.receive()? {
            Some((SocketReply::Socket(socket), mut fds)) => fds.take(&socket),
            _ => Err(Errno::NETDOWN.into()),
        }
    }
}
