//! The standard input of a joined command.
//!
//! A sandbox that is confined cannot reopen a file on a read-only mount, as it does for its first
//! command. So the command never holds a file or a device of the host's. It reads a pipe in its place.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{SeekFrom, seek};
use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read, write};

use crate::poll::Interest;

const CHUNK: usize = 64 * 1024;

/// Feeds a pipe from the client's input.
pub(super) struct InputRelay<'a> {
    source: BorrowedFd<'a>,
    /// The writing end, until the source has ended.
    writer: Option<OwnedFd>,
    /// The command's end. It is kept to ask how much the command has left unread.
    reader: OwnedFd,
    /// What has been read from the source, and is not in the pipe yet.
    pending: Vec<u8>,
    failure: Option<Errno>,
}

impl<'a> InputRelay<'a> {
    /// Also returns the command's end of the pipe.
    pub(super) fn open(source: BorrowedFd<'a>) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&writer, true)?;
        let commands_end = reader.try_clone()?.into();
        let relay = Self {
            source,
            writer: Some(writer.into()),
            reader: reader.into(),
            pending: Vec::new(),
            failure: None,
        };
        Ok((relay, commands_end))
    }

    pub(super) fn interest(&self) -> Interest<'_> {
        match &self.writer {
            None => Interest::Nothing,
            Some(_) if self.pending.is_empty() => Interest::Read(self.source),
            Some(writer) => Interest::Write(writer.as_fd()),
        }
    }

    /// Does the one read or write that [`Self::interest`] waited for.
    pub(super) fn transfer(&mut self) {
        let Some(writer) = &self.writer else { return };
        if !self.pending.is_empty() {
            // The pipe has a reader in this process, so it can only be full.
            let written = write(writer, &self.pending).unwrap_or(0);
            self.pending.drain(..written);
            return;
        }

        let mut buffer = vec![0; CHUNK];
        match read(self.source, &mut buffer) {
            Ok(length @ 1..) => self.pending.extend(&buffer[..length]),
            Err(Errno::AGAIN | Errno::INTR) => {}
            // An input that is open only for writing has nothing to read.
            Ok(0) | Err(Errno::BADF) => self.writer = None,
            Err(errno) => {
                self.failure = Some(errno);
                self.writer = None;
            }
        }
    }

    /// Gives back what the command has not read, so that the input's next reader continues there.
    /// Fails if the command got less than the whole input because that could not be read.
    pub(super) fn finish(self) -> Result<(), Errno> {
        let unread = ioctl_fionread(&self.reader)? + self.pending.len() as u64;
        // A source that cannot seek has no offset to give back.
        let _ = seek(self.source, SeekFrom::Current(-(unread as i64)));
        self.failure.map_or(Ok(()), Err)
    }
}
