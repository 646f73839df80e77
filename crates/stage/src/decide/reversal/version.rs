//! One version of a path, wherever it is kept, and what is left of it without one change.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hardpan_host::LARGE_FILE;

use crate::files::{
    Copier, Digest, FileStat, Kind, Tree, Unsynced, as_joined_index, is_named_as_index, merge_modes,
};
use crate::text::{self, LARGEST_TEXT};
use crate::{clock, overlay};

#[derive(Clone)]
pub(super) enum Version {
    Absent,
    /// A folder with this mode.
    Folder(u32),
    /// Anything else, which is at `path` in the `tree`. A long run has too many journals to keep each open.
    Stored {
        tree: PathBuf,
        path: PathBuf,
        stat: FileStat,
    },
    /// A file with this content and mode.
    Content(Vec<u8>, u32),
}

impl Version {
    /// Returns what the folder `tree` has at `path`.
    pub(super) fn at(tree: &Path, path: &Path) -> io::Result<Self> {
        Ok(match Tree::at(tree)?.stat(path)? {
            None => Self::Absent,
            Some(stat) if stat.is_folder() => Self::Folder(stat.mode),
            Some(stat) => Self::Stored { tree: tree.to_owned(), path: path.to_owned(), stat },
        })
    }

    /// Corrects a version that is kept in a journal by its entry's `stat`. The journal has each file
    /// unlocked, and lacks the folders that the stage still needed.
    pub(super) fn or_folder(self, staged: FileStat) -> Self {
        match self {
            _ if staged.is_folder() => Self::Folder(staged.mode),
            Self::Stored { tree, path, stat } => {
                Self::Stored { tree, path, stat: FileStat { mode: staged.mode, ..stat } }
            }
            other => other,
        }
    }

    pub(super) fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_))
    }

    /// Whether it is the very file that had this `stat`.
    pub(super) fn is_file_with(&self, other: &FileStat) -> bool {
        matches!(self, Self::Stored { stat, .. } if stat.is_same_version(other))
    }

    pub(super) fn kind_and_mode(&self) -> Option<(Kind, u32)> {
        match self {
            Self::Absent => None,
            Self::Folder(mode) => Some((Kind::Folder, *mode)),
            Self::Stored { stat, .. } => Some((stat.kind, stat.mode)),
            Self::Content(_, mode) => Some((Kind::File, *mode)),
        }
    }

    /// Reads a regular file that is small enough to be merged. `name` is its live path.
    pub(super) fn content(&self, name: &Path) -> io::Result<Option<Vec<u8>>> {
        let most = if is_named_as_index(name) { LARGE_FILE } else { LARGEST_TEXT };
        match self {
            Self::Content(content, _) => Ok(Some(content.clone())),
            Self::Stored { tree, path, stat } if stat.is_file() => Tree::at(tree)?.read(path, most),
            Self::Stored { .. } | Self::Absent | Self::Folder(_) => Ok(None),
        }
    }

    pub(super) fn digest(&self, name: &Path) -> io::Result<Option<Digest>> {
        if let Some(content) = self.content(name)? {
            return Ok(Some(Digest::of_bytes(name, &content)));
        }
        match self {
            Self::Stored { tree, path, stat } => Digest::of(&Tree::at(tree)?, path, stat).map(Some),
            Self::Absent | Self::Folder(_) | Self::Content(..) => Ok(None),
        }
    }

    pub(super) fn is_same(&self, name: &Path, other: &Self) -> io::Result<bool> {
        Ok(self.kind_and_mode() == other.kind_and_mode()
            && self.digest(name)? == other.digest(name)?)
    }

    /// Returns this version of `name` without the change from `old` to `new`, or `None` if a later edit
    /// builds on that change.
    pub(super) fn without_change(
        &self,
        name: &Path,
        old: &Self,
        new: &Self,
    ) -> io::Result<Option<Self>> {
        if self.is_same(name, new)? || self.is_same(name, old)? {
            return Ok(Some(old.clone()));
        }
        let (Some(now), Some(before), Some(after)) =
            (self.content(name)?, old.content(name)?, new.content(name)?)
        else {
            return Ok(None);
        };

        let live = Tree::live()?;
        let index = |content: &[u8]| as_joined_index(name, content, &[&live]);
        let content = match index(&now) {
            Some(now) => index(&after)
                .zip(index(&before))
                .and_then(|(after, before)| now.merged(&after, &before)),
            None => text::merge(&after, &now, &before),
        };
        let mode_of = |version: &Self| version.kind_and_mode().map_or(0, |(_, mode)| mode);
        let mode = merge_modes(mode_of(new), mode_of(self), mode_of(old));
        Ok(content.zip(mode).map(|(content, mode)| Self::Content(content, mode)))
    }

    /// Puts this version at `path` in a stage's `tree`, as a run with an overlay would.
    pub(super) fn write(&self, tree: &Tree, live: &Tree, path: &Path) -> io::Result<()> {
        if self.is_absent() && !live.has(path) {
            return Ok(());
        }
        tree.make_parents(path, live)?;
        if !self.is_folder() {
            tree.remove(path)?;
        }
        match self {
            Self::Absent => overlay::make_whiteout(tree, path),
            Self::Folder(mode) => {
                tree.make_folders(path, live)?;
                tree.set_mode(path, FileStat::with_mode(Kind::Folder, *mode).unlocked_mode())
            }
            Self::Stored { tree: kept_in, path: kept_at, stat } => {
                // A build that was made from the other version must not look up to date.
                // But git trusts each entry that is older than its index.
                let modified = if is_named_as_index(path) { stat.modified } else { clock::now() };
                let stat = FileStat { modified, ..*stat };
                // The end of the run syncs what is a change.
                let mut unsynced = Unsynced::default();
                Copier { from: &Tree::at(kept_in)?, to: tree, unsynced: &mut unsynced }
                    .copy_entry(kept_at, &stat, path)
            }
            Self::Content(content, mode) => {
                tree.create(path)?.write_all(content)?;
                tree.set_mode(path, *mode)
            }
        }
    }
}
