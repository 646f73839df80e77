//! Comparing a staged path with its live one.

use std::io;
use std::path::Path;

use super::{Digest, FileStat, Tree};

pub(crate) fn could_be_same(path: &Path, one: &FileStat, other: &FileStat) -> bool {
    let is_index = path.ends_with("index");
    one.kind == other.kind
        && one.mode == other.mode
        && (one.size == other.size || one.is_folder() || is_index)
}

/// Whether `path` is the same kind of thing in two trees, with the same mode and content.
pub(crate) fn is_same(
    path: &Path,
    staged: (&Tree, &FileStat),
    live: (&Tree, &FileStat),
) -> io::Result<bool> {
    if !could_be_same(path, staged.1, live.1) {
        return Ok(false);
    }
    let own = Digest::of(staged.0, path, staged.1)?;
    Ok(Digest::of(live.0, path, live.1).is_ok_and(|other| other == own))
}
