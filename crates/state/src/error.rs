//! The error of this crate.

use std::io;
use std::path::{Path, PathBuf};

/// Why the state folder cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A system call failed.
    #[error("cannot {step} {}: {source}", path.display())]
    Io {
        /// What was tried, as a verb.
        step: &'static str,
        /// The path that it was tried on.
        path: PathBuf,
        /// The kernel's answer.
        source: io::Error,
    },
    /// The state folder is another user's, who could change what is stored there.
    #[error("the state folder {} belongs to another user", .0.display())]
    NotOwned(PathBuf),
    /// The file that says how far the log has come cannot be understood.
    #[error("{} is damaged, so hardpan cannot tell whether receipts have been cut from the log", .0.display())]
    Damaged(PathBuf),
    /// A later version of hardpan wrote a file or the folder.
    #[error("{} has format {found}, which this hardpan does not know", path.display())]
    Format {
        /// The folder or file.
        path: PathBuf,
        /// The format that it says it has.
        found: String,
    },
}

/// For `map_err`: turns a system error into "cannot `step` `path`".
pub(crate) fn failed<E: Into<io::Error>>(
    step: &'static str,
    path: &Path,
) -> impl FnOnce(E) -> Error {
    move |source| Error::Io { step, path: path.to_owned(), source: source.into() }
}
