//! Which changes the paths on a command line mean.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{Change, ChangeKind, Hunk, Level, Review};
use crate::Error;
use crate::error::Result;
use crate::git::Carried;
use crate::path_map::PathSet;

/// Some of a review's changes.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    lines: BTreeSet<usize>,
    named: PathSet,
    /// The lines of which only these hunks are selected.
    pub(crate) hunks: HashMap<usize, Vec<Hunk>>,
}

impl Selection {
    pub(crate) fn lines(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.lines.iter().copied()
    }

    pub(crate) fn has(&self, line: usize) -> bool {
        self.lines.contains(&line)
    }

    pub(crate) fn from_lines(lines: impl IntoIterator<Item = usize>) -> Self {
        Self { lines: lines.into_iter().collect(), ..Self::default() }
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
        for line in &change.lines {
            self.lines.remove(line);
        }
    }

    /// Takes only these hunks of a modified file's patch.
    pub fn limit(&mut self, change: &Change, hunks: Vec<Hunk>) {
        self.hunks.insert(change.lines[0], hunks);
    }
}

impl Review {
    /// Every change.
    pub fn everything(&self) -> Selection {
        Selection::from_lines(0..self.lines.len())
    }

    /// Whether a change is staged at or below this absolute path.
    pub fn has_changes_at(&self, path: &Path) -> bool {
        !self.lines_within(path).is_empty()
    }

    /// The paths that have changed and are not in `top`, apart from new folders that only lead to it.
    pub fn changed_outside(&self, top: Option<&Path>) -> Vec<PathBuf> {
        let lines = self.lines.iter().enumerate().filter(|(index, _)| !self.is_implied(*index));
        let paths = lines.map(|(_, line)| &line.path);
        paths.filter(|path| top.is_none_or(|top| !path.starts_with(top))).cloned().collect()
    }

    pub(crate) fn lines_within(&self, path: &Path) -> Range<usize> {
        let first = self.lines.partition_point(|line| *line.path < *path);
        first..first + self.lines[first..].partition_point(|line| line.path.starts_with(path))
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
            let within = self.lines_within(path);
            if within.is_empty() {
                return Err(Error::NotStaged(path.clone()));
            }
            selection.lines.extend(within.clone());
            repositories
                .extend(self.lines[within].iter().filter_map(|line| line.repository.as_deref()));
        }
        let is_member = |index: &usize| {
            self.lines[*index].repository.as_deref().is_some_and(|top| repositories.contains(top))
        };
        selection.lines.extend((0..self.lines.len()).filter(is_member));
        let companions = Vec::from_iter(selection.lines().flat_map(|line| self.companions(line)));
        selection.lines.extend(companions);
        // Half a rename would delete a file's only copy, or leave two.
        for change in self.changes(&Selection::from_lines(
            (0..self.lines.len()).filter(|&line| self.lines[line].repository.is_none()),
        )) {
            if matches!(change.what, ChangeKind::Renamed { .. })
                && change.lines.iter().any(|&line| selection.has(line))
            {
                selection.lines.extend(change.lines);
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
                    .line_at(path)
                    .is_some_and(|line| self.lines[line].level() == Some(Level::Held))
        };
        let follows = |carried: &[Carried]| {
            !carried.is_empty() && carried.iter().all(|each| each.follows && is_named(&each.path))
        };
        let released: HashSet<&Path> = self
            .carried
            .iter()
            .filter(|(folder, carried)| named.contains(folder) || follows(carried))
            .map(|(folder, _)| &**folder)
            .collect();
        let is_released = |index: usize| {
            self.lines[index].repository.as_deref().is_some_and(|folder| released.contains(folder))
        };
        selection.lines.extend((0..self.lines.len()).filter(|&index| is_released(index)));
        selection.lines.retain(|&index| {
            let line = &self.lines[index];
            let nearest = named.enclosing(&line.path).map(|(nearest, ())| nearest);
            let is_tree_named =
                line.tree().zip(nearest).is_some_and(|(top, nearest)| nearest.starts_with(top));
            match line.level() {
                Some(Level::Denied) => false,
                Some(Level::Held) if line.repository.is_some() => is_released(index),
                Some(Level::Held) => is_tree_named || nearest == Some(&line.path),
                _ => is_tree_named || with_ignored || line.ignored.is_none(),
            }
        });
        self.complete_databases(&mut selection);
        selection
    }

    /// Half a database is a corrupt one. Its other files come too, even if they are ignored, and if one
    /// of those is held, none does.
    fn complete_databases(&self, selection: &mut Selection) {
        let members = selection.lines().filter(|&line| self.lines[line].database.is_some());
        for line in Vec::from_iter(members) {
            let companions = self.companions(line);
            let is_kept_back =
                |&other: &usize| self.lines[other].is_withheld() && !selection.has(other);
            if companions.iter().any(is_kept_back) {
                selection.lines.retain(|line| !companions.contains(line));
            } else {
                selection.lines.extend(companions);
            }
        }
    }
}
