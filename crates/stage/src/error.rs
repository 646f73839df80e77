//! What can go wrong with a stage.

use std::io;
use std::path::{Path, PathBuf};

/// Why a stage could not be read or changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A system call failed.
    #[error("cannot {step} {}: {source}", path.display())]
    Io {
        /// What was tried, as a verb such as "read".
        step: &'static str,
        /// The path that it was tried on.
        path: PathBuf,
        /// The kernel's answer.
        source: io::Error,
    },
    /// A record is damaged, or a later hardpan wrote it.
    #[error("cannot understand {}: {reason}", path.display())]
    Format {
        /// The record's file.
        path: PathBuf,
        /// What is wrong with the record.
        reason: String,
    },
    /// An object of a checkpoint is not what its name says.
    #[error("{} is damaged, and a checkpoint needs it", .0.display())]
    Damaged(PathBuf),
    /// The stage cannot be put on a new branch, for this reason.
    #[error("cannot make the branch: {0}")]
    NoBranch(String),
    /// A new branch cannot have this name, for this reason.
    #[error("cannot make the branch: {0}")]
    BranchName(String),
    /// The commits for a new branch are held, for this reason.
    #[error("cannot make the branch, since the staged repository is held: {0}")]
    HeldCommits(String),
    /// No change is staged at or below this path.
    #[error("nothing is staged at {}", .0.display())]
    NotStaged(PathBuf),
    /// This live path changed between being checked and being replaced, so all was rolled back.
    #[error("{} changed meanwhile, so nothing was done", .0.display())]
    Moved(PathBuf),
    /// A decision failed and was rolled back, but some paths were edited or opened while they had the new version.
    #[error(
        "{} rolled back, except that {}",
        describe_cause(cause),
        describe_leftovers(stayed, left)
    )]
    PartlyRolledBack {
        /// Why the decision failed.
        cause: Box<Error>,
        /// The paths that keep the new version, with the edit.
        stayed: Vec<PathBuf>,
        /// The temporary names that their old versions are left under.
        left: Vec<PathBuf>,
    },
    /// A program may be writing to this live file, so the decision was refused or rolled back.
    #[error("{}: {}", .0.display(), .1)]
    InUse(PathBuf, String),
    /// The live git has kept this lock on a file that was to be replaced, so all was rolled back.
    #[error("git is at work in the repository, and holds the lock {}", .0.display())]
    GitAtWork(PathBuf),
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
    /// An undo has brought changes back, and the run that has their stage has yet to take them in.
    #[error("the running sandbox has not yet received the changes that the last undo brought back")]
    NotReturned,
}

/// Writes the start of the message of [`Error::PartlyRolledBack`].
fn describe_cause(error: &Error) -> String {
    match error {
        Error::Moved(path) => format!("{} changed meanwhile, so the work was", path.display()),
        other => format!("{other}; the work was"),
    }
}

/// Writes the end of the message of [`Error::PartlyRolledBack`].
fn describe_leftovers(stayed: &[PathBuf], left: &[PathBuf]) -> String {
    let mut text = format!(
        "these were edited or opened after they got the new version, and keep it: {}",
        comma_separated(stayed)
    );
    if !left.is_empty() {
        text += &format!("; their old versions are left at {}", comma_separated(left));
    }
    text
}

fn comma_separated(paths: &[PathBuf]) -> String {
    let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    names.join(", ")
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

/// Adds to a failed system call's error what was being done.
pub(crate) trait At<T> {
    /// Turns an error into one that reads "cannot STEP PATH: CAUSE".
    fn at(self, step: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, step: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { step, path: path.to_owned(), source: source.into() })
    }
}

/// Returns a function for `map_err` that puts `path` in the message of an error, and keeps its kind.
pub(crate) fn naming(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
