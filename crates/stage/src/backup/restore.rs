//! Works out which live paths to put back, and does so in steps that a kill can come between.
//!
//! No version is removed before its copy is on the disk, and a file is replaced by one rename. So after
//! a kill each file has the run's version or the earlier one, and the restore can be made again. Only a file
//! with hard links is written in place. If a kill cuts that short, it is disputed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::RenameFlags;

use super::{DISPLACED, EARLIER, Entries, copy_attributes, has_same_content};
use crate::files::{Copier, Kind, Tree, Unsynced};
use crate::live_files::Seen;

/// The plan of one restore.
pub(super) struct Restore<'a> {
    /// The paths to put back. A folder comes before what is in it.
    differences: Vec<Difference<'a>>,
    /// The paths that differ too, and have to stay as they are.
    left: Vec<Difference<'a>>,
    /// The earlier folders that have changed, or in which something is put back.
    folders: BTreeMap<&'a Path, &'a Seen>,
}

/// A path that is not as it was.
#[derive(Clone, Copy)]
struct Difference<'a> {
    path: &'a Path,
    before: Option<&'a Seen>,
    after: Option<&'a Seen>,
}

impl Difference<'_> {
    /// A folder that is there on both sides stays, since it may hold files that have not changed.
    fn is_replaced(&self) -> bool {
        !(is_folder(self.before) && is_folder(self.after))
    }
}

impl<'a> Restore<'a> {
    /// The plan that puts back every path.
    pub(super) fn of_all(before: &'a Entries, after: &'a Entries) -> Self {
        Self::leaving(&BTreeSet::new(), before, after)
    }

    /// The plan that leaves alone the `later` paths, which somebody else has written or removed.
    pub(super) fn leaving(
        later: &BTreeSet<&Path>,
        before: &'a Entries,
        after: &'a Entries,
    ) -> Self {
        let paths: BTreeSet<&Path> =
            before.keys().chain(after.keys()).map(PathBuf::as_path).collect();
        let difference =
            |path| Difference { path, before: before.get(path), after: after.get(path) };
        let all = paths.into_iter().map(difference).filter(|each| each.before != each.after);

        let present = later.iter().filter(|path| after.contains_key(**path));
        let above_later: BTreeSet<&Path> = present.flat_map(|path| path.ancestors()).collect();
        let would_take_later = |each: &Difference| {
            let is_below = each.path.ancestors().any(|above| later.contains(above));
            each.is_replaced() && (is_below || above_later.contains(each.path))
        };
        let (left, differences): (Vec<_>, Vec<_>) = all.partition(would_take_later);

        let touched = differences.iter().flat_map(|each| each.path.ancestors().take(2));
        let earlier_folder =
            |path| Some((path, before.get(path).filter(|seen| is_folder(Some(seen)))?));
        let folders = touched.filter_map(earlier_folder).collect();
        Self { differences, left, folders }
    }

    /// The paths that are replaced, removed or brought back.
    pub(super) fn paths(&self) -> Vec<PathBuf> {
        self.replaced().map(|each| each.path.to_owned()).collect()
    }

    /// The paths that are left, although they have lost an earlier version.
    pub(super) fn disputed(&self) -> Vec<PathBuf> {
        let has_lost = |each: &&Difference| {
            each.before.is_some() && !has_same_content(each.before, each.after)
        };
        self.left.iter().filter(has_lost).map(|each| each.path.to_owned()).collect()
    }

    /// Restores from the backup in `folder`. Each file is first made under the name `draft`.
    /// A path that fails keeps no other from being put back, and the first error is returned at the end.
    pub(super) fn carry_out(&self, folder: &Path, draft: &str) -> io::Result<()> {
        if self.differences.is_empty() {
            return Ok(());
        }
        let live = Tree::live()?;
        self.keep_displaced(&live, folder)?;
        self.unlock_folders(&live)?;

        let mut outcome = Ok(());
        // A file takes the place of another by a rename. Anything else has to make way first.
        for each in self.replaced().rev() {
            let makes_way =
                each.before.is_none() || is_folder(each.before) || is_folder(each.after);
            if makes_way && each.after.is_some() {
                outcome = outcome.and(live.remove(each.path));
            }
        }

        let earlier = Tree::at(&folder.join(EARLIER))?;
        let mut unsynced = Unsynced::default();
        for each in self.replaced() {
            if each.before.is_some() {
                outcome = outcome.and(bring_back(&earlier, &live, each, draft, &mut unsynced));
            }
            if let Some(parent) = each.path.parent().filter(|parent| live.has_folder(parent)) {
                // A folder that cannot be listed cannot be synced either.
                if let Ok(parent) = live.open_folder(parent) {
                    unsynced.add(parent)?;
                }
            }
        }
        outcome.and(self.finish_folders(&live)).and(unsynced.sync())
    }

