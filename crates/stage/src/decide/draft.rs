//! Builds what an adoption wants under a temporary name, beside the live path.

use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

use super::Desired;
use crate::files::{Copier, FileStat, Kind, Tree, rebased};
use crate::path_map::PathMap;

/// Makes `draft` what `path` and everything below it is wanted to be. Whatever would shut out its
/// owner is left open: the transaction sets those modes last.
pub(super) fn build(
    copier: &mut Copier,
    desired: &PathMap<Desired>,
    (path, draft): (&Path, &Path),
    on_each: &mut dyn FnMut(),
) -> io::Result<()> {
    let live = copier.to;
    for (inside, want) in desired.within(path) {
        let target = rebased(inside, path, draft);
        match want {
            Desired::Absent => {}
            Desired::Folder(mode) => copier.one(
                inside,
                &FileStat { kind: Kind::Folder, mode: *mode, ..FileStat::UNKNOWN },
                &target,
            )?,
            Desired::Staged(stat) => {
                copier.one(inside, &FileStat { mode: stat.open_mode(), ..*stat }, &target)?
            }
            Desired::Content(content, mode) => {
                let mut file = live.create(&target)?;
                file.write_all(content)?;
                file.set_permissions(std::fs::Permissions::from_mode(mode | 0o400))?;
                copier.unsynced.add(file)?;
            }
        }
        on_each();
    }
    Ok(())
}

/// Where the file `draft` is to replace the file `path`, gives it that file's owner, group, access
/// list and other attributes, as writing in place would have. What the user may not set is left out.
pub(super) fn inherit(live: &Tree, path: &Path, draft: &Path) -> io::Result<()> {
    let Some((old, new)) = open_both(live, path, draft)? else { return Ok(()) };
    let (owner, own) = (old.metadata()?, new.metadata()?);
    if (owner.uid(), owner.gid()) != (own.uid(), own.gid()) {
        let _ = fchown(&new, Some(owner.uid()), Some(owner.gid()))
            .or_else(|_| fchown(&new, None, Some(owner.gid())));
    }
    let mut names = [0; 4096];
    let length = flistxattr(&old, &mut names).unwrap_or(0);
    // A file's capabilities are as dangerous as its set-uid bit.
    for name in names[..length]
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty() && *name != b"security.capability")
    {
        let mut value = vec![0; 1 << 16];
        let _ = fgetxattr(&old, name, &mut value[..])
            .and_then(|length| fsetxattr(&new, name, &value[..length], XattrFlags::empty()));
    }
    // Setting an access list changes the mode.
    if length > 0 { new.set_permissions(own.permissions()) } else { Ok(()) }
}

/// Where the file `draft` is to replace the file `path`, dates it now. With an older time, a build
/// made meanwhile from the other version would look up to date.
pub(super) fn touch(live: &Tree, path: &Path, draft: &Path) -> io::Result<()> {
    if let Some((_, new)) = open_both(live, path, draft)? {
        // This fails only for a restored file that belongs to somebody else.
        let _ = new.set_modified(SystemTime::now());
    }
    Ok(())
}

fn open_both(
    live: &Tree,
    one: &Path,
    other: &Path,
) -> io::Result<Option<(std::fs::File, std::fs::File)>> {
    let is_file =
        |path| Ok::<_, io::Error>(live.stat(path)?.is_some_and(|stat| stat.kind == Kind::File));
    Ok(if is_file(one)? && is_file(other)? {
        live.open(one).ok().zip(live.open(other).ok())
    } else {
        None
    })
}
