//! Signals for a joined command, from other threads than its client's.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::Signal;

/// Sends signals to one joined command, from any thread. Its clones send to the same command.
///
/// A signal that is sent before the command has started waits for it. One that comes after its end does nothing.
#[derive(Clone, Debug)]
pub struct Signaller(Arc<(PipeReader, PipeWriter)>);

impl Signaller {
    /// Makes one, which takes two descriptors.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&writer, true)?;
        Ok(Self(Arc::new((reader, writer))))
    }

    /// Sends the signal with this `number` to the command's process group. SIGKILL also reaches the other
    /// groups of its session, so only a process that has called `setsid` outlives that.
    pub fn send(&self, number: u8) -> io::Result<()> {
        Signal::from_named_raw(number.into()).ok_or(Errno::INVAL)?;
        let (_, writer) = &*self.0;
        (&*writer).write_all(&[number])
    }

    /// Takes the number of a signal that is waiting.
    pub(super) fn receive(&self) -> io::Result<i32> {
        let (reader, _) = &*self.0;
        let mut number = [0];
        (&*reader).read_exact(&mut number)?;
        Ok(number[0].into())
    }

    pub(super) fn readiness(&self) -> BorrowedFd<'_> {
        self.0.0.as_fd()
    }
}
