//! The standard output or errors of a joined command.
//!
//! The command writes to a pipe, which the client empties. So it never holds a file of the host's, and
//! a process that it leaves behind does not keep the client's own output open.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read, write};

use crate::outcome::Captured;
use crate::poll::{self, Interest};

const CHUNK: usize = 64 * 1024;

/// Where a relay puts what it reads.
#[derive(Clone, Copy)]
pub(super) enum Sink<'a> {
    /// A regular file, which takes any amount at once.
    File(BorrowedFd<'a>),
    /// A pipe, a socket or a device. When it is ready, it is only sure to take `PIPE_BUF` bytes.
    Stream(BorrowedFd<'a>),
    /// Memory, up to this many bytes.
    Memory(usize),
}

/// Empties a pipe into the client's output.
pub(super) struct OutputRelay<'a> {
    /// The reading end, until it has ended or the sink has.
    pipe: Option<OwnedFd>,
    sink: Sink<'a>,
    /// What has been read from the pipe, and is not in the sink yet.
    pending: Vec<u8>,
    pub(super) captured: Captured,
    /// Why the sink lacks some of the output, unless that is because its reader has gone.
    pub(super) failure: Option<Errno>,
}

impl<'a> OutputRelay<'a> {
    /// Also returns the command's end of the pipe.
    pub(super) fn open(sink: Sink<'a>) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = io::pipe()?;
        // Only this end is non-blocking: programs do not expect EAGAIN from their standard output.
        ioctl_fionbio(&reader, true)?;
        let pipe = Some(reader.into());
        let relay =
            Self { pipe, sink, pending: Vec::new(), captured: Captured::default(), failure: None };
        Ok((relay, writer.into()))
    }

    pub(super) fn interest(&self) -> Interest<'_> {
        match self.sink {
            Sink::File(sink) | Sink::Stream(sink) if !self.pending.is_empty() => {
                Interest::Write(sink)
            }
            _ => Interest::read_if_some(self.pipe.as_ref()),
        }
    }

    /// Does the one read or write that [`Self::interest`] waited for.
    pub(super) fn transfer(&mut self) {
        if self.pending.is_empty() {
            self.read_some(CHUNK);
        } else {
            self.write_some();
        }
    }

    /// Takes what is in the pipe now, which is all that a command that has ended wrote. Returns the
    /// pipe if other processes may still write to it.
    pub(super) fn take_rest(&mut self) -> io::Result<Option<OwnedFd>> {
        let Some(pipe) = &self.pipe else { return Ok(None) };
        let waiting = ioctl_fionread(pipe.as_fd())? as usize;
        // With nothing waiting, the one byte more shows whether the pipe has ended.
        self.read_some(waiting + 1);
        Ok(self.pipe.take())
    }

    /// Writes out what has been read, however long the sink takes.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        while !self.pending.is_empty() {
            poll::wait([self.interest()], None)?;
            self.write_some();
        }
        Ok(())
    }

    /// Keeps what has been read as captured, in place of writing it out.
    pub(super) fn keep_rest(&mut self) {
        self.captured.bytes = std::mem::take(&mut self.pending);
    }

    fn read_some(&mut self, most: usize) {
        let Some(pipe) = &self.pipe else { return };
        let mut bytes = Vec::with_capacity(most);
        match read(pipe, rustix::buffer::spare_capacity(&mut bytes)) {
            Ok(1..) => match self.sink {
                Sink::Memory(limit) => self.captured.keep(&bytes, limit),
                Sink::File(_) | Sink::Stream(_) => self.pending.append(&mut bytes),
            },
            Err(Errno::AGAIN | Errno::INTR) => {}
            // A pipe has no other error for a valid read, so this is its end.
            Ok(0) | Err(_) => self.pipe = None,
        }
    }

    fn write_some(&mut self) {
        let (sink, length) = match self.sink {
            Sink::File(sink) => (sink, self.pending.len()),
            // A write that blocked would hold up the signals and the other streams.
            Sink::Stream(sink) => (sink, self.pending.len().min(libc::PIPE_BUF)),
            Sink::Memory(_) => return,
        };
        match write(sink, &self.pending[..length]) {
            Ok(written) => {
                self.pending.drain(..written);
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(errno) => {
                // Closing the pipe gives the command SIGPIPE at its next write.
                self.pipe = None;
                self.pending.clear();
                if errno != Errno::PIPE {
                    self.failure = Some(errno);
                }
            }
        }
    }
}
