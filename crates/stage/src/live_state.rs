//! Finds whether the live side of a change has moved since it was staged.

use std::path::Path;

use crate::files::{Digest, FileStat, TreeFile, is_same};
use crate::manifest::{Conflict, Entry};
use crate::stage::StagedView;

/// How the live side of a change compares with the change's base.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LiveState {
    /// The live side still is the base.
    Clean,
    /// The live side already is as the change would make it.
    AlreadyApplied,
    /// The live side is neither, or that cannot be told.
    Conflict(Conflict),
}

impl LiveState {
    pub(crate) fn conflict(self) -> Option<Conflict> {
        match self {
            Self::Clean | Self::AlreadyApplied => None,
            Self::Conflict(conflict) => Some(conflict),
        }
    }
}

impl StagedView<'_> {
    /// Compares what is live at `path` now with the two sides of its `entry`.
    pub(crate) fn live_state(&self, path: &Path, entry: &Entry) -> LiveState {
        let Ok(live) = self.live.stat(path) else {
            return LiveState::Conflict(Conflict::Unreadable);
        };
        let Some(conflict) = self.conflict(path, entry, live) else { return LiveState::Clean };

        let is_applied = match (entry.staged, live) {
            // A folder that is missing may only be elsewhere, and come back with what is to be deleted.
            (None, None) => !entry.was_folder() && self.live.has_parent_folder(path),
            // A folder past the limits stands for content that is not compared.
            (Some(staged), Some(live)) => {
                conflict != Conflict::TooDeep && self.are_same(path, staged, live)
            }
            (None, Some(_)) | (Some(_), None) => false,
        };
        if is_applied { LiveState::AlreadyApplied } else { LiveState::Conflict(conflict) }
    }

    /// Whether the entry is a file or symlink with the live one's mode and content.
    pub(crate) fn is_same_as_live(&self, path: &Path, entry: &Entry) -> bool {
        let (Some(staged), Some(live)) = (entry.staged, self.live.stat_if_visible(path)) else {
            return false;
        };
        !staged.is_folder() && self.are_same(path, staged, live)
    }

    fn are_same(&self, path: &Path, staged: FileStat, live: FileStat) -> bool {
        let staged = TreeFile { tree: self.tree, stat: staged };
        let live = TreeFile { tree: self.live, stat: live };
        // What cannot be compared counts as different, which keeps its conflict or its hold.
        is_same(path, staged, live).unwrap_or(false)
    }

    /// Says why `live`, which is at `path` now, is not the entry's base.
    fn conflict(&self, path: &Path, entry: &Entry, live: Option<FileStat>) -> Option<Conflict> {
        if let Some(conflict) = entry.base.conflict {
            return Some(conflict);
        }
        if !self.is_parent_intact(path, entry) {
            return Some(Conflict::Folder);
        }
        match (entry.base.stat, live) {
            (None, None) => None,
            (Some(_), None) => Some(Conflict::Deleted),
            // Two new folders of the same name just merge.
            (None, Some(live)) if live.is_folder() && entry.is_staged_folder() => None,
            (None, Some(_)) => Some(Conflict::Created),
            (Some(base), Some(live)) if self.is_unchanged(path, entry, base, live) => None,
            (Some(_), Some(_)) => Some(Conflict::Changed),
        }
    }

    /// Whether the folder of `path` is the one that the run wrote in, or one that the stage can make.
    fn is_parent_intact(&self, path: &Path, entry: &Entry) -> bool {
        let Some(parent) = path.parent() else { return true };
        if let Some(identity) = entry.base.parent {
            let live = self.live.stat_if_visible(parent);
            return live.is_some_and(|live| live.is_folder() && live.identity() == identity);
        }
        match self.manifest.entries.get(parent) {
            Some(folder) if folder.is_unchanged_folder() => self.live.has_folder(parent),
            Some(new_folder) => self.live_state(parent, new_folder).conflict().is_none(),
            None => true,
        }
    }

    fn is_unchanged(&self, path: &Path, entry: &Entry, base: FileStat, live: FileStat) -> bool {
        if base.kind != live.kind || base.mode != live.mode {
            return false;
        }
        if base.is_folder() {
            return base.identity() == live.identity();
        }
        if base == live {
            return true;
        }

        // It may only have been touched, or written again as it was. If it cannot be read, it has changed.
        let Some(digest) = entry.base.digest else { return false };
        Digest::of(self.live, path, &live).is_ok_and(|now| now == digest)
    }
}
