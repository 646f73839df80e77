//! Finds what a run on a stage would see that the live files have moved on from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Review;
use crate::git::Repository;
use crate::manifest::Conflict;

/// Where a stage hides newer live files.
#[derive(Debug, Default)]
pub struct Staleness {
    /// The git directories whose staged state is behind the live one.
    pub repositories: Vec<PathBuf>,
    /// The ignored trees that the host has since written to as well.
    pub trees: Vec<PathBuf>,
    /// The other staged paths whose live version has moved on.
    pub files: Vec<PathBuf>,
}

impl Review {
    /// Finds where this stage hides newer live files.
    pub fn staleness(&self) -> Staleness {
        let mut staleness = Staleness::default();
        let mut trees = BTreeSet::new();
        for (index, item) in self.items.iter().enumerate() {
            if item.repository.is_some() {
                continue;
            }
            if let Some(top) = item.ignored.as_deref()
                && self.stage.manifest.has_content(top)
            {
                if !trees.contains(top) && self.makes_tree_stale(index, top) {
                    trees.insert(top);
                }
            } else if !self.is_implied(index) && self.has_live_side_moved(index) {
                staleness.files.push(item.path.clone());
            }
        }
        staleness.trees = trees.into_iter().map(Path::to_owned).collect();

        for folder in self.changed_repositories() {
            if Repository::new(self, &folder).assess().is_behind() {
                staleness.repositories.push(folder.to_path_buf());
            }
        }
        staleness
    }

    /// Whether an item of the ignored tree `top` shows that the host has written there too.
    fn makes_tree_stale(&self, item: usize, top: &Path) -> bool {
        // Nothing can have moved in a tree that the host still lacks.
        let is_new_tree =
            self.stage.manifest.entries.get(top).is_some_and(|entry| entry.base.stat.is_none());
        if is_new_tree && !self.live.has(top) {
            return false;
        }
        // Two new folders of one name are no conflict, but they do mean that both sides have built. An
        // empty one does not: editors and servers make those unasked.
        let path = self.path(item);
        let is_empty = || self.live.children(path).is_ok_and(|children| children.is_empty());
        let is_made_on_both_sides =
            self.entry(item).base.stat.is_none() && self.live.has(path) && !is_empty();
        is_made_on_both_sides || self.has_live_side_moved(item)
    }

    fn has_live_side_moved(&self, item: usize) -> bool {
        // Being too deep says nothing of the live side.
        self.live_state(item).conflict().is_some_and(|conflict| conflict != Conflict::TooDeep)
    }
}
