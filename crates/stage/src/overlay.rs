//! The marks that overlayfs keeps in an upper layer.
//!
//! An unprivileged overlay is mounted with `userxattr`, so its attributes are named `user.overlay.*`.

use std::io;
use std::path::Path;

use rustix::fs::{FileType, fremovexattr, getxattr};
use rustix::fs::{XattrFlags, fsetxattr};
use rustix::io::Errno;

use crate::files::{FileStat, OPAQUE, Tree};

/// Marks what was copied up from the lower layer.
const ORIGIN: &str = "user.overlay.origin";

/// Whether the file system of `folder` has the extended attributes that an overlay's upper layer
/// needs. Without them the mount can succeed, and removing a folder fail later.
pub fn can_hold_overlay(folder: &Path) -> bool {
    getxattr(folder, OPAQUE, &mut [0; 0]) != Err(Errno::OPNOTSUPP)
}

/// Whether this folder of an upper layer hides the live one.
pub(crate) fn is_opaque(tree: &Tree, folder: &Path) -> bool {
    tree.has_opaque_mark(folder)
        || tree.lower_showing_in(folder).is_some_and(|lower| lower.has_opaque_mark(folder))
}

/// Makes this folder of an upper layer hide the live one, if the run still has it.
///
/// An overlay that finds no live folder remembers that for as long as it likes. Meanwhile it shows no
/// live file there, and deletes without whiteouts. With this mark it does the same once it has forgotten.
pub(crate) fn set_opaque(tree: &Tree, folder: &Path) -> io::Result<()> {
    // In the upper layer, the mark would hide what the stage has in its lower one too.
    let tree = tree.lower_showing_in(folder).unwrap_or(tree);
    let Some(stat) = tree.stat_if_visible(folder).filter(FileStat::is_folder) else {
        return Ok(());
    };
    // An attribute can be set only on what can be written.
    tree.unlock(folder, &stat)?;
    let marked = fsetxattr(tree.open_folder(folder)?, OPAQUE, b"y", XattrFlags::empty());
    if let Some(mode) = stat.locked_mode() {
        tree.set_mode(folder, mode)?;
    }
    Ok(marked?)
}

/// Makes this folder of an upper layer show the live one again.
pub(crate) fn clear_opaque(tree: &Tree, folder: &Path) -> io::Result<()> {
    match fremovexattr(tree.open_folder(folder)?, OPAQUE) {
        // It had no such mark, or is in a copy on a file system without attributes.
        Ok(()) | Err(Errno::NODATA | Errno::OPNOTSUPP) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}

/// Whether this path of an upper layer is marked as having begun as a live one, rather than being made anew.
pub(crate) fn was_copied_up(tree: &Tree, path: &Path) -> bool {
    tree.attribute(path, ORIGIN).is_ok()
}

/// Marks `path` as deleted. A whiteout is a character device with the number 0, which anyone may make.
pub(crate) fn make_whiteout(tree: &Tree, path: &Path) -> io::Result<()> {
    tree.make_node(path, FileType::CharacterDevice)
}
