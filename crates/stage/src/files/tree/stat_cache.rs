//! Remembers what a tree first found at each path.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::hash::BuildHasher;
use std::path::Path;

use crate::files::stat::FileStat;

#[derive(Default)]
pub(super) struct StatCache {
    present: HashMap<Box<OsStr>, FileStat>,
    /// Every new file in a stage adds an absent path, so only their hashes are kept. The key is
    /// random, so a run cannot choose names that collide.
    absent: HashSet<u64>,
}

impl StatCache {
    /// Returns the remembered answer, which is `Some(None)` for a path that was absent.
    pub(super) fn get(&self, path: &Path) -> Option<Option<FileStat>> {
        if let Some(&stat) = self.present.get(path.as_os_str()) {
            return Some(Some(stat));
        }
        if self.absent.contains(&self.hash(path)) {
            return Some(None);
        }
        None
    }

    pub(super) fn insert(&mut self, path: &Path, answer: Option<FileStat>) {
        if let Some(stat) = answer {
            self.present.insert(path.as_os_str().into(), stat);
        } else {
            self.absent.insert(self.hash(path));
        }
    }

    fn hash(&self, path: &Path) -> u64 {
        self.present.hasher().hash_one(path.as_os_str())
    }
}
