//! Builds the new version of a live path under a temporary name beside it.
//!
//! A draft is a copy, and not the staged file itself. So it can be on another file system, gets the
//! group and default access list of its folder, and has none of the attributes that a run set.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};

use super::plan::Desired;
use crate::access_lists;
use crate::files::{Copier, FileStat, Kind, Tree, rebased};
use crate::path_map::PathMap;

/// The kernel's `XATTR_SIZE_MAX`.
const LARGEST_ATTRIBUTE: usize = 1 << 16;

/// Makes `draft` what is desired for `path` and everything below it, and calls `on_each` for each path.
///
/// Whatever would shut out its owner is left unlocked: the transaction sets those modes last.
pub(super) fn build(
    copier: &mut Copier,
    desired: &PathMap<Desired>,
    path: &Path,
    draft: &Path,
    on_each: &mut dyn FnMut(),
) -> io::Result<()> {
    for (source, desired) in desired.within(path) {
        let target = rebased(source, path, draft);
        match desired {
            Desired::Absent => {}
            Desired::Folder(mode) => {
                copier.copy_entry(source, &FileStat::with_mode(Kind::Folder, *mode), &target)?;
            }
            Desired::Staged(stat) => {
                let unlocked = FileStat { mode: stat.unlocked_mode(), ..*stat };
                copier.copy_entry(source, &unlocked, &target)?;
            }
            Desired::Content(content, mode) => {
                let mode = FileStat::with_mode(Kind::File, *mode).unlocked_mode();
                let mut file = copier.to.create(&target)?;
                file.write_all(content)?;
                file.set_permissions(Permissions::from_mode(mode))?;
                copier.unsynced.add(file)?;
            }
        }
        on_each();
    }
    Ok(())
}

/// Where the file `draft` is to replace the file `path`, gives it that file's owner, group, access
/// list and other attributes, as writing in place would have. What the user may not set is left out.
pub(super) fn inherit_attributes(live: &Tree, path: &Path, draft: &Path) -> io::Result<()> {
    let Some(Replacement { old, new }) = Replacement::open(live, path, draft)? else {
        return Ok(());
    };
    let old_metadata = old.metadata()?;
    let new_metadata = new.metadata()?;
    copy_owner(&old_metadata, &new_metadata, &new);

    // The draft has its folder's default access list, which may let in somebody whom the old file did
    // not. Removing it fails only where there is none.
    let _ = fremovexattr(&new, access_lists::ACCESS);

    // A file system without attributes answers EOPNOTSUPP, and a longer list gives ERANGE. Neither is
    // worth failing an adoption for.
    let mut names = [0; 4096];
    let length = flistxattr(&old, &mut names).unwrap_or(0);
    if length == 0 {
        return Ok(());
    }
    for name in names[..length].split(|&byte| byte == 0) {
        // A file's capabilities are as dangerous as its set-uid bit.
        if !name.is_empty() && name != b"security.capability" {
            // Most names outside `user.` need a privilege to be set.
            let _ = copy_attribute(&old, &new, name);
        }
    }

    // Setting an access list changes the mode.
    new.set_permissions(new_metadata.permissions())
}

fn copy_owner(old: &Metadata, new: &Metadata, new_file: &File) {
    if old.uid() == new.uid() && old.gid() == new.gid() {
        return;
    }
    // Only root may give a file away, but its owner may give it to any group that they are in. If
    // both fail with EPERM, the file is simply the user's own.
    let given_away = fchown(new_file, Some(old.uid()), Some(old.gid()));
    if given_away.is_err() {
        let _ = fchown(new_file, None, Some(old.gid()));
    }
}

fn copy_attribute(from: &File, to: &File, name: &[u8]) -> rustix::io::Result<()> {
    let mut value = vec![0; LARGEST_ATTRIBUTE];
    let length = fgetxattr(from, name, &mut value[..])?;
    fsetxattr(to, name, &value[..length], XattrFlags::empty())
}

/// Where the file `draft` is to replace the file `path`, dates it now. With an older time, a build
/// made meanwhile from the other version would look up to date.
pub(super) fn touch(live: &Tree, path: &Path, draft: &Path) -> io::Result<()> {
    if let Some(replacement) = Replacement::open(live, path, draft)? {
        // This fails only for a restored file that belongs to somebody else.
        let _ = replacement.new.set_modified(SystemTime::now());
    }
    Ok(())
}

/// A regular live file, and the regular file that is to replace it.
struct Replacement {
    old: File,
    new: File,
}

impl Replacement {
    /// Opens both files. Returns `None` unless both are regular files that can be read.
    fn open(live: &Tree, path: &Path, draft: &Path) -> io::Result<Option<Self>> {
        if live.stat_file(path)?.is_none() || live.stat_file(draft)?.is_none() {
            return Ok(None);
        }
        // Another user's unreadable file can still be replaced. It only has nothing to pass on.
        match (live.open(path), live.open(draft)) {
            (Ok(old), Ok(new)) => Ok(Some(Self { old, new })),
            _ => Ok(None),
        }
    }
}
