//! One connection to a control socket.
//!
//! A message is its length in four bytes, and then that much JSON. One descriptor can come with it.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::messages::Refusal;
use crate::error::Error;

/// The most bytes in a message. The kernel takes at most 6 MiB of arguments, and JSON spends up to four
/// bytes on each.
const LARGEST_MESSAGE: usize = 32 << 20;
const DESCRIPTOR_SPACE: usize = rustix::cmsg_space!(ScmRights(1));
/// How long a run waits for a client that does not read a long answer.
const TIME_TO_READ: Duration = Duration::from_secs(5);

/// Either end of a connection. It can be moved to another thread.
pub(crate) struct Connection(UnixStream);

impl Connection {
    pub(crate) fn new(socket: impl Into<UnixStream>) -> Self {
        Self(socket.into())
    }

    /// Sends a message. It is no error if the other side is gone: the next [`Self::receive`] shows
    /// that, after any last message.
    pub(crate) fn send(
        &self,
        message: &impl Serialize,
        descriptor: Option<BorrowedFd>,
    ) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        if json.len() > LARGEST_MESSAGE {
            return Err(too_large());
        }
        let bytes = [&(json.len() as u32).to_le_bytes()[..], &json].concat();

        let mut rest = &bytes[..];
        let mut descriptor = descriptor;
        while !rest.is_empty() {
            match self.send_some(rest, descriptor.take().as_slice()) {
                Ok(sent) => rest = &rest[sent..],
                Err(Errno::PIPE | Errno::CONNRESET) => break,
                Err(errno) => return Err(errno.into()),
            }
        }
        Ok(())
    }

    /// Sends the answer to a request, or the error in its place.
    pub(crate) fn answer<T: Serialize>(&self, answer: Result<T, &Error>) {
        let limited = self.0.set_write_timeout(Some(TIME_TO_READ));
        let sent = limited.and_then(|()| self.send(&answer.map_err(Refusal::from), None));
        // The client learns of a failure in that the connection ends with no answer.
        if sent.is_err() {
            self.shut_down(Shutdown::Write);
        }
    }

    /// Waits for the next message. Returns `None` if the other side has gone without sending one.
    pub(crate) fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<(T, Option<OwnedFd>)>> {
        let mut length = [0; 4];
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received = retry_on_intr(|| {
            recvmsg(
                &self.0,
                &mut [IoSliceMut::new(&mut length)],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )
        });
        let count = match received.map(|received| received.bytes) {
            // A reset says that the other side left bytes unread.
            Ok(0) | Err(Errno::CONNRESET) => return Ok(None),
            counted => counted?,
        };
        let descriptor = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut rights) => rights.next(),
            _ => None,
        });

        (&self.0).read_exact(&mut length[count..])?;
        let length = u32::from_le_bytes(length) as usize;
        if length > LARGEST_MESSAGE {
            return Err(too_large());
        }
        let mut json = vec![0; length];
        (&self.0).read_exact(&mut json)?;
        Ok(Some((serde_json::from_slice(&json)?, descriptor)))
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// Ends one direction for every holder of this end, which wakes a thread that waits for it.
    pub(super) fn shut_down(&self, direction: Shutdown) {
        // A connected Unix socket can always be shut down.
        let _ = self.0.shutdown(direction);
    }

    fn send_some(&self, bytes: &[u8], descriptors: &[BorrowedFd]) -> Result<usize, Errno> {
        let mut space = [MaybeUninit::uninit(); DESCRIPTOR_SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !descriptors.is_empty() {
            let has_room = control.push(SendAncillaryMessage::ScmRights(descriptors));
            assert!(has_room, "a message has one descriptor at most");
        }
        // Without NOSIGNAL, the other side's death could raise SIGPIPE here.
        retry_on_intr(|| {
            sendmsg(&self.0, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)
        })
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn too_large() -> io::Error {
    io::Error::new(
        ErrorKind::InvalidData,
        format!("a message has over {} MiB", LARGEST_MESSAGE >> 20),
    )
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::Write;

    use super::*;

    fn pair() -> (Connection, Connection) {
        let (one, other) = UnixStream::pair().unwrap();
        (Connection::new(one), Connection::new(other))
    }

    #[test]
    fn each_descriptor_arrives_with_its_own_message() {
        let (sender, receiver) = pair();
        let (reader, writer) = io::pipe().unwrap();
        sender.send(&1, None).unwrap();
        sender.send(&2, Some(writer.as_fd())).unwrap();
        drop((sender, writer));

        assert!(matches!(receiver.receive::<u8>().unwrap(), Some((1, None))));
        let Some((2, Some(writer))) = receiver.receive::<u8>().unwrap() else { panic!() };
        File::from(writer).write_all(b"through").unwrap();
        assert_eq!(io::read_to_string(reader).unwrap(), "through");
        assert!(receiver.receive::<u8>().unwrap().is_none());
    }

    #[test]
    fn a_message_over_the_limit_is_neither_sent_nor_read() {
        let (sender, receiver) = pair();
        (&sender.0).write_all(&(LARGEST_MESSAGE as u32 + 1).to_le_bytes()).unwrap();
        sender.shut_down(Shutdown::Write);

        let unread = receiver.receive::<String>().unwrap_err();
        let unsent = sender.send(&"x".repeat(LARGEST_MESSAGE), None).unwrap_err();
        for error in [unread, unsent] {
            assert_eq!(error.to_string(), "a message has over 32 MiB");
        }
    }
}
