//! Keeps what a file held before a run changed it, for merges and diffs.
//!
//! While a run is going, new bases are kept with its baseline. Most are of live edits that the run never
//! touches, so only those that a change needs move to the stage when the run ends.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{BASES, FLOW, Stage};
use crate::files::{Digest, may_exist};
use crate::manifest::{Base, Manifest};

impl Stage {
    /// Keeps `content`, whose digest is `digest`, as the base of any entry that names that digest.
    /// A preview, which writes nothing, keeps it in memory.
    pub(crate) fn save_base(&self, digest: Digest, content: &[u8]) -> io::Result<()> {
        if self.is_running && !self.has_flow_lock {
            self.unsaved_bases.lock().expect("no holder panics").insert(digest, content.to_vec());
            return Ok(());
        }
        let folder = if self.is_running { self.flow_bases() } else { self.folder.join(BASES) };
        // The file may be a link to a decided version, which must not be written through.
        add_to(&folder, digest, |file| {
            let draft = file.with_extension("draft");
            fs::write(&draft, content)?;
            fs::rename(draft, file)
        })
    }

    /// Reads the content of the `base` of `path`, if that was kept.
    pub(crate) fn saved_base(&self, path: &Path, base: &Base) -> Option<Vec<u8>> {
        let digest = base.digest?;
        if let Some(content) = self.unsaved_bases.lock().expect("no holder panics").get(&digest) {
            return Some(content.clone());
        }
        // Only text is kept. Without its base, a file is not merged, and stays in conflict.
        let mut contents =
            self.base_files(digest).into_iter().filter_map(|file| fs::read(file).ok());
        // Bases are not synced, so a power failure may have torn one.
        contents.find(|content| Digest::of_bytes(path, content) == digest)
    }

    /// Gives the stage or journal in the folder `other` the bases that `manifest` needs.
    pub(crate) fn share_bases(&self, manifest: &Manifest, other: &Path) -> io::Result<()> {
        for (_, entry) in manifest.entries.iter() {
            let Some(digest) = entry.base.digest else { continue };
            if let Some(kept) = self.base_files(digest).iter().find(|file| file.exists()) {
                link_into(&other.join(BASES), digest, kept)?;
            }
        }
        Ok(())
    }

    /// Keeps one of hardpan's own files, which has this digest, as a base for the run that is going.
    pub(crate) fn link_base(&self, digest: Digest, file: &Path) -> io::Result<()> {
        link_into(&self.flow_bases(), digest, file)
    }

    /// Removes the bases that were kept for the run that is going, but for the `needed` ones.
    pub(crate) fn drop_bases_except(&self, needed: &HashSet<Digest>) -> io::Result<()> {
        let files = match fs::read_dir(self.flow_bases()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            listed => listed?,
        };
        for file in files {
            let file = file?;
            let digest = Digest::try_from(file.file_name().to_string_lossy().into_owned());
            if !digest.is_ok_and(|digest| needed.contains(&digest)) {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }

    fn flow_bases(&self) -> PathBuf {
        self.folder.join(FLOW).join(BASES)
    }

    fn base_files(&self, digest: Digest) -> [PathBuf; 2] {
        [self.folder.join(BASES), self.flow_bases()].map(|folder| folder.join(String::from(digest)))
    }
}

/// Moves all saved bases from the stage or journal in the folder `from` to the one in `to`.
pub(crate) fn move_bases(from: &Path, to: &Path) -> io::Result<()> {
    let from = from.join(BASES);
    let to = to.join(BASES);
    if !may_exist(&from) {
        return Ok(());
    }

    // This fails with ENOTEMPTY if the other side has bases already. Any other cause comes up again below.
    let moved_whole = fs::rename(&from, &to);
    if moved_whole.is_ok() {
        return Ok(());
    }

    // A base is named by its content, so one that replaces another loses nothing.
    for base in fs::read_dir(&from)? {
        let base = base?;
        fs::rename(base.path(), to.join(base.file_name()))?;
    }
    Ok(())
}

fn link_into(folder: &Path, digest: Digest, file: &Path) -> io::Result<()> {
    match add_to(folder, digest, |link| fs::hard_link(file, link)) {
        // A base is named by its content.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}

/// Has `make` make the file for `digest` in `folder`, which is itself made if it is missing.
fn add_to(folder: &Path, digest: Digest, make: impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let file = folder.join(String::from(digest));
    match make(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir(folder)?;
            make(&file)
        }
        made => made,
    }
}
