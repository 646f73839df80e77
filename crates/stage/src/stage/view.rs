//! The files as they would be if a whole stage were adopted.

use std::path::Path;

use crate::files::{FileStat, Tree};
use crate::manifest::Manifest;

/// The live files with a manifest's changes on top.
pub(crate) struct StagedView<'a> {
    pub(crate) manifest: &'a Manifest,
    /// The staged content.
    pub(crate) tree: &'a Tree,
    pub(crate) live: &'a Tree,
}

impl StagedView<'_> {
    /// Returns what can be seen at `path`.
    pub(crate) fn stat(&self, path: &Path) -> Option<FileStat> {
        match self.manifest.entries.enclosing(path) {
            Some((nearest, entry)) if nearest == path => entry.staged,
            Some((_, above)) if !above.is_staged_folder() => None,
            Some(_) | None => self.live.stat_if_visible(path),
        }
    }

    /// Reads a regular file, if it can be read and has at most `most` bytes.
    pub(crate) fn read(&self, path: &Path, most: u64) -> Option<Vec<u8>> {
        if !self.stat(path)?.is_file() {
            return None;
        }
        let side = if self.manifest.entries.contains(path) { self.tree } else { self.live };
        side.read_if_readable(path, most)
    }
}
