//! Keeps what a file held before a run changed it, for merges and diffs.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{BASES, Stage};
use crate::files::Digest;
use crate::manifest::Entry;

impl Stage {
    /// Keeps `content`, whose digest is `digest`, as the base of any entry that names that digest.
    pub(crate) fn save_base(&self, digest: Digest, content: &[u8]) -> io::Result<()> {
        let file = self.base_file(digest);
        match fs::write(&file, content) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                fs::create_dir(self.folder.join(BASES))?;
                fs::write(&file, content)
            }
            written => written,
        }
    }

    /// Reads the content that the `entry` at `path` was made from, if that was kept.
    pub(crate) fn saved_base(&self, path: &Path, entry: &Entry) -> Option<Vec<u8>> {
        let digest = entry.base.digest?;

        // Only text is kept. Without its base, a file is not merged, and stays in conflict.
        let content = fs::read(self.base_file(digest)).ok()?;

        // Bases are not synced, so a power failure may have torn this one.
        (Digest::of_bytes(path, &content) == digest).then_some(content)
    }

    fn base_file(&self, digest: Digest) -> PathBuf {
        self.folder.join(BASES).join(String::from(digest))
    }
}
