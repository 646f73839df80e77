//! Standard streams in memory: a command's input as bytes, and what it prints, up to a limit.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{MemfdFlags, OFlags, SealFlags, fcntl_add_seals, fcntl_setfl, memfd_create};
use rustix::io::Errno;
use rustix::pipe::{PipeFlags, pipe_with};

use crate::outcome::Captured;
use crate::poll::Interest;

const CHUNK: usize = 16 * 1024;

/// A standard input with nothing to read.
pub(super) fn empty_input() -> io::Result<OwnedFd> {
    Ok(File::open("/dev/null")?.into())
}

/// A standard input that reads `bytes`. It is a memfd, since a pipe would have to be fed as it is read.
pub(super) fn sealed_input(bytes: &[u8]) -> io::Result<OwnedFd> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut memfd = File::from(memfd_create("input", flags)?);
    memfd.write_all(bytes)?;
    memfd.rewind()?;

    // A memfd is open for writing too. Seals hold for every descriptor, even one reopened through /proc.
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    fcntl_add_seals(&memfd, seals)?;
    Ok(memfd.into())
}

/// The captures of both output streams. The default value captures nothing.
#[derive(Default)]
pub(super) struct Captures {
    pub(super) stdout: Capture,
    pub(super) stderr: Capture,
}

impl Captures {
    /// Makes captures that keep `limit` bytes each. Also returns the sandbox's descriptors 0, 1 and 2.
    pub(super) fn open(stdin: OwnedFd, limit: usize) -> io::Result<(Self, [OwnedFd; 3])> {
        let (stdout, stdout_writer) = Capture::open(limit)?;
        let (stderr, stderr_writer) = Capture::open(limit)?;
        Ok((Self { stdout, stderr }, [stdin, stdout_writer, stderr_writer]))
    }
}

/// The reading end of one stream.
#[derive(Default)]
pub(super) struct Capture {
    /// The pipe, until it has been read to its end.
    pipe: Option<OwnedFd>,
    limit: usize,
    captured: Captured,
}

impl Capture {
    /// Makes a capture, and returns it with the writing end of its pipe.
    fn open(limit: usize) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        // Only this end is non-blocking: programs do not expect EAGAIN from their standard output.
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        Ok((Self { pipe: Some(reader), limit, captured: Captured::default() }, writer))
    }

    pub(super) fn interest(&self) -> Interest<'_> {
        Interest::read_if_some(self.pipe.as_ref())
    }

    /// Reads one chunk without waiting. Returns whether there may be more at once.
    pub(super) fn read_once(&mut self) -> bool {
        let Some(pipe) = &self.pipe else { return false };
        let mut buffer = [0; CHUNK];
        match rustix::io::read(pipe, &mut buffer) {
            Err(Errno::AGAIN) => false,
            Err(Errno::INTR) => true,
            // A pipe has no other error for a valid read, so this is its end.
            Ok(0) | Err(_) => {
                self.pipe = None;
                false
            }
            Ok(length) => {
                // What does not fit is still read, or the command would block on a full pipe.
                self.captured.keep(&buffer[..length], self.limit);
                true
            }
        }
    }

    /// Reads what is left in the pipe. Call this once the sandbox's processes are gone.
    pub(super) fn finish(mut self) -> Captured {
        while self.read_once() {}
        self.captured
    }
}
