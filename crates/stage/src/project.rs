//! What a stage has to know of the workspace that it belongs to.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use hardpan_git::Repository;

/// The workspace that a stage belongs to.
pub struct Project {
    /// The workspace's top folder.
    pub workspace: PathBuf,
    /// The workspace's live repository, if it is in one.
    pub repository: Option<Repository>,
    /// Finds the files whose ignore rules apply to the whole workspace, the weakest first.
    pub exclude_files: Box<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
    /// Asks whether any process has a live file open for writing. An error means that it cannot be told.
    pub has_writers: fn(File) -> io::Result<bool>,
}
