//! Making room on a disk that a run has filled, where not even a journal can be written.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::error::{At, Result};
use crate::files::Kind;
use crate::review::Review;
use crate::review::selection::Selection;
use crate::text::LARGEST_TEXT;

/// Room for the receipts and the heads of the records, and what each entry adds to those.
const FIXED_BYTES: u64 = 256 << 10;
const BYTES_PER_ENTRY: u64 = 2 << 10;
/// For the records, and the folders of a journal.
const INODES: u64 = 64;

impl Review {
    /// Empties the largest of the selected files, until there is room to record a discard. Returns
    /// their paths, which the caller has to discard next. If all would not be enough, none is touched.
    pub fn empty_largest(&self, selection: &Selection) -> Result<Vec<PathBuf>> {
        let mut needed = FIXED_BYTES;
        for (_, entry) in self.stage.manifest.entries.iter() {
            // The old version of a text file is kept for merges.
            let base = entry.base.digest.and(entry.base.stat).map_or(0, |base| base.size);
            let is_unsaved =
                self.stage.is_running && base <= LARGEST_TEXT && entry.staged.is_some();
            needed += BYTES_PER_ENTRY + if is_unsaved { base } else { 0 };
        }
        let mut files = Vec::new();
        for item in selection.items() {
            let path = &self.items[item].path;
            if self.entry(item).staged.is_some_and(|staged| staged.kind == Kind::File) {
                // One that the run has locked cannot be opened, and is taken to have no holes.
                let found = self.tree.open(path).and_then(|file| file.metadata());
                let size = self.entry(item).staged.map_or(0, |staged| staged.size);
                files.push((found.map_or(size, |found| found.blocks() * 512), path));
            }
        }
        files.sort_unstable_by(|one, other| other.cmp(one));
        let disk = rustix::fs::statvfs(&self.stage.folder).at("look at", &self.stage.folder)?;
        // Where inodes have run out, it is those that count. Some file systems have no limit on them.
        let lacks_inodes = disk.f_files != 0 && disk.f_favail < INODES;
        let mut inodes = if lacks_inodes { disk.f_favail } else { INODES };
        let mut bytes = if lacks_inodes { disk.f_bavail * disk.f_frsize } else { 0 };
        let is_new = |path| !self.live.has(path);
        let mut count = 0;
        while bytes < needed || inodes < INODES {
            let Some(&(size, path)) = files.get(count) else { return Ok(Vec::new()) };
            bytes += size;
            inodes += u64::from(is_new(path));
            count += 1;
        }
        let mut emptied = Vec::new();
        for &(_, path) in &files[..count] {
            self.tree.remove(path).at("remove the staged", path)?;
            // In a copy, a missing file would mean that the live one is to be deleted.
            if !is_new(path) {
                self.tree.create(path).at("empty the staged", path)?;
            }
            emptied.push(path.clone());
        }
        Ok(emptied)
    }
}
