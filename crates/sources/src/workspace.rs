//! Finding the workspace: the project that the caller is in.

use std::path::{Path, PathBuf};

use hardpan_envelope::Error;
use hardpan_git::Repository;
use hardpan_host::{ENVELOPE_FILE, Host, is_kernel_path};

/// The project that the caller is in.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// The project's top folder, with symlinks resolved.
    pub path: PathBuf,
    /// The project's git repository, if it has one that is known to belong to it.
    pub repository: Option<Repository>,
}

impl Workspace {
    /// Finds the git top level of the caller's folder, else the nearest folder with an envelope, else the
    /// caller's folder. Home and the folders above it never count.
    pub fn find(host: &Host) -> Result<Self, Error> {
        let refuse = |reason: &str| {
            let message = format!("{} cannot be a workspace: it {reason}", host.folder.display());
            Err(Error::new(
                message,
                "change to a project's folder first, as with `cd ~/my-project`",
            ))
        };
        if host.folder == host.home {
            return refuse("is your home folder");
        }
        if host.home.starts_with(&host.folder) {
            return refuse("holds your home folder");
        }

        let path = project_top(host)?;
        if is_kernel_path(path) {
            return refuse("belongs to the kernel");
        }
        Ok(Self { path: path.to_owned(), repository: Repository::at(path)? })
    }

    /// Git's config files for this workspace, the weakest first, without those that they include.
    pub fn git_configs(&self, host: &Host) -> Vec<PathBuf> {
        let mut files = host.git_configs();
        if let Some(Repository { git_folder, common_folder, .. }) = &self.repository {
            files.extend([common_folder.join("config"), git_folder.join("config.worktree")]);
        }
        files
    }
}

/// The top of the project around the caller's folder, which is neither home nor above it.
fn project_top(host: &Host) -> Result<&Path, Error> {
    let candidates: Vec<_> =
        host.folder.ancestors().take_while(|folder| !host.home.starts_with(folder)).collect();
    for &folder in &candidates {
        if Repository::is_top_level(folder)? {
            return Ok(folder);
        }
    }

    // `is_top_level` has looked into each of these folders, so an error here means that no file is there.
    let has_envelope = |folder: &&Path| folder.join(ENVELOPE_FILE).symlink_metadata().is_ok();
    Ok(candidates.into_iter().find(has_envelope).unwrap_or(&host.folder))
}
