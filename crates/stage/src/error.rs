//! What can go wrong with a stage.

use std::io;
use std::path::{Path, PathBuf};

/// Why a stage could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A system call failed.
    #[error("cannot {step} {}: {source}", path.display())]
    Io {
        /// What was tried.
        step: &'static str,
        /// On which path.
        path: PathBuf,
        /// The kernel's answer.
        source: io::Error,
    },
    /// A record is damaged, or a later hardpan wrote it.
    #[error("cannot understand {}: {reason}", path.display())]
    Format {
        /// The record.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// No change is staged at or below this path.
    #[error("nothing is staged at {}", .0.display())]
    NotStaged(PathBuf),
    /// This live path changed between being checked and being replaced, so all was rolled back.
    #[error("{} changed meanwhile, so nothing was done", .0.display())]
    Moved(PathBuf),
    /// A decision failed and was rolled back, but some paths were edited or opened while they had the new version.
    #[error("{} rolled back, except that {}", cause_of(cause), left_over(stayed, left))]
    PartlyRolledBack {
        /// Why it failed.
        cause: Box<Error>,
        /// The paths that keep the new version, with the edit.
        stayed: Vec<PathBuf>,
        /// Their old versions, beside them.
        left: Vec<PathBuf>,
    },
    /// A program may be writing to this live file, so the decision was refused or rolled back.
    #[error("{}: {}", .0.display(), .1)]
    InUse(PathBuf, String),
    /// Undoing would overwrite a later edit of this live path.
    #[error("{} has changed since it was adopted", .0.display())]
    Edited(PathBuf),
    /// Undoing would overwrite what a later run staged at this path.
    #[error("a later run has staged another change to {}", .0.display())]
    Restaged(PathBuf),
    /// A decision was stopped at a point where it could not be rolled back. Its journal is still there.
    #[error(transparent)]
    Unfinished(Box<Error>),
    /// The stage replaces or deletes this folder, which the run is to be given.
    #[error("the stage has replaced or deleted {}", .0.display())]
    RootGone(PathBuf),
}

fn cause_of(error: &Error) -> String {
    match error {
        Error::Moved(path) => format!("{} changed meanwhile, so the work was", path.display()),
        other => format!("{other}; the work was"),
    }
}

fn left_over(stayed: &[PathBuf], left: &[PathBuf]) -> String {
    let names = |paths: &[PathBuf]| {
        Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(", ")
    };
    let mut text = format!(
        "these were edited or opened after they got the new version, and keep it: {}",
        names(stayed)
    );
    if !left.is_empty() {
        text += &format!("; their old versions are left at {}", names(left));
    }
    text
}

impl Error {
    /// Whether the disk, or the user's share of it, is full.
    pub fn is_lack_of_space(&self) -> bool {
        matches!(self, Self::Io { source, .. } if is_lack_of_space(source))
    }
}

/// Whether a system call failed because the disk, or the user's quota on it, is full.
pub fn is_lack_of_space(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Names the step and path that a system call belongs to.
pub(crate) trait At<T> {
    fn at(self, step: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, step: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { step, path: path.to_owned(), source: source.into() })
    }
}

/// Puts `path` in the message of an error that is passed on as it is.
pub(crate) fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
