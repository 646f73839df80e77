//! What a manifest knows of the folders whose content it does not list. `crate::unlisted` explains them.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::files::FileStat;
use crate::path_map::{PathMap, PathSet};

/// The ignored trees that have unlisted folders, by their tops.
pub(crate) type UnlistedTrees = PathMap<Unlisted>;

/// The unlisted part of one ignored tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unlisted {
    /// The folders that have an entry, while what is in them has none. None of them is in another.
    #[serde(rename = "folders")]
    pub(crate) folders: PathSet,
    /// How many files and symlinks they have in all.
    #[serde(rename = "files")]
    pub(crate) files: usize,
    /// The size of those files.
    #[serde(rename = "bytes")]
    pub(crate) bytes: u64,
    /// A digest of the rules under which none of those paths was held.
    #[serde(rename = "rules")]
    pub(crate) rules: String,
}

impl Unlisted {
    /// Counts a path that has lost its entry.
    pub(crate) fn add(&mut self, stat: &FileStat) {
        self.files += usize::from(!stat.is_folder());
        self.bytes += size_of_file(stat);
    }

    /// Stops counting a path that has an entry again.
    pub(crate) fn subtract(&mut self, stat: &FileStat) {
        // A reader without a lock may list a folder that a later run has added to.
        self.files = self.files.saturating_sub(usize::from(!stat.is_folder()));
        self.bytes = self.bytes.saturating_sub(size_of_file(stat));
    }
}

fn size_of_file(stat: &FileStat) -> u64 {
    if stat.is_file() { stat.size } else { 0 }
}

impl UnlistedTrees {
    /// Whether what is in `folder` has no entries.
    pub(crate) fn has_folder(&self, folder: &Path) -> bool {
        // This is asked about every staged path, so it pays to skip the lookups.
        !self.is_empty()
            && self.enclosing(folder).is_some_and(|(_, tree)| tree.folders.contains(folder))
    }

    /// Returns the tree whose first unlisted folder this is, so that a sum counts each tree once.
    pub(crate) fn beginning_at(&self, folder: &Path) -> Option<&Unlisted> {
        if self.is_empty() {
            return None;
        }
        let (_, tree) = self.enclosing(folder)?;
        (tree.folders.paths().next() == Some(folder)).then_some(tree)
    }

    /// Iterates over the unlisted folders of all trees.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.iter().flat_map(|(_, tree)| tree.folders.paths())
    }
}
