//! The plan of the Landlock-only floor: the host's paths that a sandbox may use.
//!
//! Landlock can only allow, and a rule on a folder covers everything below it. So a folder that
//! holds something hidden has to be allowed entry by entry.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::path_bytes;

/// The settings of the Landlock-only floor. A path that no rule covers is denied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LandlockPlan {
    /// The rules, whose order does not matter.
    pub rules: Vec<PathRule>,
}

/// Allows access to a path on the host, and to everything below it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PathRule {
    /// An absolute path with no symlink in it. If it cannot be opened, the rule allows nothing.
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    /// What the rule allows.
    pub access: PathAccess,
}

/// What a [`PathRule`] allows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PathAccess {
    /// Listing the names in folders, and opening no file.
    List,
    /// Reading and executing.
    Read,
    /// Reading, executing, writing, creating and removing.
    Write,
    /// Reading, writing and controlling a device node.
    Device,
}

/// The paths that [`LandlockPlan::allow_reading`] leaves out.
#[derive(Clone, Debug, Default)]
pub struct Exceptions<'a> {
    /// These paths must stay unreadable.
    pub unreadable: BTreeSet<&'a Path>,
    /// These paths get rules of their own, or none. Where the folder above one is allowed entry by
    /// entry, that entry is passed over.
    pub ruled_separately: BTreeSet<&'a Path>,
}

impl LandlockPlan {
    /// Adds a rule for `path` and everything below it.
    pub fn allow(&mut self, path: impl Into<PathBuf>, access: PathAccess) {
        self.rules.push(PathRule { path: path.into(), access });
    }

    /// Allows reading `path`, apart from the exceptions below it.
    ///
    /// Each folder on the way to an unreadable path is listed now. An entry that is made in such a
    /// folder later has no rule, and cannot be read.
    pub fn allow_reading(&mut self, path: &Path, exceptions: &Exceptions) {
        let is_below = |other: &&Path| other.starts_with(path) && *other != path;
        if !exceptions.unreadable.iter().any(is_below) {
            self.allow(path, PathAccess::Read);
            return;
        }

        self.allow(path, PathAccess::List);
        // Landlock denies whatever has no rule, so each error here only leaves an entry unreadable.
        let Ok(entries) = fs::read_dir(path) else { return };
        for entry in entries {
            let Ok(entry) = entry else { continue };
            let Ok(file_type) = entry.file_type() else { continue };

            let child = entry.path();
            let is_excepted = exceptions.unreadable.contains(child.as_path())
                || exceptions.ruled_separately.contains(child.as_path());
            // Landlock judges a symlink by its target, which has its own rule or none.
            if !file_type.is_symlink() && !is_excepted {
                self.allow_reading(&child, exceptions);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_with_an_unreadable_path_is_allowed_entry_by_entry() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        for folder in ["open/deep", "mixed/own-rule"] {
            fs::create_dir_all(top.join(folder)).unwrap();
        }
        for file in ["mixed/plain", "mixed/secret"] {
            fs::write(top.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink("secret", top.join("mixed/link")).unwrap();
        let secret = top.join("mixed/secret");
        let own_rule = top.join("mixed/own-rule");
        let exceptions = Exceptions {
            unreadable: BTreeSet::from([secret.as_path()]),
            ruled_separately: BTreeSet::from([own_rule.as_path()]),
        };

        let mut plan = LandlockPlan::default();
        plan.allow_reading(top, &exceptions);

        let mut expected = LandlockPlan::default();
        expected.allow(top, PathAccess::List);
        expected.allow(top.join("mixed"), PathAccess::List);
        expected.allow(top.join("mixed/plain"), PathAccess::Read);
        expected.allow(top.join("open"), PathAccess::Read);
        plan.rules.sort_by(|one, other| one.path.cmp(&other.path));
        assert_eq!(plan, expected);
    }
}
