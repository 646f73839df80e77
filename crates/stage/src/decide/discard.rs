//! Drops staged changes. A discard is journalled like an adoption, but has no steps.

use std::path::PathBuf;

use super::changeset::{Changeset, Disposition};
use super::decision::{Action, Decision};
use super::journal::Journal;
use super::journals::Journals;
use super::transaction::Transaction;
use crate::error::{At, Result};
use crate::git::{Repository, StaysStaged};
use crate::history::Summary;
use crate::manifest::{Entry, RefChange};
use crate::path_map::{PathMap, PathSet};
use crate::record::Bytes;
use crate::review::Review;
use crate::review::change::Change;
use crate::review::selection::Selection;
use crate::text::{self, LARGEST_TEXT};

/// What a discard did.
#[derive(Debug)]
pub struct Discard {
    /// The changes that have left the stage.
    pub changes: Vec<Change>,
    /// The git directories that stay staged, and whose commits or index still carry one of the changes.
    pub carriers: Vec<PathBuf>,
    /// The selected changes that stay, because a run was still writing to them.
    pub mid_write: Vec<PathBuf>,
}

impl Journals {
    /// Drops the selected changes, and keeps them in a journal for `undo`.
    pub fn discard_selected(&self, review: Review, selection: &Selection) -> Result<Discard> {
        let (waiting, ready): (Vec<usize>, Vec<usize>) =
            selection.items().partition(|&item| review.is_in_mid_write(item));
        let waiting = review.changes(&Selection::from_items(waiting));
        let mid_write = waiting.into_iter().map(|change| change.path).collect();
        // A folder cannot go while something in it stays.
        let stays = |&item: &usize| {
            review.entry(item).base.stat.is_none()
                && review.stage.mid_write.has_below(review.path(item))
        };
        let ready = ready.into_iter().filter(|item| !stays(item));
        let (in_part, whole): (Vec<usize>, Vec<usize>) =
            ready.partition(|item| selection.hunks.contains_key(item));
        let trimmed = without_hunks(&review, &in_part, selection)?;
        let selection = &Selection::from_items(whole);

        let mut changeset = dropping(&review, &with_conflict_markers(&review, selection));
        review.refuse_unlisted(|path| changeset.takes(path))?;
        let carriers = record_carried_versions(&review, selection, &mut changeset);

        changeset.add_trimmed(&review.stage.manifest, &trimmed);
        // This can be more than was selected: the folders above a file, or a file in a folder's place.
        let leaving = review
            .selection_where(|item| changeset.takes(&item.path) || changeset.trims(&item.path));
        let changes = review.changes(&leaving);

        if !changeset.is_empty() {
            let mut stage = review.into_stage();
            let mut decision =
                Decision::new(Action::Discard, &stage, changes.len(), changeset.bytes());
            decision.summary = Summary::of(changes.iter().map(|change| &*change.path));
            let journal = Journal::new(self, decision, Transaction::new());
            journal.carry_out(&mut stage, &changeset, |_, _| Ok(()))?;
        }
        Ok(Discard { changes, carriers, mid_write })
    }
}

/// Returns what each of these files is without the hunks that are selected of it.
fn without_hunks(
    review: &Review,
    items: &[usize],
    selection: &Selection,
) -> Result<PathMap<Bytes>> {
    let mut trimmed = PathMap::default();
    for &item in items {
        let path = review.path(item);
        let staged = review.tree.read_whole(path, LARGEST_TEXT).at("read the staged", path)?;
        let rest = text::revert(&staged.unwrap_or_default(), &selection.hunks[&item]);
        trimmed.insert(path, Bytes(rest));
    }
    Ok(trimmed)
}

/// Adds the files that have the conflict markers of a selected repository. Once that is gone, nothing
/// would show what they are.
fn with_conflict_markers(review: &Review, selection: &Selection) -> Selection {
    let repositories = review.selected_repositories(selection);
    let mut items: Vec<usize> = selection.items().collect();
    for (&item, dependency) in review.dependencies() {
        if dependency.file.stays_staged == StaysStaged::Always
            && repositories.contains(&dependency.repository)
        {
            items.push(item);
        }
    }
    Selection::from_items(items)
}

/// Records in `changeset` the versions of its files that the repositories which stay staged still
/// carry, so that those are held. Returns their git directories.
fn record_carried_versions(
    review: &Review,
    selection: &Selection,
    changeset: &mut Changeset,
) -> Vec<PathBuf> {
    let leaving = review.selected_repositories(selection);
    let mut carriers = Vec::new();
    for folder in review.changed_repositories() {
        if leaving.contains(&folder) {
            continue;
        }
        let carried = Repository::new(review, &folder).discarded(&|path| changeset.takes(path));
        if !carried.is_empty() {
            carriers.push(folder.to_path_buf());
            changeset.discarded.insert_all(&carried);
        }
    }
    carriers
}

/// Returns the changeset that takes the selected items out of the stage without adopting them.
pub(super) fn dropping(review: &Review, selection: &Selection) -> Changeset {
    let dispositions = dropped_entries(review, selection);
    let repositories = review.selected_repositories(selection);
    let refs = dropped_refs(review, &dispositions, &repositories);
    Changeset::new(&review.stage.manifest, &dispositions, refs, &repositories)
}

fn dropped_entries(review: &Review, selection: &Selection) -> PathMap<Disposition> {
    let entries = &review.stage.manifest.entries;
    let mut dropped = PathMap::default();

    for item in selection.items() {
        let path = review.path(item);
        dropped.insert(path, Disposition::Dropped);

        // Keeping a live file means keeping its folders, so their deletion or replacement goes too.
        for folder in path.ancestors().skip(1) {
            if entries.get(folder).is_none_or(Entry::is_staged_folder) {
                break;
            }
            dropped.insert(folder, Disposition::Dropped);
        }
    }

    // A new folder goes with the last thing in it. The deepest come first, as they count for those above.
    for item in (0..review.items.len()).rev() {
        let path = review.path(item);
        if !selection.has(item)
            && review.is_implied(item)
            && entries.has_below(path)
            && entries.below(path).all(|(below, _)| dropped.contains(below))
        {
            dropped.insert(path, Disposition::Dropped);
        }
    }
    dropped
}

fn dropped_refs(
    review: &Review,
    dropped_entries: &PathMap<Disposition>,
    dropped_repositories: &PathSet,
) -> PathMap<RefChange> {
    let mut refs = PathMap::default();
    for (path, change) in review.stage.manifest.refs.iter() {
        // A ref that is held is decided as a file, apart from its repository.
        let is_decided_alone =
            review.item_at(path).is_some_and(|item| review.items[item].repository.is_none());
        let is_dropped = if is_decided_alone {
            dropped_entries.contains(path)
        } else {
            let repository = review.repositories.enclosing(path);
            repository.is_some_and(|folder| dropped_repositories.contains(&folder))
        };
        if is_dropped {
            refs.insert(path, change.clone());
        }
    }
    refs
}
