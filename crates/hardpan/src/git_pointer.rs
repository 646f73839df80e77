//! Deciding whether a git directory that does not point back to the workspace belongs to it.
//!
//! `hardpan_git` looks for proof in the index. But an adoption replaces files and the index, and with
//! them that proof. So the first run records what was proven, in the state folder, which no run reaches.

use std::path::PathBuf;

use hardpan_git::Repository;
use hardpan_state::WorkspaceState;

/// What became of a `.git` file or symlink whose git directory does not point back.
#[derive(Clone)]
pub(crate) enum Pointer {
    /// The workspace has no such `.git`, or it is known from an earlier run.
    Settled,
    /// The git directory has just proved to be the workspace's own.
    Proven,
    /// It names this git directory, which may be anybody's.
    Unproven(PathBuf),
}

/// Gives `working_tree` the repository that its `.git` names, if it has none and that one belongs to it.
pub(crate) fn follow_pointer(
    working_tree: &mut hardpan_sources::Workspace,
    state: &WorkspaceState,
) -> Result<Pointer, hardpan_envelope::Error> {
    if working_tree.repository.is_some() {
        return Ok(Pointer::Settled);
    }
    let Some(named) = Repository::named_at(&working_tree.path)? else {
        return Ok(Pointer::Settled);
    };

    let pointer = if !named.is_unclaimed()? {
        return Ok(Pointer::Unproven(named.common_folder));
    } else if state.has_git_directory(&named.git_folder) {
        Pointer::Settled
    } else if named.is_proven()? {
        Pointer::Proven
    } else {
        return Ok(Pointer::Unproven(named.common_folder));
    };
    working_tree.repository = Some(named);
    Ok(pointer)
}
