//! The caller's folder, home and variables, and the places that follow from them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::symlinks::Resolver;

/// The name of an envelope's file, in every scope.
pub const ENVELOPE_FILE: &str = "hardpan.toml";

/// Why a caller's folder and variables cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    /// The current folder cannot be resolved.
    #[error("cannot find the folder {}: {cause}", path.display())]
    NoFolder {
        /// The folder, as it was given.
        path: PathBuf,
        /// The kernel's answer.
        cause: std::io::Error,
    },
    /// `HOME` is unset, relative, or the root folder.
    #[error("HOME does not name a home folder")]
    NoHome,
}

/// The caller's folder and environment.
#[derive(Clone, Debug)]
pub struct Host {
    /// The current folder, with links resolved.
    pub folder: PathBuf,
    /// The home folder, with links resolved.
    pub home: PathBuf,
    /// The whole environment.
    pub variables: BTreeMap<OsString, OsString>,
    /// The system scope's file.
    pub system_envelope: PathBuf,
}

impl Host {
    /// A caller in `folder` with this environment.
    pub fn new(
        folder: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, HostError> {
        let folder = folder
            .canonicalize()
            .map_err(|cause| HostError::NoFolder { path: folder.to_owned(), cause })?;
        let variables = BTreeMap::from_iter(variables);

        let named_home = Path::new(variables.get(OsStr::new("HOME")).ok_or(HostError::NoHome)?);
        if !named_home.is_absolute() {
            return Err(HostError::NoHome);
        }
        let home = Resolver::default().resolve(named_home).path;
        if home == Path::new("/") {
            return Err(HostError::NoHome);
        }

        let system_envelope = Path::new("/etc/hardpan").join(ENVELOPE_FILE);
        Ok(Self { folder, home, variables, system_envelope })
    }

    /// Where `path` leads from the caller's folder, whether or not it exists.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        Resolver::default().resolve(&self.folder.join(path)).path
    }

    /// The places that a write to an absolute path can change: the path's own place if it is a
    /// symlink, which a rename replaces, and then where it leads.
    pub fn places_of(&self, path: &Path) -> Vec<PathBuf> {
        let mut places = Vec::new();
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name()) {
            let own = self.resolve(folder).join(name);
            if own.is_symlink() {
                places.push(own);
            }
        }
        places.push(self.resolve(path));
        places
    }

    /// `path` as an absolute one: from home if it starts with `~`, and else from `base`.
    pub fn anchor(&self, base: &Path, path: &Path) -> PathBuf {
        match path.strip_prefix("~") {
            Ok(in_home) => self.home.join(in_home),
            Err(_) => base.join(path),
        }
    }

    /// A variable that is set and not empty.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        (!value.is_empty()).then_some(value)
    }

    /// A variable that holds an absolute path.
    pub fn path_in(&self, name: &str) -> Option<&Path> {
        self.variable(name).map(Path::new).filter(|path| path.is_absolute())
    }

    /// One of the XDG base folders. Their specification says to ignore a relative path.
    fn base_folder(&self, variable: &str, in_home: &str) -> PathBuf {
        self.path_in(variable).map_or_else(|| self.home.join(in_home), Path::to_owned)
    }

    /// The folder of the user's settings, which is `~/.config` by default.
    pub fn config_folder(&self) -> PathBuf {
        self.base_folder("XDG_CONFIG_HOME", ".config")
    }

    /// hardpan's state folder.
    pub fn state_folder(&self) -> PathBuf {
        self.base_folder("XDG_STATE_HOME", ".local/state").join("hardpan")
    }

    /// The state folder, and the one that a caller without `XDG_STATE_HOME` would have.
    pub fn state_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.state_folder(), self.home.join(".local/state/hardpan")];
        folders.dedup();
        folders
    }

    /// The user scope's file.
    pub fn user_envelope(&self) -> PathBuf {
        self.config_folder().join("hardpan").join(ENVELOPE_FILE)
    }

    /// The entries of `PATH`. An empty one means the current folder.
    pub fn search_path(&self) -> impl Iterator<Item = PathBuf> {
        self.variable("PATH").into_iter().flat_map(std::env::split_paths)
    }

    /// Where the host's shell would find `program`, with links resolved.
    pub fn find_program(&self, program: &OsStr) -> Option<PathBuf> {
        Some(self.resolve(&self.find_program_as_named(program)?))
    }

    /// The same, as an absolute path that still has its links.
    pub fn find_program_as_named(&self, program: &OsStr) -> Option<PathBuf> {
        let has_folder = program.as_encoded_bytes().contains(&b'/');
        let folders: Vec<_> =
            if has_folder { vec![PathBuf::new()] } else { self.search_path().collect() };
        folders
            .iter()
            .map(|folder| self.folder.join(folder).join(program))
            .find(|path| path.is_file())
    }

    /// Git's config files outside any repository, the weakest first.
    pub fn git_configs(&self) -> Vec<PathBuf> {
        let mut files = vec![PathBuf::from("/etc/gitconfig")];
        match self.path_in("GIT_CONFIG_GLOBAL") {
            Some(file) => files.push(file.to_owned()),
            None => {
                files.push(self.config_folder().join("git/config"));
                files.push(self.home.join(".gitconfig"));
            }
        }
        files
    }
}
