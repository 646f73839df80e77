//! Making sockets in the sandbox's network namespace, for the caller's [`SocketFactory`](crate::SocketFactory).

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

use crate::ipc::channel::Channel;
use crate::ipc::descriptors::OutgoingFds;
use crate::ipc::messages::{SocketReply, SocketRequest};

/// The init process's end of the channel for sockets.
pub(super) struct SocketServer(Channel<SocketReply, SocketRequest>);

impl SocketServer {
    /// Hands the plan's listeners over to the caller, and closes them here.
    pub(super) fn new(
        channel: Channel<SocketReply, SocketRequest>,
        listeners: Vec<TcpListener>,
    ) -> Self {
        // A message has room for only a few descriptors, and a plan may have many listeners.
        for listener in listeners {
            let mut fds = OutgoingFds::default();
            let reply = SocketReply::Listener(fds.add(&listener));
            channel.send_with(&reply, &fds);
        }
        channel.send(&SocketReply::NoMoreListeners);
        Self(channel)
    }

    /// Answers one request for a socket. It is an error if the channel has closed.
    pub(super) fn serve_request(&self) -> io::Result<()> {
        let (request, _) = self.0.receive()?.ok_or(Errno::PIPE)?;
        let (family, kind) = match request {
            SocketRequest::Ipv4 => (AddressFamily::INET, SocketType::STREAM),
            SocketRequest::Ipv6 => (AddressFamily::INET6, SocketType::STREAM),
            SocketRequest::Netlink => (AddressFamily::NETLINK, SocketType::RAW),
        };
        match socket_with(family, kind, SocketFlags::CLOEXEC, None) {
            Ok(socket) => {
                let mut fds = OutgoingFds::default();
                let reply = SocketReply::Socket(fds.add(&socket));
                self.0.send_with(&reply, &fds);
            }
            // The kernel may have no IPv6.
            Err(_) => self.0.send(&SocketReply::NoSocket),
        }
        Ok(())
    }
}

impl AsFd for SocketServer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
