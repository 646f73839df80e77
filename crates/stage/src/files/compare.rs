//! Compares a staged path with its live one.

use std::io;
use std::path::Path;

use super::digest::{Digest, is_named_as_index};
use super::stat::FileStat;
use super::tree::Tree;

/// A tree, and what it has at the path that is being compared.
#[derive(Clone, Copy)]
pub(crate) struct TreeFile<'a> {
    pub(crate) tree: &'a Tree,
    pub(crate) stat: FileStat,
}

/// Whether `stat` alone leaves it possible that two versions of `path` are the same.
pub(crate) fn could_be_same(path: &Path, one: &FileStat, other: &FileStat) -> bool {
    // A folder's size means nothing, and git indexes with the same entries can differ in size.
    let may_differ_in_size = one.is_folder() || is_named_as_index(path);
    one.kind == other.kind
        && one.mode == other.mode
        && (one.size == other.size || may_differ_in_size)
}

/// Whether `path` is the same kind of thing in two trees, with the same mode and content.
pub(crate) fn is_same(path: &Path, staged: TreeFile, live: TreeFile) -> io::Result<bool> {
    if !could_be_same(path, &staged.stat, &live.stat) {
        return Ok(false);
    }
    let staged_digest = Digest::of(staged.tree, path, &staged.stat)?;

    // A live file that cannot be read counts as different, so the staged one is not dropped.
    Ok(Digest::of(live.tree, path, &live.stat).is_ok_and(|digest| digest == staged_digest))
}

/// Returns the mode of the side that changed it, or `None` if the two changed it differently.
pub(crate) fn merge_modes(base: u32, live: u32, staged: u32) -> Option<u32> {
    if staged == base {
        Some(live)
    } else if live == base || live == staged {
        Some(staged)
    } else {
        None
    }
}
