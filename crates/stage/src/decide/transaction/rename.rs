//! The two renames that a swap needs, with fallbacks for file systems that lack them.
//!
//! A file system that does not support a flag of `renameat2`, such as NFS, answers `EINVAL`.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::RenameFlags;

use crate::files::Tree;

/// Moves `new` to `path`. What was at `path` ends up at `new`, or where the file system cannot
/// exchange two names, at `spare`.
pub(super) fn exchange(live: &Tree, new: &Path, path: &Path, spare: &Path) -> io::Result<()> {
    match live.rename(new, live, path, RenameFlags::EXCHANGE) {
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            exchange_in_two_steps(live, new, path, spare)
        }
        exchanged => exchanged,
    }
}

fn exchange_in_two_steps(live: &Tree, new: &Path, path: &Path, spare: &Path) -> io::Result<()> {
    // With a second link to the old version, the last rename replaces it atomically, and the path is
    // never missing. But a folder cannot be renamed over a file, nor be linked, and some file systems
    // have no links. Then the old version has to move away first.
    let linked = if live.has_folder(new) {
        Err(ErrorKind::NotADirectory.into())
    } else {
        live.link(path, live, spare)
    };
    if linked.is_err() {
        live.rename(path, live, spare, RenameFlags::empty())?;
    }
    live.rename(new, live, path, RenameFlags::empty())
}

/// Moves `from` to `to`, unless something is there. Returns whether it did.
pub(super) fn rename_if_free(live: &Tree, from: &Path, to: &Path) -> io::Result<bool> {
    match live.rename(from, live, to, RenameFlags::NOREPLACE) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        // Without the flag, a file that is made between the look and the rename is replaced.
        Err(error) if error.kind() == ErrorKind::InvalidInput => {
            if live.stat(to)?.is_some() {
                return Ok(false);
            }
            live.rename(from, live, to, RenameFlags::empty())?;
            Ok(true)
        }
        Err(error) => Err(error),
    }
}
