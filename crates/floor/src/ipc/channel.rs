//! A socket that carries typed messages and descriptors between two processes.
//!
//! Each side takes the socket's closing as the other's death. That has none of the races of a
//! parent-death signal.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Seek, Write};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, Shutdown, SocketFlags, SocketType, recv, recvmsg, sendmsg,
    shutdown, socketpair,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::descriptors::{IncomingFds, OutgoingFds};
use crate::pipes::MOST_PIPES;
use crate::poll::{self, Interest};

const LONGEST_PACKET: usize = 16 * 1024;
/// The kernel takes at most 253 descriptors with a message.
const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(16 + MOST_PIPES));
/// How many milliseconds to wait for the kernel to take more descriptors.
const MOST_RETRIES: u32 = 30_000;

/// As a packet's first byte, this says that the message follows in the packet.
const INLINE: u8 = 0;
/// As a packet's first byte, this says that the message was too long for a packet. It is in a memfd,
/// which is the packet's last descriptor.
const IN_MEMFD: u8 = 1;

/// One end of a connection, which sends `Out` and receives `In`.
pub(crate) struct Channel<Out, In> {
    socket: OwnedFd,
    messages: PhantomData<fn() -> (Out, In)>,
}

impl<Out, In> Channel<Out, In> {
    /// Makes both ends of a connection.
    pub(crate) fn pair() -> io::Result<(Self, Channel<In, Out>)> {
        // SEQPACKET keeps messages apart, and unlike DGRAM it tells each end when the other closes.
        let (one, other) =
            socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((one.into(), other.into()))
    }

    /// Ends the connection for every holder of either end.
    pub(crate) fn shut_down(&self) {
        // A connected socket can always be shut down.
        let _ = shutdown(&self.socket, Shutdown::Both);
    }

    /// Whether [`Self::receive`] would return without waiting.
    pub(crate) fn is_readable(&self) -> io::Result<bool> {
        let [is_readable] = poll::wait([Interest::Read(self.as_fd())], Some(Instant::now()))?;
        Ok(is_readable)
    }
}

impl<Out: Serialize, In> Channel<Out, In> {
    /// Sends a message that has no descriptors. A failure is handled as in [`Self::send_with`].
    pub(crate) fn send(&self, message: &Out) {
        self.send_with(message, &OutgoingFds::default());
    }

    /// Sends a message with its descriptors. If that fails, the other side sees the channel close.
    pub(crate) fn send_with(&self, message: &Out, fds: &OutgoingFds) {
        if self.try_send_with(message, fds).is_err() {
            // Otherwise each side could wait for the other for ever. A connected socket can
            // always be shut down.
            let _ = shutdown(&self.socket, Shutdown::Write);
        }
    }

    /// Sends a message with its descriptors. It is no error if the other side has died: the next
    /// [`Self::receive`] reports that, after any last message.
    pub(crate) fn try_send_with(&self, message: &Out, fds: &OutgoingFds) -> io::Result<()> {
        // The first byte also keeps a packet from being empty, which would read as the socket's end.
        let packet = postcard::to_extend(message, vec![INLINE]).map_err(io::Error::other)?;
        if packet.len() <= LONGEST_PACKET {
            return send_packet(self.as_fd(), &packet, fds.as_slice());
        }

        let mut memfd = File::from(memfd_create("message", MemfdFlags::CLOEXEC)?);
        memfd.write_all(&packet[1..])?;
        // The receiver's descriptor shares this offset.
        memfd.rewind()?;
        let mut descriptors = fds.as_slice().to_vec();
        descriptors.push(memfd.as_fd());
        send_packet(self.as_fd(), &[IN_MEMFD], &descriptors)
    }
}

impl<Out, In: DeserializeOwned> Channel<Out, In> {
    /// Waits for the next message. Returns `None` once the other side is gone.
    pub(crate) fn receive(&self) -> io::Result<Option<(In, IncomingFds)>> {
        let (packet, mut descriptors) = receive_packet(self.as_fd())?;
        let message = match packet.split_first() {
            None => return Ok(None),
            Some((&INLINE, bytes)) => postcard::from_bytes(bytes),
            Some((&IN_MEMFD, _)) => {
                let memfd = descriptors.pop().ok_or(Errno::MFILE)?;
                let mut bytes = Vec::new();
                File::from(memfd).read_to_end(&mut bytes)?;
                postcard::from_bytes(&bytes)
            }
            Some(_) => return Err(Errno::PROTO.into()),
        };
        Ok(Some((message.map_err(io::Error::other)?, IncomingFds::new(descriptors))))
    }
}

