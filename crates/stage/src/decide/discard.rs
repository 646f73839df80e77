//! Dropping staged changes.

use std::path::{Path, PathBuf};

use super::changeset::{Changeset, Disposition};
use super::transaction::Transaction;
use super::{Action, Decision, Journals};
use crate::Stage;
use crate::error::Result;
use crate::git::{Repository, StaysStaged};
use crate::path_map::{PathMap, PathSet};
use crate::record::{self, Durability};
use crate::review::Review;
use crate::review::changes::Change;
use crate::review::selection::Selection;
use crate::stage::MANIFEST;

impl Journals {
    /// Drops the selected changes. Returns them, and the staged repositories that still carry one.
    pub fn discard(
        &self,
        review: Review,
        selection: &Selection,
    ) -> Result<(Vec<Change>, Vec<PathBuf>)> {
        let mut carriers = Vec::new();
        let mut changeset = changeset(&review, &with_conflict_markers(&review, selection));
        let leaving = selected_repositories(&review, selection);
        for folder in review.changed_repositories() {
            if !leaving.contains(&folder) {
                let carried =
                    Repository::new(&review, &folder).discarded(&|path| changeset.takes(path));
                carriers.extend((!carried.is_empty()).then(|| folder.to_path_buf()));
                changeset
                    .discarded
                    .extend(carried.iter().map(|(path, versions)| (path, versions.clone())));
            }
        }
        // A file in the place of a folder goes too, if something in that folder is to be kept.
        let leaving =
            (0..review.items.len()).filter(|&item| changeset.takes(&review.items[item].path));
        let changes = review.changes(&Selection::from_items(leaving));
        if !changeset.is_empty() {
            let mut stage = review.into_stage();
            let decision = Decision {
                action: Action::Discard,
                stage: stage.name(),
                changes: changes.len(),
                bytes: changeset.bytes(),
            };
            self.carry_out(decision, (&mut stage, &changeset), Transaction::new(), |_, _| Ok(()))?;
        }
        Ok((changes, carriers))
    }
}

/// Adds the files that have the conflict markers of a selected repository. Once that is gone, nothing
/// would show what they are.
fn with_conflict_markers(review: &Review, selection: &Selection) -> Selection {
    let repositories = selected_repositories(review, selection);
    let tied = review.dependent_files().values();
    let marked = tied.filter(|tied| {
        tied.tie.stays_staged == StaysStaged::Always && repositories.contains(&tied.repository)
    });
    Selection::from_items(selection.items().chain(marked.map(|tied| tied.tie.item)))
}

fn selected_repositories(review: &Review, selection: &Selection) -> PathSet {
    let folders = selection.items().filter_map(|item| review.items[item].repository.as_deref());
    folders.map(|folder| (folder, ())).collect()
}

impl Review {
    /// Moves everything in these ignored trees to a new stage in the empty folder `other`.
    pub fn move_trees(self, trees: &[PathBuf], other: &Path) -> Result<Stage> {
        let is_moved = |&item: &usize| {
            self.items[item]
                .ignored
                .as_deref()
                .is_some_and(|top| trees.iter().any(|tree| tree == top))
        };
        let changeset =
            changeset(&self, &Selection::from_items((0..self.items.len()).filter(is_moved)));
        let mut stage = self.into_stage();
        changeset.take_out(&mut stage, other)?;
        record::save(&other.join(MANIFEST), &changeset.into_manifest(), Durability::Synced)?;
        Ok(stage)
    }
}

pub(super) fn changeset(review: &Review, selection: &Selection) -> Changeset {
    let manifest = &review.stage.manifest;
    let (mut dispositions, mut refs) = (PathMap::default(), PathMap::default());
    for item in selection.items().map(|item| &review.items[item]) {
        // Keeping a file means keeping the folders that it is in.
        let is_gone = |above: &&Path| {
            manifest.entries.get(above).is_some_and(|entry| !entry.is_staged_folder())
        };
        let above = item.path.ancestors().skip(1).take_while(is_gone);
        dispositions
            .extend(above.chain([item.path.as_path()]).map(|path| (path, Disposition::Dropped)));
    }
    // A new folder goes with the last thing in it.
    for item in (0..review.items.len())
        .rev()
        .filter(|&item| !selection.has(item) && review.is_implied(item))
    {
        let path = &review.items[item].path;
        if manifest.entries.below(path).all(|(below, _)| dispositions.contains(below)) {
            dispositions.insert(path, Disposition::Dropped);
        }
    }
    let repositories = selected_repositories(review, selection);
    for (path, change) in manifest.refs.iter() {
        // A ref that is held has a line of its own.
        let goes =
            match review.item_at(path).filter(|&item| review.items[item].repository.is_none()) {
                Some(_) => dispositions.contains(path),
                None => review
                    .repositories
                    .enclosing(path)
                    .is_some_and(|folder| repositories.contains(&folder)),
            };
        if goes {
            refs.insert(path, change.clone());
        }
    }
    Changeset::new(manifest, &dispositions, refs, &repositories)
}
