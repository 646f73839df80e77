//! This process's three standard streams.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::io::Errno;
use rustix::stdio;

/// Descriptor 0, 1 or 2.
#[derive(Clone, Copy)]
pub(crate) enum StandardStream {
    Input,
    Output,
    Error,
}

impl StandardStream {
    pub(crate) const ALL: [Self; 3] = [Self::Input, Self::Output, Self::Error];

    /// The word that follows "standard" in a message.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
            Self::Error => "error",
        }
    }

    /// Makes `file` this stream, and closes what the stream was.
    pub(crate) fn replace(self, file: impl AsFd) -> Result<(), Errno> {
        match self {
            Self::Input => stdio::dup2_stdin(file),
            Self::Output => stdio::dup2_stdout(file),
            Self::Error => stdio::dup2_stderr(file),
        }
    }
}

impl AsFd for StandardStream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Input => stdio::stdin(),
            Self::Output => stdio::stdout(),
            Self::Error => stdio::stderr(),
        }
    }
}
