//! Where the approvals of a workspace's files are kept.

use std::path::Path;

use hardpan_state::{State, Trust};

/// Returns the approvals of `file`, which a repository's worktrees share.
pub(crate) fn approvals_of(
    file: &Path,
    working_tree: &hardpan_sources::Workspace,
    state: &State,
) -> Trust {
    let top = &working_tree.path;
    let project = match &working_tree.repository {
        Some(repository) => &repository.common_folder,
        None => top,
    };
    let in_workspace = file.strip_prefix(top).unwrap_or(file);
    state.trust(&project.join(in_workspace), top)
}
