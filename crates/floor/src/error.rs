//! Why a sandbox or a command did not start.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Why a sandbox or a command did not start, or why the floor lost track of one.
///
/// It holds an errno in place of an `io::Error`, so that the init process can send it to the caller.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// The kernel would not make namespaces, or withheld the rights in them.
    #[error("cannot {step}: {}", describe_refusal(*.errno))]
    Namespaces {
        /// What was tried.
        step: String,
        /// The kernel's answer.
        errno: i32,
    },
    /// The kernel would not mount an overlay.
    #[error("cannot mount an overlay on {path}: {}", describe(*.errno))]
    Overlay {
        /// The index of the node in the view.
        node: usize,
        /// The node's path.
        path: String,
        /// The kernel's answer.
        errno: i32,
    },
    /// The kernel has no Landlock, or has it switched off.
    #[error("this kernel does not enforce Landlock")]
    NoLandlock,
    /// Another step failed.
    #[error("cannot {step}: {}", describe(*.errno))]
    Step {
        /// What was tried.
        step: String,
        /// The kernel's answer.
        errno: i32,
    },
    /// The sandbox was ready, but the program could not be executed.
    #[error("{}", describe(*.errno))]
    Execute {
        /// The kernel's answer.
        errno: i32,
    },
    /// The init process died, or its reply could not be read. A command that had been handed over
    /// may have started.
    #[error("cannot hear from the sandbox's first process (pid 1): {}", describe(*.errno))]
    Lost {
        /// Why no reply came.
        errno: i32,
    },
    /// The caller has several threads or wants a worker, and has not called [`init`](crate::init).
    #[error("this needs a fresh copy of the program, which is not ready for that")]
    Threads,
}

fn describe(errno: i32) -> io::Error {
    io::Error::from_raw_os_error(errno)
}

fn describe_refusal(errno: i32) -> String {
    // The kernel answers "No space left on device" when a limit on namespaces is reached.
    if errno == libc::ENOSPC {
        "the kernel's limit on their number has been reached".to_owned()
    } else {
        describe(errno).to_string()
    }
}

/// The errno of `error`. An error that did not come from the kernel counts as `EINVAL`.
pub(crate) fn errno_of(error: &io::Error) -> i32 {
    error.raw_os_error().unwrap_or(libc::EINVAL)
}

impl Error {
    /// The error for a step that failed because of `cause`.
    pub(crate) fn in_step(step: impl Into<String>, cause: impl Into<io::Error>) -> Self {
        Self::Step { step: step.into(), errno: errno_of(&cause.into()) }
    }

    /// The error for a reply that did not come because of `cause`.
    pub(crate) fn lost(cause: impl Into<io::Error>) -> Self {
        Self::Lost { errno: errno_of(&cause.into()) }
    }

    /// Marks a failed step as one that any working namespace allows.
    pub(crate) fn blaming_namespaces(self) -> Self {
        match self {
            Self::Step { step, errno } => Self::Namespaces { step, errno },
            other => other,
        }
    }
}

/// Names the step that a system call belongs to. A step's name completes the words "cannot …".
pub(crate) trait Step<T>: Sized {
    fn step(self, step: &str) -> Result<T, Error>;

    /// Names a step that ends in a path.
    fn step_at(self, step: &str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Step<T> for Result<T, E> {
    fn step(self, step: &str) -> Result<T, Error> {
        self.map_err(|error| Error::in_step(step, error))
    }

    fn step_at(self, step: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|error| Error::in_step(format!("{step} {}", path.display()), error))
    }
}
