//! Folds a review's lines into what a person reads: one change for a repository, an ignored tree or
//! a rename.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Review;
use super::selection::Selection;
use crate::files::{FileStat, Kind};
use crate::git::{Commit, History, Repository};
use crate::live_state::LiveState;
use crate::manifest::Conflict;
use crate::mark::Level;
use crate::mark::Mark;
use crate::obstacle::Obstacle;

/// One thing to decide on.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Where it is.
    pub path: PathBuf,
    /// What happened there.
    pub what: ChangeKind,
    /// Whether the live ignore rules cover it.
    pub is_ignored: bool,
    /// The envelope's verdict.
    pub mark: Option<Mark>,
    pub(crate) items: Vec<usize>,
}

/// What happened at a path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ChangeKind {
    /// It is new.
    Added(FileStat),
    /// It is gone.
    Deleted(FileStat),
    /// Its content, mode or kind differs.
    Modified {
        /// What it was.
        before: FileStat,
        /// What it is in the stage.
        after: FileStat,
    },
    /// A file has moved here, and may have been edited too.
    Renamed {
        /// Where it was.
        from: PathBuf,
    },
    /// Things have changed in this folder, which is decided on as a whole.
    Tree {
        /// How many files were added or changed.
        written: usize,
        /// How many were deleted.
        deleted: usize,
        /// The size of those that were written.
        bytes: u64,
    },
    /// Git has been at work in this git directory.
    Repository {
        /// What it did, such as "main: 2 new commits".
        events: Vec<String>,
    },
}

impl Change {
    /// Whether a plain adoption leaves it because of its mark.
    pub fn is_withheld(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.level >= Level::Held)
    }
}

impl Review {
    /// The selected changes, by path.
    pub fn changes(&self, selection: &Selection) -> Vec<Change> {
        let mut changes = Vec::new();
        let mut folded: BTreeMap<&Path, Vec<usize>> = BTreeMap::new();
        for index in selection.items() {
            let item = &self.items[index];
            let unfolded = |top: &&Path| {
                !selection.unfolds(top)
                    && (**top != item.path || self.stage.manifest.entries.has_below(top))
            };
            match item.repository.as_deref().or(item.tree().filter(unfolded)) {
                Some(top) => folded.entry(top).or_default().push(index),
                None if self.is_implied(index) && !self.hides_unseen(index) => {}
                None if item.is_touch => {}
                None => changes.push(self.single(index)),
            }
        }
        self.pair_renames(&mut changes);
        self.join_databases(&mut changes);
        changes.extend(folded.into_iter().map(|(top, items)| self.fold(top, items)));
        changes.sort_by(|one, other| one.path.cmp(&other.path));
        changes
    }

    /// Makes each database's side files part of its change.
    fn join_databases(&self, changes: &mut Vec<Change>) {
        let mut firsts = BTreeMap::<&Path, usize>::new();
        for change in std::mem::take(changes) {
            let is_joinable = change.items.len() == 1 && change.mark.is_none();
            let database = self.items[change.items[0]].database.as_deref().filter(|_| is_joinable);
            match database.map(|database| *firsts.entry(database).or_insert(changes.len())) {
                Some(first) if first < changes.len() => changes[first].items.extend(change.items),
                _ => changes.push(change),
            }
        }
    }

    /// The commits that a repository's change adds.
    pub fn commits(&self, change: &Change) -> Vec<Commit> {
        let is_repository = matches!(change.what, ChangeKind::Repository { .. });
        if is_repository { Repository::new(self, &change.path).commits() } else { Vec::new() }
    }

    /// Those commits and the index, with what they change that the files' patches do not show.
    pub fn history(&self, change: &Change) -> History {
        let is_repository = matches!(change.what, ChangeKind::Repository { .. });
        if is_repository {
            Repository::new(self, &change.path).history()
        } else {
            History::default()
        }
    }

    pub(super) fn single(&self, index: usize) -> Change {
        let (item, entry) = (&self.items[index], self.entry(index));
        let what = match (entry.base.stat, entry.staged) {
            (Some(before), Some(after)) => ChangeKind::Modified { before, after },
            (None, Some(after)) => ChangeKind::Added(after),
            // The base is unknown only in a live folder that cannot be read.
            (before, None) => ChangeKind::Deleted(before.unwrap_or(FileStat::UNKNOWN)),
        };
        Change {
            path: item.path.clone(),
            what,
            is_ignored: item.ignored.is_some(),
            mark: item.mark.clone(),
            items: vec![index],
        }
    }

    fn fold(&self, top: &Path, items: Vec<usize>) -> Change {
        let first = &self.items[items[0]];
        let (is_ignored, is_repository) = (first.ignored.is_some(), first.repository.is_some());
        let marked =
            items.iter().map(|&index| &self.items[index]).filter(|item| item.is_withheld());
        let mark = marked.rev().max_by_key(|item| item.level()).and_then(|item| {
            let (mark, inside) = (item.mark.clone()?, item.path.strip_prefix(top).ok()?.display());
            Some(if is_ignored {
                Mark { reason: format!("{inside}: {}", mark.reason), ..mark }
            } else {
                mark
            })
        });
        let what = if !is_repository {
            let files = || {
                items
                    .iter()
                    .map(|&index| self.entry(index))
                    .filter(|entry| !entry.is_staged_folder())
            };
            let written = || files().filter_map(|entry| entry.staged);
            ChangeKind::Tree {
                written: written().count(),
                deleted: files()
                    .filter(|entry| entry.staged.is_none() && !entry.was_folder())
                    .count(),
                bytes: written()
                    .filter(|staged| staged.kind == Kind::File)
                    .map(|staged| staged.size)
                    .sum(),
            }
        } else {
            ChangeKind::Repository { events: Repository::new(self, top).events() }
        };
        Change { path: top.to_owned(), what, is_ignored, mark, items }
    }

    /// Whether the line removes a live folder that has gained something since.
    fn hides_unseen(&self, item: usize) -> bool {
        let (entry, entries) = (self.entry(item), &self.stage.manifest.entries);
        let children = || self.live.children(&self.items[item].path).unwrap_or_default();
        entry.was_folder()
            && !entry.is_staged_folder()
            && children().iter().any(|child| !entries.contains(child))
    }

    /// What stands in the way of adopting a change, if anything does.
    pub fn obstacle(&self, change: &Change) -> Option<Obstacle> {
        if matches!(change.what, ChangeKind::Repository { .. }) {
            return Repository::new(self, &change.path).assess().conflict();
        }
        let mut found = None;
        for &item in &change.items {
            if let Some(tied) = self.dependent_files().get(&item).filter(|tied| tied.is_stuck) {
                return Some(self.conflict_of_tie(tied));
            }
            // Opening every file of a build tree would make `status` slow. Adoption still does.
            let is_looked_at =
                !change.is_ignored || !matches!(change.what, ChangeKind::Tree { .. });
            if let Some(conflict) = is_looked_at.then(|| self.conflict_of_use(item)).flatten() {
                return Some(conflict.into());
            }
            match self.live_state(item) {
                LiveState::Conflict(Conflict::Changed) if self.merged(item).is_some() => {
                    found = Some(Obstacle::Merges)
                }
                LiveState::Conflict(conflict) => return Some(conflict.into()),
                LiveState::Clean if self.hides_unseen(item) => {
                    return Some(Conflict::Unseen.into());
                }
                LiveState::Clean | LiveState::AlreadyApplied => {}
            }
        }
        found
    }
}
