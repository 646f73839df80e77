//! Makes room on a disk that a run has filled, where not even a journal can be written.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::error::{At, Result};
use crate::files::FileStat;
use crate::review::Review;
use crate::review::selection::Selection;
use crate::text::LARGEST_TEXT;

/// The room that the receipts and the heads of the records take.
const FIXED_BYTES: u64 = 256 << 10;
/// The room that each entry adds to the records.
const BYTES_PER_ENTRY: u64 = 2 << 10;
/// The inodes that the records and the folders of a journal take.
const NEEDED_INODES: u64 = 64;
/// The unit of `st_blocks`, whatever the file system's own block size is.
const BYTES_PER_BLOCK: u64 = 512;

impl Review {
    /// Empties the largest of the selected files, until there is room to record a discard. Returns
    /// their paths, which the caller has to discard next. If all would not be enough, none is touched.
    pub fn empty_largest(&self, selection: &Selection) -> Result<Vec<PathBuf>> {
        let files = self.files_to_empty(selection)?;
        for path in &files {
            self.tree.remove(path).at("remove the staged", path)?;
            // In a copy, a missing file would mean that the live one is to be deleted.
            if self.live.has(path) {
                self.tree.create(path).at("empty the staged", path)?;
            }
        }
        Ok(files)
    }

    /// Fails for lack of space if the disk is all but full, and the selected files would mend that. A discard
    /// that kept them for `undo` might just fit, but would leave no room for the adoption that follows it.
    pub fn check_room_to_keep(&self, selection: &Selection) -> Result<()> {
        let folder = &self.stage.folder;
        let disk = rustix::fs::statvfs(folder).at("look at", folder)?;
        // A file system with no limit on its size reports that it has no blocks.
        let is_full = disk.f_blocks != 0 && disk.f_bfree * disk.f_frsize < FIXED_BYTES;
        if is_full && !self.files_to_empty(selection)?.is_empty() {
            return Err(rustix::io::Errno::NOSPC).at("write to", folder);
        }
        Ok(())
    }

    /// Picks the largest selected files until they free enough room, or none if they cannot.
    fn files_to_empty(&self, selection: &Selection) -> Result<Vec<PathBuf>> {
        let needed_bytes = self.bytes_needed_to_discard();
        let files = self.files_largest_first(selection);
        let disk = rustix::fs::statvfs(&self.stage.folder).at("look at", &self.stage.folder)?;

        // Unless it is inodes that have run out, the failed write has shown that no bytes are free.
        // A file system with no limit on inodes reports that it has none.
        let lacks_inodes = disk.f_files != 0 && disk.f_favail < NEEDED_INODES;
        let mut free_inodes = if lacks_inodes { disk.f_favail } else { NEEDED_INODES };
        let mut free_bytes = if lacks_inodes { disk.f_bavail * disk.f_frsize } else { 0 };

        let mut picked = Vec::new();
        while free_bytes < needed_bytes || free_inodes < NEEDED_INODES {
            let Some(&(size, path)) = files.get(picked.len()) else { return Ok(Vec::new()) };
            free_bytes += size;
            // A file that has a live version is replaced by an empty one, which frees no inode.
            if !self.live.has(path) {
                free_inodes += 1;
            }
            picked.push(path.to_owned());
        }
        Ok(picked)
    }

    fn bytes_needed_to_discard(&self) -> u64 {
        let mut bytes = FIXED_BYTES;
        for (_, entry) in self.stage.manifest.entries.iter() {
            bytes += BYTES_PER_ENTRY;

            // Taking in a run's writes also saves the old version of each edited text file.
            if self.stage.is_running
                && entry.staged.is_some()
                && entry.base.digest.is_some()
                && let Some(base) = entry.base.stat
                && base.size <= LARGEST_TEXT
            {
                bytes += base.size;
            }
        }
        bytes
    }

    /// Lists the selected regular files, each after the room that it takes on disk.
    fn files_largest_first(&self, selection: &Selection) -> Vec<(u64, &Path)> {
        let mut files = Vec::new();
        for item in selection.items() {
            let Some(staged) = self.entry(item).staged.filter(FileStat::is_file) else { continue };
            let path = self.path(item);
            let size = match self.tree.open(path).and_then(|file| file.metadata()) {
                Ok(metadata) => metadata.blocks() * BYTES_PER_BLOCK,
                // One that the run has locked cannot be opened, and is taken to have no holes.
                Err(_) => staged.size,
            };
            files.push((size, path));
        }
        files.sort_unstable();
        files.reverse();
        files
    }
}
