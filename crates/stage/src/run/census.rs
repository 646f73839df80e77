//! The census: all that one run wrote in its staged folders, whether or not that left a change.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::baseline::Baseline;
use crate::files::{Kind, Tree};
use crate::manifest::{Entry, Manifest};

/// One thing that a run did, whether or not it left a change.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Written {
    /// The path that the run created, wrote or deleted.
    pub path: PathBuf,
    /// What is at the path now, if anything.
    pub kind: Option<Kind>,
    /// Whether something was at the path before the run.
    pub existed: bool,
}

impl Written {
    /// Makes a census entry from its fields.
    pub fn new(path: PathBuf, kind: Option<Kind>, existed: bool) -> Self {
        Self { path, kind, existed }
    }
}

/// Adds `path` to the census if the run wrote it. `entry` is what the scan found there, and `earlier`
/// is its entry from before the run, unless the run has been given another version since.
pub(super) fn add_if_written(
    census: &mut Vec<Written>,
    earlier: Option<&Entry>,
    path: &Path,
    entry: &Entry,
) {
    // The run found an earlier run's version there, or else the live one.
    let before = match earlier {
        Some(earlier) => earlier.staged,
        None => entry.base.stat,
    };
    let is_written = match (before, entry.staged) {
        (None, None) => false,
        (None, Some(_)) | (Some(_), None) => true,
        // A folder's times move with what is in it, so only its mode counts.
        (Some(before), Some(after)) if before.is_folder() && after.is_folder() => {
            before.mode != after.mode && !entry.is_unchanged_folder()
        }
        (Some(before), Some(after)) => !before.is_same_version(&after),
    };
    if is_written {
        let kind = entry.staged.map(|staged| staged.kind);
        census.push(Written::new(path.to_owned(), kind, before.is_some()));
    }
}

/// Adds the paths that an earlier run made and this one deleted, and the writes that were decided on in
/// mid-run. Then sorts the census.
///
/// Such a deletion has no live file to hide, so it leaves nothing in the `tree` for a scan to find.
pub(super) fn finish(
    census: &mut Vec<Written>,
    earlier: &Manifest,
    scanned: &Manifest,
    baseline: &Baseline,
    tree: &Tree,
) {
    for (path, entry) in earlier.entries.iter() {
        if entry.staged.is_some() && !scanned.entries.contains(path) && !tree.has(path) {
            census.push(Written { path: path.to_owned(), kind: None, existed: true });
        }
    }
    let still_written: HashSet<PathBuf> =
        census.iter().map(|written| written.path.clone()).collect();
    for (path, write) in baseline.decided.iter() {
        if !still_written.contains(path) {
            census.push(Written::new(path.to_owned(), write.kind, write.existed));
        }
    }
    census.sort_by(|one, other| one.path.cmp(&other.path));
    census.dedup_by(|one, other| one.path == other.path);
}
