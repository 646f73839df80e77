//! Finds which changes the paths on a command line mean.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::change::Change;
use super::{Item, Review};
use crate::error::{Error, Result};
use crate::path_map::PathSet;
use crate::text::Hunk;

/// Some of a review's changes. It has a meaning only for the review that it came from.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub(super) items: BTreeSet<usize>,
    /// The paths that the user gave. Naming a path is what releases its hold.
    pub(super) named: PathSet,
    /// Whether it has only what those paths lead to.
    is_narrowed: bool,
    /// The items of which only these hunks are selected.
    pub(crate) hunks: HashMap<usize, Vec<Hunk>>,
}

impl Selection {
    /// Selects these items, without naming any.
    pub(crate) fn from_items(items: impl IntoIterator<Item = usize>) -> Self {
        Self { items: items.into_iter().collect(), ..Self::default() }
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = usize> {
        self.items.iter().copied()
    }

    pub(crate) fn has(&self, item: usize) -> bool {
        self.items.contains(&item)
    }

    /// Whether nothing is selected.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Whether this very path was named.
    pub(crate) fn names(&self, path: &Path) -> bool {
        self.named.contains(path)
    }

    /// Whether it would have a change at `path`, if there were one.
    pub(crate) fn is_about(&self, path: &Path) -> bool {
        !self.is_narrowed || self.named.covers(path)
    }

    /// Whether `top` was named, or something in it.
    pub(super) fn names_at_or_below(&self, top: &Path) -> bool {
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
        self.hunks.insert(change.first_item(), hunks);
    }
}

impl Review {
    /// Selects every change.
    pub fn everything(&self) -> Selection {
        Selection::from_items(0..self.items.len())
    }

    /// Selects the changes at or below these absolute paths, or all if none is given. A path with no
    /// change is an error. A repository, a database and a rename are each selected whole.
    pub fn select(&self, paths: &[PathBuf]) -> Result<Selection> {
        if paths.is_empty() {
            return Ok(self.everything());
        }

        let mut selection =
            Selection { named: PathSet::of(paths), is_narrowed: true, ..Selection::default() };
        for path in paths {
            let within = self.items_within(path);
            if within.is_empty() {
                return Err(Error::NotStaged(path.clone()));
            }
            selection.items.extend(within);
        }

        let repositories = self.selected_repositories(&selection);
        selection.items.extend(self.items_of_repositories(&repositories).items);

        let database_files: Vec<usize> =
            selection.items().flat_map(|item| self.items_of_same_database(item)).collect();
        selection.items.extend(database_files);

        // Half a rename would delete a file's only copy, or leave two.
        for change in self.changes(&self.selection_where(|item| item.repository.is_none())) {
            if let Some((source, target)) = change.renamed_items()
                && (selection.has(source) || selection.has(target))
            {
                selection.items.extend([source, target]);
            }
        }
        Ok(selection)
    }

    /// Selects what goes on a new branch, before holds are applied: the workspace's repository, and the
    /// changes at or below `paths`. If those name only held changes, all others come too, since no later
    /// adoption can add them to the branch.
    pub fn select_for_branch(&self, paths: &[PathBuf]) -> Result<Selection> {
        let mut selection = self.select(paths)?;
        let is_held = |path: &PathBuf| {
            self.items[self.items_within(path)]
                .iter()
                .all(|item| item.is_withheld() || self.stage.manifest.has_content(&item.path))
        };
        if paths.iter().all(is_held) {
            selection = Selection { named: selection.named, ..self.everything() };
        }
        let own = self.stage.project.repository.iter().map(|own| &own.common_folder);
        selection.items.extend(self.items_of_repositories(&PathSet::of(own)).items);
        Ok(selection)
    }

    /// Selects the items that `is_selected` picks.
    pub(crate) fn selection_where(&self, is_selected: impl Fn(&Item) -> bool) -> Selection {
        Selection::from_items(
            (0..self.items.len()).filter(|&index| is_selected(&self.items[index])),
        )
    }

    /// Selects all items that are adopted with one of these git directories.
    pub(super) fn items_of_repositories(&self, folders: &PathSet) -> Selection {
        self.selection_where(|item| {
            item.repository.as_ref().is_some_and(|own| folders.contains(own))
        })
    }

    /// Lists the git directories of which any item is selected.
    pub(crate) fn selected_repositories(&self, selection: &Selection) -> PathSet {
        let folders: HashSet<&Path> =
            selection.items().filter_map(|item| self.items[item].repository.as_deref()).collect();
        PathSet::of(folders)
    }

    /// Takes these `paths` out of a selection, each with the repository or tree that it is decided with.
    pub fn leave_out(&self, selection: &mut Selection, paths: &[PathBuf]) {
        let paths = PathSet::of(paths);
        selection.items.retain(|&index| {
            let item = &self.items[index];
            let whole = item.repository.as_deref().or(item.tree());
            !paths.contains(&item.path) && !whole.is_some_and(|folder| paths.has_below(folder))
        });
    }

    /// Lists the changed paths that are not selected, apart from ignored ones.
    pub fn paths_outside(&self, selection: &Selection) -> impl Iterator<Item = &Path> {
        let items = self.items.iter().enumerate();
        let others = items.filter(|(index, item)| !selection.has(*index) && item.ignored.is_none());
        others.map(|(_, item)| item.path.as_path())
    }

    /// Whether a change is staged at or below this absolute path.
    pub fn has_changes_at(&self, path: &Path) -> bool {
        !self.items_within(path).is_empty()
    }

    /// Whether `path` is a live folder, and the stage has none there.
    pub fn removes_folder(&self, path: &Path) -> bool {
        let entry = self.item_at(path).map(|item| self.entry(item));
        entry.is_some_and(|entry| entry.was_folder() && !entry.is_staged_folder())
    }

    /// Lists the changed paths that are not at or in `top`, apart from folders that only come or go
    /// with what is in them. Without a `top`, it lists all.
    pub fn changed_outside(&self, top: Option<&Path>) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for (index, item) in self.items.iter().enumerate() {
            let is_inside = top.is_some_and(|top| item.path.starts_with(top));
            if !is_inside && !self.is_implied(index) {
                paths.push(item.path.clone());
            }
        }
        paths
    }
}
