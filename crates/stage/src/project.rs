//! What a stage has to know of the workspace that it belongs to.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hardpan_git::{Index, Repository};
use hardpan_host::Host;
use hardpan_host::glob::Glob;

/// Finds the envelope's `ignore` rules. It is given the files that a stage's runs had as `--envelope`.
type IgnoredByEnvelope = Arc<dyn Fn(&[&Path]) -> Vec<Glob> + Send + Sync>;

/// The workspace that a stage belongs to.
#[derive(Clone)]
pub struct Project {
    /// The workspace's top folder.
    pub workspace: PathBuf,
    /// The workspace's live repository, if it is in one.
    pub repository: Option<Repository>,
    /// The caller's home and variables, which git's settings depend on.
    pub host: Arc<Host>,
    /// What is to be treated as if git ignored it.
    pub ignored_by_envelope: IgnoredByEnvelope,
    /// Asks whether any process has a live file open for writing. An error means that it cannot be told.
    pub has_writers: fn(File) -> io::Result<bool>,
    /// Is told what a wait for a lock is for, once that has lasted a moment.
    pub on_wait: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Project {
    /// Whether the live index has one of `paths`, or something in one. One that cannot be read has none.
    pub fn tracks_any(&self, paths: &[PathBuf]) -> bool {
        let Some(repository) = self.repository.as_ref().filter(|_| !paths.is_empty()) else {
            return false;
        };
        let Ok(Some(index)) = Index::read_live(repository) else { return false };
        let mut names =
            paths.iter().filter_map(|path| path.strip_prefix(&repository.worktree).ok());
        names.any(|name| index.tracks(name.as_os_str().as_bytes()))
    }
}
