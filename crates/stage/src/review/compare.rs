//! Compares what a run would see with one stage and with another.
//!
//! The files that differ are copied, each side to a tree of its own. A review then takes the old side for
//! the live files, and so finds renames and makes patches as it does for any stage.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::Review;
use super::change::{Change, ChangeKind};
use crate::error::{At, Result};
use crate::files::{Copier, Digest, FileStat, Tree, TreeFile, Unsynced, is_same};
use crate::git::{Commit, Repository, describe_commits};
use crate::manifest::{Base, Entry};
use crate::mark::{Mark, Subject};
use crate::path_map::PathMap;
use crate::stage::Stage;

/// The folder, in that of the comparison, with the old side's files.
const OLD_SIDE: &str = "old";

impl Review {
    /// Makes a review of what turns the stage of `old` into this one, in the free `folder`. Ignored trees
    /// are left out. The result is only to be looked at.
    pub fn compared_with(&self, old: &Self, folder: &Path) -> Result<Self> {
        let mut stage = Stage::read(folder, self.stage.project.clone())?;
        let new_tree = stage.tree()?;
        let old_tree = Tree::open_or_create(&folder.join(OLD_SIDE)).at("open", folder)?;
        let mut marks: PathMap<Mark> = PathMap::default();

        let items = old.items.iter().chain(&self.items);
        let paths = BTreeSet::from_iter(items.map(|item| item.path.as_path()));
        for path in paths {
            if !old.is_compared(path) || !self.is_compared(path) {
                continue;
            }
            let entry = compare(path, [(old, &old_tree), (self, &new_tree)]).at("compare", path)?;
            if let Some(entry) = entry {
                stage.manifest.entries.insert(path, entry);
                let mark = self.item_at(path).and_then(|item| self.items[item].mark.clone());
                marks.extend(mark.map(|mark| (path, mark)));
            }
        }

        let judge = |change: &Subject| marks.get(change.path).cloned();
        let mut comparison = Self::over(stage, old_tree, &judge)?;
        comparison.compared_repositories = Some(self.repositories_against(old));
        Ok(comparison)
    }

    /// Whether this review is a comparison of two stages.
    pub fn is_comparison(&self) -> bool {
        self.compared_repositories.is_some()
    }

    /// Lists a comparison's changes at or below these absolute paths, or all if none is given.
    pub fn differences(&self, paths: &[PathBuf]) -> Vec<Change> {
        let is_wanted =
            |path: &Path| paths.is_empty() || paths.iter().any(|top| path.starts_with(top));
        let mut changes = self.changes(&self.selection_where(|item| is_wanted(&item.path)));
        let repositories = self.compared_repositories.iter().flatten().map(|(change, _)| change);
        changes.extend(repositories.filter(|change| is_wanted(&change.path)).cloned());
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        changes
    }

    fn is_compared(&self, path: &Path) -> bool {
        let Some(item) = self.item_at(path).map(|item| &self.items[item]) else { return true };
        let is_in_tree = item.ignored.as_deref().is_some_and(|top| {
            self.stage.manifest.entries.get(top).is_some_and(Entry::is_staged_folder)
        });
        item.repository.is_none() && !is_in_tree
    }

    /// Copies to `tree` what a run would see at `path`, once the user's edits are merged in.
    fn copy_seen(&self, path: &Path, tree: &Tree) -> io::Result<Option<FileStat>> {
        let Some(seen) = self.staged().stat(path) else { return Ok(None) };
        tree.make_parents(path, &self.live)?;
        let item = self.item_at(path);
        let mut mode = seen.mode;
        if let Some(merged) = item.and_then(|item| self.merged_if_edited(item)) {
            tree.create(path)?.write_all(&merged.content)?;
            mode = merged.mode;
        } else {
            let from = if item.is_some() { &self.tree } else { &self.live };
            // The copies do not outlast this command.
            let mut copier = Copier { from, to: tree, unsynced: &mut Unsynced::default() };
            match copier.copy_entry(path, &FileStat { mode: seen.unlocked_mode(), ..seen }, path) {
                // A run has removed it since it was scanned.
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                copied => copied?,
            }
        }
        Ok(tree.stat(path)?.map(|copy| FileStat { mode, ..copy }))
    }

    /// Lists the commits that only the new side of a comparison has in the repository of `change`.
    pub(super) fn compared_commits(&self, change: &Change) -> Vec<Commit> {
        let mut repositories = self.compared_repositories.iter().flatten();
        let found = repositories.find(|(repository, _)| repository.path == change.path);
        found.map(|(_, commits)| commits.clone()).unwrap_or_default()
    }

    fn repositories_against(&self, old: &Self) -> Vec<(Change, Vec<Commit>)> {
        let mut changes = Vec::new();
        for folder in old.changed_repositories().union(&self.changed_repositories()) {
            let [before, after] = [old, self].map(|side| {
                side.changed_repositories().contains(folder).then(|| Repository::new(side, folder))
            });
            let mut events = Repository::events_between(before.as_ref(), after.as_ref());
            if events.is_empty() {
                continue;
            }
            let [earlier, mut added] =
                [before, after].map(|side| side.map(|side| side.commits()).unwrap_or_default());
            let dropped = earlier.iter().filter(|commit| !added.contains(commit)).count();
            added.retain(|commit| !earlier.contains(commit));
            if dropped + added.len() > 0 {
                events.push(describe_commits(dropped, added.len()));
            }
            let what = ChangeKind::Repository { events };
            let path = folder.to_path_buf();
            let change = Change { path, what, is_ignored: false, mark: None, items: Vec::new() };
            changes.push((change, added));
        }
        changes
    }
}

/// Copies the two sides of `path` to their trees, and returns the entry that leads from the one to the
/// other, unless they are the same.
fn compare(path: &Path, sides: [(&Review, &Tree); 2]) -> io::Result<Option<Entry>> {
    let [(old, old_tree), (new, new_tree)] = sides;
    let before = old.copy_seen(path, old_tree)?;
    let staged = new.copy_seen(path, new_tree)?;
    let is_unchanged = match (before, staged) {
        (Some(before), Some(staged)) => is_same(
            path,
            TreeFile { tree: new_tree, stat: staged },
            TreeFile { tree: old_tree, stat: before },
        )?,
        (before, staged) => before.is_none() && staged.is_none(),
    };
    if is_unchanged {
        return Ok(None);
    }
    // A rename is found by the digest of what was deleted.
    let deleted = before.filter(|before| before.is_file() && staged.is_none());
    let digest = deleted.map(|before| Digest::of(old_tree, path, &before)).transpose()?;
    Ok(Some(Entry { staged, base: Base { stat: before, digest, ..Base::default() } }))
}
