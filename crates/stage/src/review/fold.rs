//! Folds a review's items into what a person reads: one change for a repository, an ignored tree, a
//! rename or a database.

use std::collections::BTreeMap;
use std::path::Path;

use super::change::{Change, ChangeKind};
use super::selection::Selection;
use super::{Item, Review};
use crate::files::FileStat;
use crate::git::Repository;
use crate::mark::{Level, Mark};

impl Review {
    /// Lists the selected changes, sorted by path.
    pub fn changes(&self, selection: &Selection) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut folded: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
        for item in selection.items() {
            if let Some(top) = self.folded_into(&self.items[item], selection) {
                folded.entry(top).or_default().push(item);
            } else if self.is_listed(item) {
                changes.push(self.change_of_item(item));
            }
        }

        let changes = self.pair_renames(changes);
        let mut changes = self.join_databases(changes);
        for (top, items) in folded {
            changes.push(self.change_of_folder(top, items));
        }
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        changes
    }

    /// Returns the git directory or tree that an item is shown as part of.
    fn folded_into<'item>(&self, item: &'item Item, selection: &Selection) -> Option<&'item Path> {
        if let Some(repository) = &item.repository {
            return Some(repository);
        }
        let top = item.tree()?;

        // Naming a tree shows its files, and an ignored file on its own is no tree.
        let is_alone = top == item.path && !self.stage.manifest.has_content(top);
        if selection.names_at_or_below(top) || is_alone {
            return None;
        }
        Some(top)
    }

    /// Whether an item that is not folded is worth a line of its own.
    fn is_listed(&self, item: usize) -> bool {
        let says_nothing = self.is_implied(item) && !self.removes_unseen_files(item);
        !says_nothing && !self.items[item].is_only_touched
    }

    fn change_of_item(&self, index: usize) -> Change {
        let entry = self.entry(index);
        let what = match (entry.base.stat, entry.staged) {
            (Some(before), Some(after)) => ChangeKind::Modified { before, after },
            (None, Some(after)) => ChangeKind::Added(after),
            (Some(before), None) => ChangeKind::Deleted(before),
            // The base is unknown only in a live folder that cannot be read.
            (None, None) => ChangeKind::Deleted(FileStat::UNKNOWN),
        };

        let item = &self.items[index];
        Change {
            path: item.path.clone(),
            what,
            is_ignored: item.ignored.is_some(),
            mark: item.mark.clone(),
            items: vec![index],
        }
    }

    /// Makes each database's side files part of the first change to any of its files.
    fn join_databases(&self, changes: Vec<Change>) -> Vec<Change> {
        let mut joined: Vec<Change> = Vec::with_capacity(changes.len());
        let mut positions: BTreeMap<&Path, usize> = BTreeMap::new();
        for change in changes {
            // A rename and a marked file keep their own lines.
            if change.items.len() == 1
                && change.mark.is_none()
                && let Some(database) = self.items[change.first_item()].database.as_deref()
            {
                if let Some(&position) = positions.get(database) {
                    joined[position].items.extend(change.items);
                    continue;
                }
                positions.insert(database, joined.len());
            }
            joined.push(change);
        }
        joined
    }

    /// Makes the one change that stands for these `items` of the git directory or tree `top`.
    fn change_of_folder(&self, top: &Path, items: Vec<usize>) -> Change {
        let first = &self.items[items[0]];
        let is_ignored = first.ignored.is_some();
        let mark = self.mark_of_folder(top, &items, is_ignored);
        let what = if first.repository.is_some() {
            ChangeKind::Repository { events: Repository::new(self, top).events() }
        } else {
            self.summarise_tree(&items)
        };
        Change { path: top.to_owned(), what, is_ignored, mark, items }
    }

    /// Returns the mark of the first denied item, or else of the first held one.
    fn mark_of_folder(&self, top: &Path, items: &[usize], is_ignored: bool) -> Option<Mark> {
        let first_at = |level: Level| {
            items.iter().map(|&item| &self.items[item]).find(|item| item.level() == Some(level))
        };
        let item = first_at(Level::Denied).or_else(|| first_at(Level::Held))?;

        // In an ignored tree, the reason is about one file among many.
        let mut mark = item.mark.clone()?;
        let Ok(inside) = item.path.strip_prefix(top) else { return None };
        if is_ignored {
            let withheld = items.iter().filter(|&&item| self.items[item].is_withheld());
            let others = match withheld.count() - 1 {
                0 => String::new(),
                count => format!(" (and {count} more, which `status` of the folder lists)"),
            };
            mark.reason = format!("{}: {}{others}", inside.display(), mark.reason);
        }
        Some(mark)
    }

    /// Counts what these items write and delete. Folders do not count.
    pub(super) fn summarise_tree(&self, items: &[usize]) -> ChangeKind {
        let mut written = 0;
        let mut deleted = 0;
        let mut bytes = 0;
        for &item in items {
            if let Some(unlisted) = self.stage.manifest.unlisted.beginning_at(self.path(item)) {
                written += unlisted.files;
                bytes += unlisted.bytes;
            }
            let entry = self.entry(item);
            match entry.staged {
                Some(staged) if staged.is_folder() => {}
                Some(staged) => {
                    written += 1;
                    if staged.is_file() {
                        bytes += staged.size;
                    }
                }
                None if entry.was_folder() => {}
                None => deleted += 1,
            }
        }
        ChangeKind::Tree { written, deleted, bytes }
    }
}
