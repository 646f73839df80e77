//! Puts live files back after a run that was allowed to write them.
//!
//! What such a run leaves is as hostile as staged content, so it is reached in the same way.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::{At, Result};
use crate::files::{Copier, Kind, Linking, Tree, Unsynced};
use crate::live_files::Seen;

/// The tree in a backup that has the versions from before the run.
const EARLIER: &str = "earlier";
/// The tree in a backup that has the run's versions, which a restore has replaced.
const DISPLACED: &str = "displaced";

/// A folder with `earlier` and `displaced` versions of live paths, each by its absolute path.
pub struct Backup {
    folder: PathBuf,
}

impl Backup {
    /// Copies these live paths, with all that is in them, into the new `folder`, durably.
    pub fn create(folder: &Path, paths: &[&Path]) -> Result<Self> {
        // The caller has just read each with `read_live`, so one that cannot be looked at is absent.
        let mut existing = paths.to_vec();
        existing.retain(|path| path.symlink_metadata().is_ok());

        let backup = Self { folder: folder.to_owned() };
        backup.copy_in(EARLIER, &existing).at("back up the protected paths in", folder)?;
        Ok(backup)
    }

    /// Lets the owner read the live `path`, and all that is in it, again. That changes their modes.
    ///
    /// It reports no error: what stays locked makes the caller's next [`read_live`](crate::read_live) fail.
    pub fn open_up(path: &Path) {
        let Ok(live) = Tree::live() else { return };
        // A walk would stop at the first error, and leave the paths after it locked.
        let mut waiting = vec![path.to_owned()];
        while let Some(path) = waiting.pop() {
            let Ok(Some(stat)) = live.stat(&path) else { continue };
            // Another user's path cannot be unlocked, and may be readable all the same.
            let _ = live.unlock(&path, &stat);
            if stat.is_folder()
                && let Ok(children) = live.children(&path)
            {
                waiting.extend(children);
            }
        }
    }

    /// Keeps what is live now as displaced, and then gives each `changed` path its earlier content, mode
    /// and mtime. Its ctime, and its inode, cannot be put back.
    ///
    /// `before` and `after` are what [`read_live`](crate::read_live) gave around the run, and `changed`
    /// lists the paths at which they differ, in order.
    pub fn restore_paths(
        &self,
        changed: &[&Path],
        before: &BTreeMap<PathBuf, Seen>,
        after: &BTreeMap<PathBuf, Seen>,
    ) -> Result<()> {
        let differences: Vec<Difference> = changed
            .iter()
            .map(|&path| Difference { path, before: before.get(path), after: after.get(path) })
            .collect();
        self.restore_differences(&differences).at("restore from the backup", &self.folder)
    }

    fn restore_differences(&self, differences: &[Difference]) -> io::Result<()> {
        // A folder that is there on both sides stays, since it may hold files that have not changed.
        let replaced: Vec<&Difference> = differences
            .iter()
            .filter(|each| !(is_folder(each.before) && is_folder(each.after)))
            .collect();
        let displaced: Vec<&Path> =
            replaced.iter().filter(|each| each.after.is_some()).map(|each| each.path).collect();
        self.copy_in(DISPLACED, &displaced)?;

        let live = Tree::live()?;
        let earlier = Tree::at(&self.folder.join(EARLIER))?;

        // The run may have locked the folders in which files have to be replaced.
        for difference in differences {
            if is_folder(difference.after) {
                live.set_mode(difference.path, 0o700)?;
            }
        }
        for path in displaced.iter().rev() {
            live.remove(path)?;
        }

        let mut unsynced = Unsynced::default();
        let mut copier = Copier { from: &earlier, to: &live, unsynced: &mut unsynced };
        for &Difference { path, before, .. } in replaced {
            if before.is_some() {
                let stat = earlier.stat(path)?.ok_or(io::ErrorKind::NotFound)?;
                copier.copy_entry(path, &stat, path)?;
            }
        }

        // Filling a folder moves its mtime, and its mode may lock it. So folders come last, deepest first.
        for &Difference { path, before, .. } in differences.iter().rev() {
            if let Some(folder) = before
                && folder.kind == Kind::Folder
            {
                let mtime =
                    SystemTime::UNIX_EPOCH + Duration::from_nanos(folder.mtime.max(0) as u64);
                File::from(live.open_folder(path)?).set_modified(mtime)?;
                live.set_mode(path, folder.mode)?;
            }
        }
        unsynced.sync()
    }

    /// Copies these live paths into the backup's tree of this name, durably.
    fn copy_in(&self, tree_name: &str, paths: &[&Path]) -> io::Result<()> {
        let live = Tree::live()?;
        let tree = Tree::open_or_create(&self.folder.join(tree_name))?;
        let mut unsynced = Unsynced::default();
        let mut copier = Copier { from: &live, to: &tree, unsynced: &mut unsynced };
        for path in paths {
            // It may have come with a folder above it.
            if tree.has(path) {
                continue;
            }
            // A hard link would change with the live file.
            tree.make_parents(path, &live)?;
            copier.copy_tree(path, path, Linking::Never)?;
        }
        unsynced.sync()
    }
}

/// A path that a run has changed.
struct Difference<'a> {
    path: &'a Path,
    before: Option<&'a Seen>,
    after: Option<&'a Seen>,
}

fn is_folder(seen: Option<&Seen>) -> bool {
    seen.is_some_and(|seen| seen.kind == Kind::Folder)
}
