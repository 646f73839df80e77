//! One path of an agent's state, and what happens to it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_host::glob::matches;
use hardpan_host::{Unreadable, list};

use crate::origin::Origin;
use crate::project_folder;

/// The placeholder for the top of the repository's main working tree, written as `{folder}` is.
pub(crate) const REPOSITORY: &str = "{repository}";

/// What happens to one part of an agent's state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// A folder or file that is live.
    History {
        /// Whether to make a folder, and not a file, if it is missing.
        is_folder: bool,
    },
    /// A folder that starts out empty.
    Private,
    /// A file whose copy and live version are kept in step.
    Login,
    /// A file or folder whose changes are held.
    Settings,
    /// A file or folder whose changes are dropped.
    Copy,
}

/// One path of an agent's state.
#[derive(Clone, Debug)]
pub struct AgentPath {
    /// What happens to it.
    pub role: Role,
    /// The absolute path, with symlinks not yet followed. That of history may still have a
    /// placeholder, which [`AgentPath::in_repository`] fills in.
    pub path: PathBuf,
    /// Where it was written.
    pub origin: Origin,
    /// Whether it is history that has other projects' conversations too.
    pub is_shared: bool,
    /// Whether the path has a `*`, and stands for all that match it.
    pub is_pattern: bool,
    /// Whether it is a settings file that also has the agent's own counters and caches.
    pub is_mixed: bool,
    /// Whether it was found in a folder above the workspace. That may be a cloned repository, so
    /// its content is not known to be the user's.
    pub is_inherited: bool,
    /// If it is missing on the host, it is made with this content.
    pub initial: Option<Vec<u8>>,
}

impl AgentPath {
    pub(crate) fn new(role: Role, path: PathBuf, origin: Origin) -> Self {
        Self {
            role,
            path,
            origin,
            is_shared: false,
            is_pattern: false,
            is_mixed: false,
            is_inherited: false,
            initial: None,
        }
    }

    /// This entry for a repository whose main working tree is at `top`.
    pub fn in_repository(&self, top: &Path) -> Self {
        let name = project_folder::dashed(top);
        let fill = |part: &OsStr| match part.to_str() {
            Some(text) => text.replace(REPOSITORY, &name).into(),
            None => part.to_owned(),
        };
        Self { path: self.path.iter().map(fill).collect(), ..self.clone() }
    }

    /// Whether this pattern matches a file of this name in its folder. As in a shell, `*` matches
    /// no dot at the start.
    pub fn matches_name(&self, name: &OsStr) -> bool {
        let glob = self.path.file_name().unwrap_or_default();
        !name.as_bytes().starts_with(b".") && matches(glob.as_bytes(), name.as_bytes())
    }

    /// An entry for each live path that this pattern matches.
    pub fn live_matches(&self) -> Result<Vec<Self>, Unreadable> {
        let mut found = Vec::new();
        for (path, _) in list(self.path.parent().unwrap_or(&self.path))? {
            if self.matches_name(path.file_name().unwrap_or_default()) {
                found.push(Self { path, is_pattern: false, ..self.clone() });
            }
        }
        Ok(found)
    }
}
