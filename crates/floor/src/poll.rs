//! Waiting for several descriptors at once.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

/// One thing to wait for.
pub(crate) enum Interest<'a> {
    Read(BorrowedFd<'a>),
    Write(BorrowedFd<'a>),
    /// Keeps a place in the list, and is never ready.
    Nothing,
}

impl<'a> Interest<'a> {
    /// Waits until `source` can be read, if there is a source.
    pub(crate) fn read_if_some(source: Option<&'a impl AsFd>) -> Self {
        match source {
            Some(source) => Self::Read(source.as_fd()),
            None => Self::Nothing,
        }
    }
}

/// Waits until a descriptor is ready, or until the deadline. Returns, for each interest, whether it
/// is ready. A hang-up or an error counts as ready, so that the next read or write reports it.
pub(crate) fn wait<const N: usize>(
    interests: [Interest; N],
    deadline: Option<Instant>,
) -> io::Result<[bool; N]> {
    let mut polled = Vec::with_capacity(N);
    let mut places = Vec::with_capacity(N);
    for (place, interest) in interests.into_iter().enumerate() {
        polled.push(match interest {
            Interest::Read(source) => PollFd::from_borrowed_fd(source, PollFlags::IN),
            Interest::Write(sink) => PollFd::from_borrowed_fd(sink, PollFlags::OUT),
            Interest::Nothing => continue,
        });
        places.push(place);
    }

    retry_on_intr(|| poll(&mut polled, time_left(deadline).as_ref()))?;

    let mut is_ready = [false; N];
    for (place, descriptor) in places.into_iter().zip(&polled) {
        is_ready[place] = !descriptor.revents().is_empty();
    }
    Ok(is_ready)
}

/// Whether there is a deadline, and it has passed.
pub(crate) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| deadline <= Instant::now())
}

/// The sooner of two deadlines, either of which may be absent.
pub(crate) fn sooner(one: Option<Instant>, other: Option<Instant>) -> Option<Instant> {
    one.into_iter().chain(other).min()
}

fn time_left(deadline: Option<Instant>) -> Option<Timespec> {
    let left = deadline?.saturating_duration_since(Instant::now());
    // A time that is too long for a `timespec` is as good as no deadline.
    Timespec::try_from(left).ok()
}
