//! Deciding whether a git directory that does not point back to the workspace belongs to it.
//!
//! `hardpan_git` looks for proof in the index. But an adoption replaces files and the index, and with
//! them that proof. So the first run records what was proven, in the state folder, which no run reaches.

use std::path::{Path, PathBuf};

use hardpan_git::{Repository, config, unsupported_setting};
use hardpan_state::WorkspaceState;

use crate::error::Error;
use crate::workspace::Workspace;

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

impl Workspace {
    /// Records a git directory that has just proved to be the workspace's own.
    pub(crate) fn record_git_directory(&self) -> Result<(), Error> {
        if let (Pointer::Proven, Some(repository)) = (&self.pointer, &self.working_tree.repository)
        {
            self.own_state.record_git_directory(&repository.git_folder)?;
        }
        Ok(())
    }

    /// The git directory that the workspace's `.git` names, if a run gets it only by a grant.
    pub(crate) fn unproven_git_directory(&self) -> Option<&Path> {
        match &self.pointer {
            Pointer::Unproven(folder) => Some(folder),
            Pointer::Settled | Pointer::Proven => None,
        }
    }

    /// Refuses a repository that an adoption could damage, before any work is done in it.
    pub(crate) fn check_repository_format(&self) -> Result<(), Error> {
        let Some(Repository { common_folder, .. }) = &self.working_tree.repository else {
            return Ok(());
        };
        // A config that cannot be read is reported at adoption, and the files can be adopted without it.
        let Ok(settings) = config::read(&common_folder.join("config")) else { return Ok(()) };
        let Some(setting) = unsupported_setting(&settings) else { return Ok(()) };

        let folder = self.shorten(common_folder);
        let message = format!(
            "{} has `{setting}`, and hardpan cannot keep such a repository sound",
            folder.display()
        );
        Err(Error::refused(message, "use `--rm`, or work in a clone that lacks this setting"))
    }
}
