//! Putting live files back after a run that was allowed to write them.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::{At, Result};
use crate::files::{Copier, Kind, Linking, Tree, Unsynced};
use crate::live_files::Seen;

/// A folder with `earlier` and `displaced` versions of live paths, each by its absolute path.
pub struct Backup(PathBuf);

impl Backup {
    /// Copies what these have seen into the new folder, durably.
    pub fn create(folder: &Path, paths: &[&Path]) -> Result<Self> {
        let backup = Self(folder.to_owned());
        let existing = paths.iter().copied().filter(|path| path.symlink_metadata().is_ok());
        backup
            .keep("earlier", &Vec::from_iter(existing))
            .at("back up the protected paths in", folder)?;
        Ok(backup)
    }

    /// Lets the owner read `path`, and all that is in it, again. A witness will see that as a change.
    pub fn open_up(path: &Path) {
        let Ok(live) = Tree::live() else { return };
        let mut waiting = vec![path.to_owned()];
        while let Some(path) = waiting.pop() {
            if let Ok(Some(stat)) = live.stat(&path) {
                // What stays closed makes the witness fail again, with its name.
                stat.locked_mode().map(|_| live.set_mode(&path, stat.open_mode()));
                waiting.extend(
                    stat.is_folder()
                        .then(|| live.children(&path).ok())
                        .into_iter()
                        .flatten()
                        .flatten(),
                );
            }
        }
    }

    fn keep(&self, side: &str, paths: &[&Path]) -> io::Result<()> {
        let (live, kept, mut unsynced) =
            (Tree::live()?, Tree::open_or_create(&self.0.join(side))?, Unsynced::default());
        for path in paths {
            if !kept.has(path) {
                kept.make_folders(path.parent().unwrap_or(path), &live)?;
                Copier { from: &live, to: &kept, unsynced: &mut unsynced }.all(
                    path,
                    path,
                    Linking::Never,
                )?;
            }
        }
        unsynced.sync()
    }

    /// Keeps what is live now as displaced, and then gives each changed path its earlier content, mode
    /// and mtime. Its ctime, and its inode, cannot be put back.
    pub fn restore_paths(
        &self,
        changed: &[&Path],
        before: &BTreeMap<PathBuf, Seen>,
        after: &BTreeMap<PathBuf, Seen>,
    ) -> Result<()> {
        self.restore_each(changed, before, after).at("restore from the backup", &self.0)
    }

    fn restore_each(
        &self,
        changed: &[&Path],
        before: &BTreeMap<PathBuf, Seen>,
        after: &BTreeMap<PathBuf, Seen>,
    ) -> io::Result<()> {
        let is_folder = |witness: &BTreeMap<PathBuf, Seen>, path: &Path| {
            witness.get(path).is_some_and(|seen| seen.kind == Kind::Folder)
        };
        let replaced: Vec<_> = changed
            .iter()
            .copied()
            .filter(|path| !(is_folder(before, path) && is_folder(after, path)))
            .collect();
        let displaced: Vec<_> =
            replaced.iter().copied().filter(|path| after.get(*path).is_some()).collect();
        self.keep("displaced", &displaced)?;

        let (live, earlier, mut unsynced) =
            (Tree::live()?, Tree::at(&self.0.join("earlier"))?, Unsynced::default());
        for path in changed.iter().filter(|path| is_folder(after, path)) {
            live.set_mode(path, 0o700)?;
        }
        displaced.iter().rev().try_for_each(|path| live.remove(path))?;
        for path in replaced.iter().filter(|path| before.get(**path).is_some()) {
            let stat = earlier.stat(path)?.ok_or(io::ErrorKind::NotFound)?;
            Copier { from: &earlier, to: &live, unsynced: &mut unsynced }.one(path, &stat, path)?;
        }
        for (path, seen) in changed
            .iter()
            .rev()
            .filter(|path| is_folder(before, path))
            .filter_map(|path| Some((path, before.get(*path)?)))
        {
            std::fs::File::from(live.open_folder(path)?).set_modified(
                SystemTime::UNIX_EPOCH + Duration::from_nanos(seen.mtime.max(0) as u64),
            )?;
            live.set_mode(path, seen.mode)?;
        }
        unsynced.sync()
    }
}
