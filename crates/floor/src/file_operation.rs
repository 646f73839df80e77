//! What a joined command can do in place of executing a program: one operation on a file.
//!
//! It is carried out by a process in the sandbox, so it has exactly a command's view and rights, and needs
//! no program there. Its input and its result are its standard streams, and its exit code is an errno.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::path_bytes;

/// One operation on the paths that follow it in [`Command::argv`](crate::Command::argv).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FileOperation {
    /// Prints a regular file, or fails with `EFBIG` if it has more than this many bytes.
    Read(u64),
    /// Replaces a regular file's content with the input. Missing folders are made.
    Write,
    /// Adds the input to a regular file's end. Missing folders are made.
    Append,
    /// Prints one [`FileInfo`], which is named by the path.
    Stat,
    /// Prints a [`FileInfo`] for each entry of a folder, sorted by name.
    List,
    /// Makes a folder, and those that are missing above it.
    MakeFolder,
    /// Removes a file, a symlink, or a folder with all that is in it.
    Remove,
    /// Renames the first path to the second.
    Rename,
    /// Prints the absolute path that the path leads to, whether or not that exists.
    Resolve,
}

/// What is at a path in a run. A symlink is followed, unless it leads nowhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileInfo {
    /// The path that was asked about, or an entry's name.
    #[serde(with = "path_bytes")]
    pub name: PathBuf,
    /// Its `st_mode`: the type and the permissions.
    pub mode: u32,
    /// Its size in bytes.
    pub size: u64,
    /// Its mtime, in seconds since 1970.
    pub modified: f64,
    /// Whether the path itself is a symlink.
    pub is_symlink: bool,
}

impl FileInfo {
    /// Reads what [`FileOperation::Stat`] or [`FileOperation::List`] has printed.
    pub fn decode(printed: &[u8]) -> Option<Vec<Self>> {
        postcard::from_bytes(printed).ok()
    }
}
