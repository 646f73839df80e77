//! Finding the workspace.

use std::path::{Path, PathBuf};

use hardpan_git::{Repository, config};

use hardpan_envelope::Error;
use hardpan_host::{ENVELOPE_FILE, Host, is_kernel_path};

/// The project that the caller is in.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// Its top, with links resolved.
    pub path: PathBuf,
    /// Its git repository, if it has one that points back to it.
    pub repository: Option<Repository>,
}

impl Workspace {
    /// The git top level of the caller's folder, else the nearest folder with an envelope, else the
    /// caller's folder. Home and the folders above it never count.
    pub fn find(host: &Host) -> Result<Self, Error> {
        let candidates =
            || host.folder.ancestors().take_while(|folder| !host.home.starts_with(folder));
        let mut top_level = None;
        for folder in candidates() {
            if Repository::is_top_level(folder)? {
                top_level = Some(folder);
                break;
            }
        }
        // `is_top_level` has looked into each of these folders, so `symlink_metadata` can.
        let has_envelope = |folder: &&Path| folder.join(ENVELOPE_FILE).symlink_metadata().is_ok();
        let path =
            top_level.or_else(|| candidates().find(has_envelope)).or_else(|| candidates().next());
        let refuse = |what: &str| {
            let message = format!("{} cannot be a workspace: it {what}", host.folder.display());
            Error::new(message, "change to a project's folder first")
        };
        match path {
            None if host.folder == host.home => Err(refuse("is your home folder")),
            None => Err(refuse("holds your home folder")),
            Some(path) if is_kernel_path(path) => Err(refuse("belongs to the kernel")),
            Some(path) => Ok(Self { path: path.to_owned(), repository: Repository::at(path)? }),
        }
    }

    /// Git's config files for this workspace, the weakest first, without those that they include.
    pub fn git_configs(&self, host: &Host) -> Vec<PathBuf> {
        let mut files = host.git_configs();
        if let Some(Repository { git_folder, common_folder, .. }) = &self.repository {
            files.extend([common_folder.join("config"), git_folder.join("config.worktree")]);
        }
        files
    }

    /// The files whose ignore rules apply to the whole workspace, the weakest first.
    pub fn exclude_files(&self, host: &Host) -> Vec<PathBuf> {
        let mut files = Vec::new();
        // If the config cannot be read, the user's file is unknown. Its rules are the weakest, so
        // leaving them out only brings more paths into a review.
        if let Ok(configs) = config::read_with_includes(&self.git_configs(host), &host.home) {
            let mut settings = configs.iter().flat_map(|(_, settings)| settings);
            let users = settings.rfind(|setting| setting.is("core", "excludesfile"));
            let users = users.and_then(|setting| setting.path(&host.home, &self.path));
            files.push(users.unwrap_or_else(|| host.config_folder().join("git/ignore")));
        }
        files.extend(self.repository.iter().map(|found| found.common_folder.join("info/exclude")));
        files
    }
}
