//! Lets a run that a git hook starts see the index that is being committed.
//!
//! `git commit -a` and `git commit PATH` build that index in a lock file, and name it to their hooks in
//! `GIT_INDEX_FILE`. Without the variable, a check would read the old index, find no change, and pass.

use std::ffi::OsString;
use std::path::PathBuf;

use hardpan_host::Host;
use hardpan_sources::Workspace;

/// The variable by which git names an index.
pub const INDEX_VARIABLE: &str = "GIT_INDEX_FILE";

/// The variable for the run, if the caller's names an index of the workspace's repository.
///
/// This shows the run nothing new. The git directory is staged, and a lock file in it is never kept.
pub(crate) fn index_variable(host: &Host, workspace: &Workspace) -> Option<(OsString, OsString)> {
    let index = callers_index(host, workspace)?;
    Some((INDEX_VARIABLE.into(), index.into()))
}

fn callers_index(host: &Host, workspace: &Workspace) -> Option<PathBuf> {
    let named = host.variable(INDEX_VARIABLE).filter(|named| !named.is_empty())?;
    let repository = workspace.repository.as_ref()?;
    // Git reads a relative path from the top of the working tree, whichever folder it is started in.
    let index = host.resolve(&repository.worktree.join(named));
    // The hook may be another repository's, whose index says nothing of this one.
    (index.parent() == Some(&repository.git_folder)).then_some(index)
}
