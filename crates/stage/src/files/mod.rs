//! Access to files that a run may have made, which are hostile input.
//!
//! All such access goes through a [`Tree`]. It reaches files through directory handles, follows no
//! symlink and opens no special file.

mod compare;
mod copy;
mod digest;
mod remove;
mod sparse;
pub(crate) mod sqlite;
mod stat;
mod tree;
mod unsynced;

use std::path::Path;

pub(crate) use self::compare::{TreeFile, could_be_same, is_same, merge_modes};
pub(crate) use self::copy::{Copier, Linking, copy_content, mtime_of, rebased};
pub(crate) use self::digest::{Digest, as_joined_index, is_gits_index, is_named_as_index};
pub use self::remove::remove_all;
pub use self::stat::{FileStat, Kind};
pub(crate) use self::tree::{Next, OPAQUE, Tree, is_too_deep, open_live};
pub(crate) use self::unsynced::Unsynced;

/// Whether one of hardpan's own files exists, or cannot be shown not to.
pub(crate) fn may_exist(path: &Path) -> bool {
    path.try_exists().unwrap_or(true)
}
