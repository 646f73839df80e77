//! The log of receipts: JSON Lines, each with the hash of the one before.
//!
//! Records are appended to `current.jsonl`. When that is full it is *closed*: renamed after the number of
//! its last record. `docs/receipts.md` has the format.

mod append;
mod follow;
mod last;
mod line;
mod read;
#[cfg(test)]
mod tests;
mod verify;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use self::append::Appended;
pub use self::follow::{Follower, Unread};
pub use self::line::Link;
pub use self::verify::{Break, Fault};
use crate::error::Error;
use crate::files::children;
use crate::folder::State;

/// The name of the file that records are appended to.
const CURRENT: &str = "current.jsonl";
/// The most bytes that a record's own fields may take.
pub const LARGEST_RECORD: usize = 1 << 20;
/// The most bytes of a line, which also has the fields of the chain.
const LONGEST_LINE: u64 = LARGEST_RECORD as u64 + 1024;

/// The receipts of every workspace.
#[derive(Clone, Debug)]
pub struct Log {
    folder: PathBuf,
    /// The file that says how far the log has come.
    last_receipt: PathBuf,
    /// The size at which a file is closed.
    full_size: u64,
}

impl State {
    /// The log of receipts.
    pub fn log(&self) -> Log {
        Log::in_folder(self.path(), 64 << 20)
    }
}

impl Log {
    fn in_folder(state_folder: &Path, full_size: u64) -> Self {
        let folder = state_folder.join("receipts");
        Self { folder, last_receipt: state_folder.join("last-receipt"), full_size }
    }

    /// Fails if a later hardpan wrote this line of `file`.
    pub fn check_format(line: &[u8], file: &Path) -> Result<(), Error> {
        match line::later_format(line) {
            Some(format) => Err(Error::Format { path: file.to_owned(), found: format.to_string() }),
            None => Ok(()),
        }
    }

    fn current_path(&self) -> PathBuf {
        self.folder.join(CURRENT)
    }

    /// The name that a full file gets. The zeroes make the names sort by number.
    fn closed_path(&self, last_number: u64) -> PathBuf {
        self.folder.join(format!("{last_number:012}.jsonl"))
    }

    /// The files that have been closed, the oldest first.
    fn closed_files(&self) -> Result<Vec<PathBuf>, Error> {
        let mut files = children(&self.folder)?;
        files.retain(|path| last_number_in(path).is_some());
        Ok(files)
    }
}

/// The number of the last record in a closed file, as its name says. Returns `None` for any other file.
fn last_number_in(path: &Path) -> Option<u64> {
    path.file_name().and_then(OsStr::to_str)?.strip_suffix(".jsonl")?.parse().ok()
}
