//! What a scan knows of one path when it comes to it.

use std::path::Path;

use crate::files::{FileStat, Tree};
use crate::manifest::Conflict;

/// One path, with its two sides.
pub(super) struct Visit<'a> {
    pub(super) path: &'a Path,
    /// What the run left at the path, or `None` if it deleted the path.
    pub(super) staged: Option<FileStat>,
    pub(super) live: Live,
    pub(super) parent: Parent,
}

impl Visit<'_> {
    pub(super) fn is_staged_folder(&self) -> bool {
        self.staged.is_some_and(|staged| staged.is_folder())
    }
}

/// What is at a live path when the run has ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Live {
    Present(FileStat),
    Absent,
    Unreadable,
}

impl Live {
    pub(super) fn at(live: &Tree, path: &Path) -> Self {
        match live.stat(path) {
            Ok(Some(stat)) => Self::Present(stat),
            Ok(None) => Self::Absent,
            Err(_) => Self::Unreadable,
        }
    }

    pub(super) fn stat(self) -> Option<FileStat> {
        match self {
            Self::Present(stat) => Some(stat),
            Self::Absent | Self::Unreadable => None,
        }
    }
}

/// What a folder passes down to its children.
#[derive(Clone, Copy, Default)]
pub(super) struct Parent {
    /// The live folder, as the run found it.
    pub(super) live: Option<FileStat>,
    /// Whether the run removed or replaced the folder, so that its live children are gone without whiteouts.
    pub(super) is_opaque: bool,
    /// Whether the run was shown only those paths in the folder that its baseline has.
    pub(super) is_complete: bool,
    /// The conflict that the paths in the folder inherit.
    pub(super) conflict: Option<Conflict>,
    /// Whether the folder appeared during the run, but before the run wrote to it. That may only mean that
    /// another run made it, so new paths, which overwrite nothing, do not inherit its conflict.
    pub(super) spares_additions: bool,
}
