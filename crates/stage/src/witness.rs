//! A live path as it is seen from outside a run.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use sha2::{Digest as _, Sha256};

use crate::backup::Backup;
use crate::error::Result;
use crate::files::{Kind, hex};
use crate::live_files::{Seen, read_live};

/// A live path and everything in it, or its absence.
#[derive(Clone, Debug, PartialEq)]
pub struct Witness {
    top: PathBuf,
    seen: BTreeMap<PathBuf, Seen>,
}

impl Witness {
    /// The path that was read.
    pub fn path(&self) -> &Path {
        &self.top
    }

    /// What was at or below it, if anything was.
    pub fn at(&self, path: &Path) -> Option<&Seen> {
        self.seen.get(path)
    }

    /// A file's own. For a folder, that of each entry's relative path, a NUL, its hash and a newline, in
    /// the order of a sorted walk.
    pub fn sha256(&self) -> Option<String> {
        let top = self.at(&self.top)?;
        let mut hasher = Sha256::new();
        for (path, seen) in self.seen.iter().skip(1) {
            let name = path.strip_prefix(&self.top).unwrap_or(path).as_os_str().as_bytes();
            hasher.update([name, b"\0", seen.sha256.as_bytes(), b"\n"].concat());
        }
        Some(if top.kind == Kind::Folder { hex(&hasher.finalize()) } else { top.sha256.clone() })
    }

    /// The paths at which a later witness differs in any way.
    pub fn differences<'a>(&'a self, later: &'a Self) -> Vec<&'a Path> {
        let paths = BTreeSet::from_iter(self.seen.keys().chain(later.seen.keys()));
        paths
            .into_iter()
            .filter(|path| self.at(path) != later.at(path))
            .map(PathBuf::as_path)
            .collect()
    }
}

/// Reads `path`, which has no link before its last name.
pub fn witness(path: &Path) -> Result<Witness> {
    Ok(Witness { top: path.to_owned(), seen: read_live(path)? })
}

impl Backup {
    /// Calls [`Self::create`].
    pub fn take(folder: &Path, witnesses: &[Witness]) -> Result<Self> {
        Self::create(folder, &Vec::from_iter(witnesses.iter().map(Witness::path)))
    }

    /// Calls [`Self::restore_paths`].
    pub fn restore(&self, before: &Witness, after: &Witness) -> Result<()> {
        self.restore_paths(&before.differences(after), &before.seen, &after.seen)
    }
}
