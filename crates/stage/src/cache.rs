//! The cache layer: an overlay's upper layer that is kept between runs, and never reviewed.
//!
//! The floor syncs nothing, so a power failure can tear any file that was written shortly before. The
//! layer therefore notes up to when it is on disk, and after a reboot drops all that is newer.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::clock::{boot_id, now};
use crate::error::{At, Result};
use crate::files::{Next, Tree, remove_all};
use crate::stage::TREE;
use crate::work_folders::release_work_folders;

/// A symlink whose target is the boot that last used the layer, and the time up to which it is on disk.
const SYNCED: &str = "synced";
/// A run this long hardly notices a sync, and has had time to download something.
const WORTH_SYNCING: Duration = Duration::from_secs(2);

/// A workspace's cache layer, in use by a run. The caller holds its lock.
pub struct Cache {
    folder: PathBuf,
    opened: Instant,
}

impl Cache {
    /// Makes the layer in `folder` ready to mount, and drops what earlier runs wrote to `scratch`.
    pub fn open<'a>(folder: &Path, scratch: impl Iterator<Item = &'a Path>) -> Result<Self> {
        let cache = Self { folder: folder.to_owned(), opened: Instant::now() };
        cache.prepare(scratch).at("prepare the cache in", folder)?;
        Ok(cache)
    }

    /// Syncs the layer, unless the run was short. Call this when the run has ended.
    pub fn close(self) -> Result<()> {
        if self.opened.elapsed() < WORTH_SYNCING {
            return Ok(());
        }
        // The time is taken first, since the sync vouches only for what was written before it began.
        let time = now();
        let folder = File::open(&self.folder).at("sync", &self.folder)?;
        rustix::fs::syncfs(folder).at("sync", &self.folder)?;
        self.note_synced(time).at("sync", &self.folder)
    }

    fn prepare<'a>(&self, scratch: impl Iterator<Item = &'a Path>) -> io::Result<()> {
        let tree = Tree::open_or_create(&self.folder.join(TREE))?;

        // Without a note that can be read, nothing is known to be on disk, and all is dropped.
        let note = fs::read_link(self.folder.join(SYNCED)).unwrap_or_default();
        let note = note.to_string_lossy();
        let (last_boot, synced) = note.split_once(' ').unwrap_or_default();
        if last_boot != boot_id() {
            // It is only a cache, so if it cannot be sifted, all of it goes.
            let sifted = drop_newer(&tree, synced.parse().unwrap_or(0));
            if sifted.is_err() {
                remove_all(&self.folder.join(TREE))?;
            }
            self.note_synced(now())?;
        }

        for path in scratch {
            tree.remove(path)?;
        }

        // A run that was killed early has not done this.
        release_work_folders(&self.folder)
    }

    fn note_synced(&self, time: i64) -> io::Result<()> {
        let note = self.folder.join(SYNCED);
        remove_all(&note)?;
        symlink(format!("{} {time}", boot_id()), note)
    }
}

/// Removes all that was made or changed after the time `synced`.
fn drop_newer(tree: &Tree, synced: i64) -> io::Result<()> {
    tree.walk_paths(Path::new("/"), &mut |path| {
        let Some(folder) = path.parent() else { return Ok(Next::Descend) };
        let Some(stat) = tree.stat(path)? else { return Ok(Next::Skip) };

        // An old folder's ctime moves with each new entry, so it goes by its birth.
        if stat.is_folder() && stat.born <= synced {
            return Ok(Next::Descend);
        }
        if stat.changed > synced {
            // Some tools make their caches read-only.
            tree.set_mode(folder, 0o755)?;
            tree.remove(path)?;
        }
        Ok(Next::Skip)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_reboot_only_what_was_synced_is_kept() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path();
        let tree = folder.join(TREE);
        let open = || Cache::open(folder, std::iter::empty()).unwrap();
        open();
        fs::write(tree.join("synced"), "").unwrap();
        let time = now();
        std::thread::sleep(Duration::from_millis(20));
        fs::create_dir(tree.join("unsynced")).unwrap();
        open();
        assert!(tree.join("unsynced").exists());

        fs::remove_file(folder.join(SYNCED)).unwrap();
        symlink(format!("another-boot {time}"), folder.join(SYNCED)).unwrap();
        open();
        assert_eq!([tree.join("synced").exists(), tree.join("unsynced").exists()], [true, false]);
    }
}
