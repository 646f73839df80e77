//! Enforces the envelope's marks: decides which of the selected changes an adoption may take.

use super::selection::Selection;
use super::{Item, Review};
use crate::mark::{CarriedPath, Level};
use crate::path_map::PathSet;

impl Review {
    /// Narrows a selection to what an adoption takes.
    ///
    /// A denied path is never taken. A held one needs its own path named, or that of the tree it is shown
    /// with. A held repository also follows once all the paths that it carries are named. An ignored
    /// path needs its tree named, or `with_ignored`.
    pub fn adoptable(&self, mut selection: Selection, with_ignored: bool) -> Selection {
        let named = &selection.named;
        let released = self.released_repositories(named);
        selection.items.extend(self.items_of_repositories(&released).items);

        selection
            .items
            .retain(|&item| may_adopt(&self.items[item], named, &released, with_ignored));
        self.complete_databases(&mut selection);
        selection
    }

    /// Lists the held git directories that these `named` paths release.
    fn released_repositories(&self, named: &PathSet) -> PathSet {
        let mut released = PathSet::default();
        for (folder, carried) in &self.carried {
            // A repository that is held without carrying any path has to be named itself.
            let follows_its_paths =
                !carried.is_empty() && carried.iter().all(|path| self.is_released(path, named));
            if named.contains(folder) || follows_its_paths {
                released.insert(&**folder, ());
            }
        }
        released
    }

    /// Whether the user is adopting, by name, the very version of a path that a repository carries.
    fn is_released(&self, carried: &CarriedPath, named: &PathSet) -> bool {
        let Some(item) = self.item_at(&carried.path) else { return false };
        carried.follows
            && named.contains(&carried.path)
            && self.items[item].level() == Some(Level::Held)
    }

    /// Selects all files of each database or none, since half a database is a corrupt one.
    ///
    /// Its other files come too even if they are ignored. If one of those is withheld, none does.
    fn complete_databases(&self, selection: &mut Selection) {
        let selected: Vec<usize> = selection.items().collect();
        for item in selected {
            let files = self.items_of_same_database(item);
            let is_kept_back =
                |&file: &usize| self.items[file].is_withheld() && !selection.has(file);
            if files.iter().any(is_kept_back) {
                selection.items.retain(|item| !files.contains(item));
            } else {
                selection.items.extend(files);
            }
        }
    }
}

/// Whether a selected item may be adopted, given the `named` paths and the `released` repositories.
fn may_adopt(item: &Item, named: &PathSet, released: &PathSet, with_ignored: bool) -> bool {
    match item.level() {
        Some(Level::Denied) => false,
        Some(Level::Held) => match &item.repository {
            Some(repository) => released.contains(repository),
            None => named.contains(&item.path) || is_named_in_tree(item, named),
        },
        Some(Level::Flagged) | None => {
            item.ignored.is_none() || with_ignored || is_named_in_tree(item, named)
        }
    }
}

/// Whether the item is in a tree, and that tree or a path in it that leads to the item was named.
/// Naming a folder above the tree is not enough.
fn is_named_in_tree(item: &Item, named: &PathSet) -> bool {
    let Some(top) = item.tree() else { return false };
    named.enclosing(&item.path).is_some_and(|(nearest, ())| nearest.starts_with(top))
}
