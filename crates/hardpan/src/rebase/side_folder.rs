//! The second working tree in which a rebase's conflict is resolved. It is at the top of the workspace.

use std::path::{Path, PathBuf};

const PREFIX: &str = ".hardpan-rebase-";

/// Its name has the staged `commit` in it, so that a resolution never stands in for commits that were
/// made after it was begun.
pub(super) fn name(commit: &str) -> String {
    format!("{PREFIX}{commit}")
}

/// Returns such a folder, if `path` is one or is in one.
pub(crate) fn around(path: &Path, workspace: &Path) -> Option<PathBuf> {
    let top = path.strip_prefix(workspace).ok()?.iter().next()?;
    top.as_encoded_bytes().starts_with(PREFIX.as_bytes()).then(|| workspace.join(top))
}
