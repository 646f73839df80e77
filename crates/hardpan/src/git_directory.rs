//! What a run has to settle about the workspace's git directory before it starts.

use std::path::Path;

use hardpan_git::{Repository, config, unsupported_setting};

use crate::error::Error;
use crate::git_pointer::Pointer;
use crate::workspace::Workspace;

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
            "{} has `{setting}`, and hardpan cannot stage changes to such a repository safely",
            folder.display()
        );
        Err(Error::refused(message, "use `--rm`, or work in a clone that lacks this setting"))
    }
}