fn send_packet(socket: BorrowedFd, packet: &[u8], descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() {
        let has_room = control.push(SendAncillaryMessage::ScmRights(descriptors));
        if !has_room {
            return Err(Errno::MFILE.into());
        }
    }

    let buffers = [IoSlice::new(packet)];
    for _ in 0..MOST_RETRIES {
        // Without NOSIGNAL, the other side's death could raise SIGPIPE here.
        match retry_on_intr(|| sendmsg(socket, &buffers, &mut control, SendFlags::NOSIGNAL)) {
            Ok(_) | Err(Errno::PIPE | Errno::CONNRESET) => return Ok(()),
            // A user may have only so many descriptors in flight at once, in all processes together.
            Err(Errno::TOOMANYREFS) => std::thread::sleep(Duration::from_millis(1)),
            Err(errno) => return Err(errno.into()),
        }
    }
    Err(Errno::TOOMANYREFS.into())
}

/// Waits for a packet, and returns its length without taking it.
///
/// Zeroing a buffer for the longest packet would touch fresh pages on each side of the fork, and each
/// of those is a page fault on the way to `exec`.
fn next_packet_length(socket: BorrowedFd) -> io::Result<usize> {
    loop {
        // With TRUNC, the answer is the packet's whole length, and not how much of it fitted.
        match recv(socket, &mut [0u8; 0], RecvFlags::PEEK | RecvFlags::TRUNC) {
            Ok((_, length)) => return Ok(length),
            // A reset says that the other side left messages unread. Its own are still queued.
            Err(Errno::INTR | Errno::CONNRESET) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

/// Returns a packet's bytes and its descriptors. There are no bytes once the other side is gone.
fn receive_packet(socket: BorrowedFd) -> io::Result<(Vec<u8>, Vec<OwnedFd>)> {
    let mut packet = vec![0; next_packet_length(socket)?];
    let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = loop {
        let buffers = &mut [IoSliceMut::new(&mut packet)];
        // The command must inherit none of the descriptors that arrive here.
        match recvmsg(socket, buffers, &mut control, RecvFlags::CMSG_CLOEXEC) {
            Ok(received) => break received,
            Err(Errno::INTR | Errno::CONNRESET) => {}
            Err(errno) => return Err(errno.into()),
        }
    };
    packet.truncate(received.bytes);

    let mut descriptors = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            descriptors.extend(rights);
        }
    }

    // In a list that was cut short, the last descriptor is not the memfd.
    if packet == [IN_MEMFD] && received.flags.contains(rustix::net::ReturnFlags::CTRUNC) {
        return Err(Errno::MFILE.into());
    }
    Ok((packet, descriptors))
}

impl<Out, In> From<OwnedFd> for Channel<Out, In> {
    fn from(socket: OwnedFd) -> Self {
        Self { socket, messages: PhantomData }
    }
}

impl<Out, In> From<Channel<Out, In>> for OwnedFd {
    fn from(channel: Channel<Out, In>) -> Self {
        channel.socket
    }
}

impl<Out, In> AsFd for Channel<Out, In> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ipc::descriptors::Fd;

    #[test]
    fn a_message_of_any_length_arrives_with_its_descriptor() {
        let (sender, receiver) = Channel::<(Vec<u8>, Fd<io::PipeWriter>), ()>::pair().unwrap();
        for length in [0, LONGEST_PACKET - 4, LONGEST_PACKET - 3, 1 << 20] {
            let (mut reader, writer) = io::pipe().unwrap();
            let mut fds = OutgoingFds::default();
            let message = (vec![7; length], fds.add(&writer));
            sender.try_send_with(&message, &fds).unwrap();
            drop(writer);

            let ((bytes, field), mut fds) = receiver.receive().unwrap().unwrap();
            assert_eq!(bytes, message.0);
            fds.take(&field).unwrap().write_all(b"through").unwrap();
            assert_eq!(io::read_to_string(&mut reader).unwrap(), "through");
        }
    }

    #[test]
    fn a_last_message_outlives_a_sender_that_left_one_unread() {
        let (one, other) = Channel::<u8, u8>::pair().unwrap();
        one.send(&1);
        other.send(&2);
        drop(other);

        assert_eq!(one.receive().unwrap().unwrap().0, 2);
        assert!(one.receive().unwrap().is_none());
    }
}
