//! The pipes that a command gets besides its standard streams.
//!
//! A shell turns `<(…)` and `>(…)` into a pipe, and an argument such as `/dev/fd/63`. That path works
//! only in a process that has the pipe under the same number.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;

use rustix::fs::fstatfs;
use rustix::io::{Errno, fcntl_dupfd_cloexec};

use crate::sys::inherited;

/// The type of the file system that has the pipes with no name.
const PIPEFS_MAGIC: u64 = 0x5049_5045;

/// A command's pipes travel in one message, which has room for this many beside its other descriptors.
pub const MOST_PIPES: usize = 200;

/// One end of a pipe with no name, and the number that a command is to have it under.
#[derive(Clone, Debug)]
pub struct Pipe {
    pub(crate) number: RawFd,
    pub(crate) end: Arc<OwnedFd>,
}

/// Why a descriptor cannot be a [`Pipe`].
#[derive(Debug)]
pub enum NoPipe {
    /// It is closed, is a standard stream, or is one that this process has opened for itself.
    NotInherited,
    /// It is a file, a folder, a FIFO, a device or a socket. Each of those leads past the view.
    OtherType,
    /// It could not be copied or looked at.
    Failed(io::Error),
}

impl Pipe {
    /// Copies the pipe that this process has inherited as descriptor `number`.
    pub fn inherited(number: RawFd) -> Result<Self, NoPipe> {
        let copy = inherited::duplicate(number).map_err(NoPipe::Failed)?;
        let end = copy.ok_or(NoPipe::NotInherited)?;
        match is_unnamed_pipe(&end) {
            Ok(true) => Ok(Self { number, end: Arc::new(end) }),
            Ok(false) => Err(NoPipe::OtherType),
            Err(errno) => Err(NoPipe::Failed(errno.into())),
        }
    }
}

/// Whether `file` is a pipe that is in no folder. A FIFO is a file of the user's, with a mode and times.
pub(crate) fn is_unnamed_pipe(file: impl AsFd) -> Result<bool, Errno> {
    Ok(fstatfs(file)?.f_type as u64 == PIPEFS_MAGIC)
}

/// Returns each pipe's number, and a copy of its end that has none of those numbers. Moving one to its
/// number then closes no other.
pub(crate) fn clear_of_their_numbers(pipes: &[Pipe]) -> Result<Vec<(RawFd, OwnedFd)>, Errno> {
    let is_wanted = |copy: RawFd| pipes.iter().any(|pipe| pipe.number == copy);
    let mut moved = Vec::new();
    for pipe in pipes {
        let mut copy = fcntl_dupfd_cloexec(&pipe.end, 0)?;
        while is_wanted(copy.as_raw_fd()) {
            copy = fcntl_dupfd_cloexec(&pipe.end, copy.as_raw_fd() + 1)?;
        }
        moved.push((pipe.number, copy));
    }
    Ok(moved)
}
