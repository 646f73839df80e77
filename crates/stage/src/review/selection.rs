//! Which changes the paths on a command line mean.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Review;
use super::changes::{Change, ChangeKind};
use crate::Error;
use crate::error::Result;
use crate::mark::CarriedPath;
use crate::mark::Level;
use crate::path_map::PathSet;
use crate::text::Hunk;

/// Some of a review's changes.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    items: BTreeSet<usize>,
    named: PathSet,
    /// The lines of which only these hunks are selected.
    pub(crate) hunks: HashMap<usize, Vec<Hunk>>,
}

impl Selection {
    pub(crate) fn items(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.items.iter().copied()
    }

    pub(crate) fn has(&self, item: usize) -> bool {
        self.items.contains(&item)
    }

    pub(crate) fn from_items(items: impl IntoIterator<Item = usize>) -> Self {
        Self { items: items.into_iter().collect(), ..Self::default() }
    }

    /// Whether this very path was named.
    pub(crate) fn names(&self, path: &Path) -> bool {
        self.named.contains(path)
    }

    /// Whether an ignored tree was named, or something in it.
    pub(super) fn unfolds(&self, top: &Path) -> bool {
        self.named.within(top).next().is_some()
    }

    /// Leaves a change out.
    pub fn remove(&mut self, change: &Change) {
        for item in &change.items {
            self.items.remove(item);
        }
    }

    /// Takes only these hunks of a modified file's patch.
    pub fn limit(&mut self, change: &Change, hunks: Vec<Hunk>) {
        self.hunks.insert(change.items[0], hunks);
    }
}

impl Review {
    /// Every change.
    pub fn everything(&self) -> Selection {
        Selection::from_items(0..self.items.len())
    }

    /// Whether a change is staged at or below this absolute path.
    pub fn has_changes_at(&self, path: &Path) -> bool {
        !self.items_within(path).is_empty()
    }

    /// The paths that have changed and are not in `top`, apart from new folders that only lead to it.
    pub fn changed_outside(&self, top: Option<&Path>) -> Vec<PathBuf> {
        let items = self.items.iter().enumerate().filter(|(index, _)| !self.is_implied(*index));
        let paths = items.map(|(_, item)| &item.path);
        paths.filter(|path| top.is_none_or(|top| !path.starts_with(top))).cloned().collect()
    }

    pub(crate) fn items_within(&self, path: &Path) -> Range<usize> {
        let first = self.items.partition_point(|item| *item.path < *path);
        first..first + self.items[first..].partition_point(|item| item.path.starts_with(path))
    }

    /// The changes at or below these absolute paths, or all if none is given. A repository counts as
    /// a whole. A path with no change is an error.
    pub fn select(&self, paths: &[PathBuf]) -> Result<Selection> {
        if paths.is_empty() {
            return Ok(self.everything());
        }
        let mut selection = Selection {
            named: paths.iter().map(|path| (path, ())).collect(),
            ..Selection::default()
        };
        let mut repositories = HashSet::new();
        for path in paths {
            let within = self.items_within(path);
            if within.is_empty() {
                return Err(Error::NotStaged(path.clone()));
            }
            selection.items.extend(within.clone());
            repositories
                .extend(self.items[within].iter().filter_map(|item| item.repository.as_deref()));
        }
        let is_member = |index: &usize| {
            self.items[*index].repository.as_deref().is_some_and(|top| repositories.contains(top))
        };
        selection.items.extend((0..self.items.len()).filter(is_member));
        let companions = Vec::from_iter(selection.items().flat_map(|item| self.companions(item)));
        selection.items.extend(companions);
        // Half a rename would delete a file's only copy, or leave two.
        for change in self.changes(&Selection::from_items(
            (0..self.items.len()).filter(|&item| self.items[item].repository.is_none()),
        )) {
            if matches!(change.what, ChangeKind::Renamed { .. })
                && change.items.iter().any(|&item| selection.has(item))
            {
                selection.items.extend(change.items);
            }
        }
        Ok(selection)
    }

    /// Narrows a selection to what an adoption takes. An ignored path needs its tree named, or
    /// `with_ignored`. A held one needs its own path named, or that of the tree it is shown with. A
    /// held repository also follows the last of the paths that it carries.
    pub fn adoptable(&self, mut selection: Selection, with_ignored: bool) -> Selection {
        let named = &selection.named;
        let is_named = |path: &Path| {
            named.contains(path)
                && self
                    .item_at(path)
                    .is_some_and(|item| self.items[item].level() == Some(Level::Held))
        };
        let follows = |carried: &[CarriedPath]| {
            !carried.is_empty() && carried.iter().all(|each| each.follows && is_named(&each.path))
        };
        let released: HashSet<&Path> = self
            .carried
            .iter()
            .filter(|(folder, carried)| named.contains(folder) || follows(carried))
            .map(|(folder, _)| &**folder)
            .collect();
        let is_released = |index: usize| {
            self.items[index].repository.as_deref().is_some_and(|folder| released.contains(folder))
        };
        selection.items.extend((0..self.items.len()).filter(|&index| is_released(index)));
        selection.items.retain(|&index| {
            let item = &self.items[index];
            let nearest = named.enclosing(&item.path).map(|(nearest, ())| nearest);
            let is_tree_named =
                item.tree().zip(nearest).is_some_and(|(top, nearest)| nearest.starts_with(top));
            match item.level() {
                Some(Level::Denied) => false,
                Some(Level::Held) if item.repository.is_some() => is_released(index),
                Some(Level::Held) => is_tree_named || nearest == Some(&item.path),
                _ => is_tree_named || with_ignored || item.ignored.is_none(),
            }
        });
        self.complete_databases(&mut selection);
        selection
    }

    /// Half a database is a corrupt one. Its other files come too, even if they are ignored, and if one
    /// of those is held, none does.
    fn complete_databases(&self, selection: &mut Selection) {
        let members = selection.items().filter(|&item| self.items[item].database.is_some());
        for item in Vec::from_iter(members) {
            let companions = self.companions(item);
            let is_kept_back =
                |&other: &usize| self.items[other].is_withheld() && !selection.has(other);
            if companions.iter().any(is_kept_back) {
                selection.items.retain(|item| !companions.contains(item));
            } else {
                selection.items.extend(companions);
            }
        }
    }
}
