//! One change, as a person reads it and decides on it.

use std::path::PathBuf;

use crate::files::FileStat;
use crate::mark::Mark;

/// One thing to decide on: a file, a rename, a whole tree or a repository.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The absolute path that is changed. For a rename, it is the new one.
    pub path: PathBuf,
    /// What happened at the path.
    pub what: ChangeKind,
    /// Whether the live ignore rules cover the path.
    pub is_ignored: bool,
    /// The envelope's verdict, if the change needs special care.
    pub mark: Option<Mark>,
    /// The review's items that it stands for. There is at least one, and a rename's source comes first.
    pub(super) items: Vec<usize>,
}

/// What happened at a path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// The path is new, and this is what the stage has there.
    Added(FileStat),
    /// The path is gone, and this is what was there.
    Deleted(FileStat),
    /// The path's content, mode or kind differs.
    Modified {
        /// What was at the path.
        before: FileStat,
        /// What the stage has at the path.
        after: FileStat,
    },
    /// A file has moved here, and may have been edited too.
    Renamed {
        /// The path that the file had.
        from: PathBuf,
    },
    /// Things have changed in this folder, which is decided on as a whole.
    Tree {
        /// How many files were added or changed.
        written: usize,
        /// How many files were deleted.
        deleted: usize,
        /// The size of the files that were added or changed.
        bytes: u64,
    },
    /// Git has been at work in this git directory.
    Repository {
        /// What git did, such as "main: 2 new commits".
        events: Vec<String>,
    },
}

impl Change {
    /// Whether a plain adoption leaves the change staged because of its mark.
    pub fn is_withheld(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.level.is_withheld())
    }

    pub(super) fn is_tree(&self) -> bool {
        matches!(self.what, ChangeKind::Tree { .. })
    }

    pub(super) fn is_repository(&self) -> bool {
        matches!(self.what, ChangeKind::Repository { .. })
    }

    /// Returns the item of a plain change, or the first of those that make up any other.
    pub(super) fn first_item(&self) -> usize {
        self.items[0]
    }

    /// Returns the items of a rename's source and of its target, if this is a rename.
    pub(crate) fn renamed_items(&self) -> Option<(usize, usize)> {
        match (&self.what, &self.items[..]) {
            (ChangeKind::Renamed { .. }, &[source, target, ..]) => Some((source, target)),
            _ => None,
        }
    }
}