    fn replaced(&self) -> impl DoubleEndedIterator<Item = &Difference<'a>> {
        self.differences.iter().filter(|each| each.is_replaced())
    }

    /// Copies what is about to be replaced into the backup in `folder`, durably.
    fn keep_displaced(&self, live: &Tree, folder: &Path) -> io::Result<()> {
        let displaced = Tree::open_or_create(&folder.join(DISPLACED))?;
        let mut unsynced = Unsynced::default();
        let mut copier = Copier { from: live, to: &displaced, unsynced: &mut unsynced };
        for Difference { path, .. } in self.replaced() {
            let Some(stat) = live.stat(path)? else { continue };
            if stat.is_folder() && displaced.has_folder(path) {
                continue;
            }
            // A copy that an earlier try has left may be cut short.
            displaced.remove(path)?;
            displaced.make_parents(path, live)?;
            copier.copy_entry(path, &stat, path)?;
        }
        unsynced.sync()
    }

    /// The run may have locked the folders in which files have to be replaced.
    fn unlock_folders(&self, live: &Tree) -> io::Result<()> {
        let changed = self.differences.iter().map(|each| each.path);
        for path in changed.chain(self.folders.keys().copied()) {
            if let Some(stat) = live.stat(path)?
                && stat.is_folder()
            {
                live.unlock(path, &stat)?;
            }
        }
        Ok(())
    }

    /// Filling a folder moves its mtime, and its mode may lock it. So folders come last, deepest first.
    fn finish_folders(&self, live: &Tree) -> io::Result<()> {
        let with_later_work: BTreeSet<_> =
            self.left.iter().flat_map(|each| each.path.parent()).collect();
        for (path, earlier) in self.folders.iter().rev() {
            let Some(stat) = live.stat(path)?.filter(|stat| stat.kind == Kind::Folder) else {
                continue;
            };
            if !with_later_work.contains(path) {
                let mtime =
                    SystemTime::UNIX_EPOCH + Duration::from_nanos(earlier.mtime.max(0) as u64);
                match File::from(live.open_folder(path)?).set_modified(mtime) {
                    // Only its owner can set it, and the files in it matter more.
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                    set => set?,
                }
            }
            if stat.mode != earlier.mode {
                live.set_mode(path, earlier.mode)?;
            }
        }
        Ok(())
    }
}

/// Makes the `earlier` version of a path live. A folder is left empty.
fn bring_back(
    earlier: &Tree,
    live: &Tree,
    difference: &Difference,
    draft: &str,
    unsynced: &mut Unsynced,
) -> io::Result<()> {
    let path = difference.path;
    // A socket or a device has no copy, and no content to lose.
    let Some(stat) = earlier.stat(path)? else { return Ok(()) };
    let mut copier = Copier { from: earlier, to: live, unsynced };
    if stat.is_folder() {
        return copier.copy_entry(path, &stat, path);
    }

    if stat.is_file() && has_written_other_names(live, difference)? {
        return copier.copy_over(path, &stat);
    }

    let draft = path.with_file_name(draft);
    // A file that has failed before this one may have left its draft.
    live.remove(&draft)?;
    copier.copy_entry(path, &stat, &draft)?;
    if stat.is_file() {
        copy_attributes(earlier, path, live, &draft)?;
    }
    live.rename(&draft, live, path, RenameFlags::empty())
}

/// Whether the run has written in a file that has hard links. A new inode would leave those damaged.
fn has_written_other_names(live: &Tree, difference: &Difference) -> io::Result<bool> {
    let (Some(before), Some(after)) = (difference.before, difference.after) else {
        return Ok(false);
    };
    let is_same_file = after.kind == Kind::File && before.inode == after.inode;
    Ok(is_same_file && live.open(difference.path)?.metadata()?.nlink() > 1)
}

fn is_folder(seen: Option<&Seen>) -> bool {
    seen.is_some_and(|seen| seen.kind == Kind::Folder)
}
