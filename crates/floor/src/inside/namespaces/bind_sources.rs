//! Keeps thousands of bind mounts inside one mount from taking quadratic time.
//!
//! To bind a path, the kernel goes through all mounts that are on the same mount as it, to find those
//! below the path. So each frozen or pinned path makes the next one slower. A mount that is to get many is
//! therefore copied first, and they are bound from the copy, which gets none.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{FileType, fstat};

use super::mount::Mount;
use crate::open::{self, open_in};
use crate::plan::{Node, NodeKind};
use crate::tmpfs::name_for_node;

/// A copy pays for itself from about this many binds.
const MANY_BINDS: usize = 64;

/// A copy of one of the view's mounts, as that was before anything was placed in it.
pub(super) struct BindSource<'plan> {
    /// The path of the original in the view.
    pub(super) path: &'plan Path,
    copy: OwnedFd,
}

impl<'plan> BindSource<'plan> {
    /// Whether many of the `later` nodes bind a path in `node` onto itself.
    pub(super) fn is_needed(node: &Node, later: &[Node]) -> bool {
        let inside = later.iter().take_while(|other| other.path.starts_with(&node.path));
        let mut binds =
            inside.filter(|other| matches!(other.kind, NodeKind::Freeze | NodeKind::Pin));
        binds.nth(MANY_BINDS).is_some()
    }

    /// Copies the folder that is `mounted` at `path` in the view.
    pub(super) fn copy(mounted: &OwnedFd, path: &'plan Path, tmpfs: &OwnedFd) -> io::Result<Self> {
        // Before Linux 6.15, only a mount that is attached somewhere can be the source of a bind mount.
        // The top of the tmpfs is outside the view, and goes with the host's root.
        let name = name_for_node(path).with_added_extension("source");
        open::make(tmpfs, &name, FileType::Directory, 0o700)?;
        let copy = Mount::bind(mounted)?.attach_in(tmpfs, &name)?;
        Ok(Self { path, copy })
    }

    /// Opens the copy's `path`, if that is the very file which is `covered` in the view.
    pub(super) fn open_same(&self, path: &Path, covered: &OwnedFd) -> io::Result<Option<OwnedFd>> {
        let Ok(inside) = path.strip_prefix(self.path) else { return Ok(None) };
        // This fails for a pinned symlink, and for a path that has just been removed live. Both can be
        // bound from the view itself.
        let Ok(source) = open_in(&self.copy, inside) else { return Ok(None) };
        let in_copy = fstat(&source)?;
        let in_view = fstat(covered)?;
        let is_same = in_copy.st_dev == in_view.st_dev && in_copy.st_ino == in_view.st_ino;
        Ok(is_same.then_some(source))
    }
}
