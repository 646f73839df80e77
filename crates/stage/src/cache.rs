//! The cache layer: an overlay's store that is kept, and never reviewed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::clock::{boot, now};
use crate::error::{At, Result};
use crate::files::{Tree, remove_all};
use crate::run::WORK;
use crate::stage::TREE;

/// A link whose target is the boot that last used the layer, and the time up to which it is on disk.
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
        let prepare = || {
            let tree = Tree::open_or_create(&folder.join(TREE))?;
            let note = fs::read_link(folder.join(SYNCED)).unwrap_or_default();
            let (last_boot, synced) =
                note.to_str().and_then(|note| note.split_once(' ')).unwrap_or_default();
            if last_boot != boot() {
                // The floor syncs nothing, so what is newer may have been torn by a power failure.
                if drop_newer(&tree, Path::new("/"), synced.parse().unwrap_or(0)).is_err() {
                    remove_all(&folder.join(TREE))?;
                }
                cache.note_synced(now())?;
            }
            scratch.into_iter().try_for_each(|path| tree.remove(path))?;
            remove_all(&folder.join(WORK))
        };
        prepare().at("prepare the cache in", folder)?;
        Ok(cache)
    }

    /// Call this when the run has ended.
    pub fn close(self) -> Result<()> {
        if self.opened.elapsed() < WORTH_SYNCING {
            return Ok(());
        }
        let time = now();
        let synced = File::open(&self.folder).and_then(|folder| Ok(rustix::fs::syncfs(folder)?));
        synced.and_then(|()| self.note_synced(time)).at("sync", &self.folder)
    }

    fn note_synced(&self, time: i64) -> io::Result<()> {
        let note = self.folder.join(SYNCED);
        remove_all(&note)?;
        symlink(format!("{} {time}", boot()), note)
    }
}

fn drop_newer(tree: &Tree, folder: &Path, synced: i64) -> io::Result<()> {
    for path in tree.children(folder)? {
        match tree.stat(&path)? {
            Some(stat) if stat.is_folder() && stat.born <= synced => {
                drop_newer(tree, &path, synced)?
            }
            Some(stat) if stat.changed > synced => {
                tree.set_mode(folder, 0o755)?;
                tree.remove(&path)?;
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_a_reboot_only_what_was_synced_is_kept() {
        let scratch = tempfile::tempdir().unwrap();
        let (folder, tree) = (scratch.path(), scratch.path().join(TREE));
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
