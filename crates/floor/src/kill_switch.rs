//! Watching the kill switches, which are files that can end a run.
//!
//! The init process and the caller both check them, since a run can starve the one and suspend the
//! other. They poll, because the kernel takes longer to close an inotify watch than a short run takes.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, fchmod, fstat};

/// How often the switches are checked.
pub(crate) const INTERVAL: Duration = Duration::from_millis(25);
/// How often they are checked in a sandbox that can be joined, which may stay up all day. Whoever
/// throws a switch wakes the caller of such a sandbox, so this check is only a fallback.
pub(crate) const QUIET_INTERVAL: Duration = Duration::from_millis(200);

/// A kill switch that is in no folder. It is a pipe, which unlike a memfd counts as having a name.
#[derive(Debug)]
pub struct MemorySwitch(PipeReader);

impl MemorySwitch {
    /// Makes one that is not thrown.
    pub fn new() -> io::Result<Self> {
        let (reader, _writer) = io::pipe()?;
        Ok(Self(reader))
    }

    /// Throws it, for good. A signal's handler may call this.
    pub fn throw(&self) {
        // The owner of a pipe may always set its mode.
        let _ = fchmod(&self.0, Mode::empty());
    }
}

impl AsFd for MemorySwitch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Whether any of the switches is no longer an empty, readable file with a name.
pub fn is_thrown(switches: &[impl AsFd]) -> bool {
    switches.iter().any(|switch| !is_clear(switch.as_fd()))
}

fn is_clear(switch: BorrowedFd) -> bool {
    // A switch that cannot be looked at counts as thrown.
    let Ok(stat) = fstat(switch) else { return false };
    // The descriptor outlives a `chmod` or an `rm` of its file, so both are looked for here.
    let is_readable = Mode::from_raw_mode(stat.st_mode).contains(Mode::RUSR);
    stat.st_size == 0 && stat.st_nlink > 0 && is_readable
}

/// When to check the switches again, or `deadline` if that is sooner.
pub(crate) fn next_check(interval: Duration, deadline: Option<Instant>) -> Instant {
    let next = Instant::now() + interval;
    deadline.map_or(next, |deadline| deadline.min(next))
}
