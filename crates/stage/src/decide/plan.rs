//! What an adoption wants the live files to be, and the steps that get there.

use std::io;
use std::path::{Path, PathBuf};

use super::changeset::{Changeset, Disposition};
use super::transaction::{ModeChange, Step, Transaction};
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Kind, Tree};
use crate::git::{ReftableUndo, Resolution};
use crate::live_state::LiveState;
use crate::manifest::{Conflict, Entry, RefChange};
use crate::path_map::{PathMap, PathSet, is_below};
use crate::review::Review;

/// What one live path is to become.
#[derive(Debug)]
pub(crate) enum Desired {
    /// Nothing is to be there.
    Absent,
    /// A folder with this mode.
    Folder(u32),
    /// A copy of what is staged, which is not a folder.
    Staged(FileStat),
    /// A file with this content and mode.
    Content(Vec<u8>, u32),
}

impl Desired {
    /// Returns the state that `entry` has staged.
    pub(crate) fn of(entry: &Entry) -> Self {
        match entry.staged {
            None => Self::Absent,
            Some(staged) if staged.is_folder() => Self::Folder(staged.mode),
            Some(staged) => Self::Staged(staged),
        }
    }

    pub(super) fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    fn is_folder(&self) -> bool {
        matches!(self, Self::Folder(_))
    }

    /// Returns the mode, if it would shut out even the owner.
    fn locked_mode(&self) -> Option<u32> {
        match *self {
            Self::Absent => None,
            Self::Folder(mode) => FileStat::with_mode(Kind::Folder, mode).locked_mode(),
            Self::Staged(stat) => stat.locked_mode(),
            Self::Content(_, mode) => FileStat::with_mode(Kind::File, mode).locked_mode(),
        }
    }
}

/// All that an adoption will do, to the live files and to the stage. Making a plan changes neither.
#[derive(Default)]
pub(crate) struct Plan {
    /// What each live path is to become.
    pub(crate) desired: PathMap<Desired>,
    /// What becomes of each entry that is adopted in whole or in part.
    pub(super) dispositions: PathMap<Disposition>,
    /// The changes to refs that leave the stage.
    pub(crate) refs: PathMap<RefChange>,
    /// What is put in these folders stays when the adoption is undone.
    pub(crate) kept_on_undo: PathSet,
    /// The [`Digest::of_tree`] of each live index that is still its change's base.
    pub(crate) old_indexes: PathMap<Digest>,
    /// The git directories that leave the stage.
    pub(crate) repositories: PathSet,
    /// How to take back the changes to each reftable repository.
    pub(crate) reftable_undos: PathMap<ReftableUndo>,
    /// How the user can join the two sides of each repository in conflict.
    pub(crate) resolutions: Vec<Resolution>,
}

impl Plan {
    /// Adopts an item as it is staged.
    pub(crate) fn take(&mut self, review: &Review, item: usize) {
        if review.live_state(item) != LiveState::AlreadyApplied {
            self.desired.insert(review.path(item), Desired::of(review.entry(item)));
        }
        self.remove_from_stage(review, item);
    }

    /// Lets an item leave the stage, without saying what its live path becomes.
    pub(crate) fn remove_from_stage(&mut self, review: &Review, item: usize) {
        let disposition = match review.live_state(item) {
            LiveState::Clean => Disposition::Adopted,
            LiveState::AlreadyApplied | LiveState::Conflict(_) => Disposition::Dropped,
        };
        self.dispositions.insert(review.path(item), disposition);
    }

    /// Adds the folders that `path` needs and the live side lacks.
    ///
    /// It fails, and adds none, if one of them is not inside a root, or is an item that `may_make` refuses.
    pub(super) fn add_missing_folders(
        &mut self,
        review: &Review,
        path: &Path,
        may_make: &dyn Fn(usize) -> bool,
    ) -> Result<(), Conflict> {
        let will_exist = |folder: &Path| {
            self.desired.get(folder).is_some_and(Desired::is_folder)
                || review.live.has_folder(folder)
        };
        let missing: Vec<&Path> =
            path.ancestors().skip(1).take_while(|folder| !will_exist(folder)).collect();

        let roots = &review.stage.manifest.roots;
        for folder in &missing {
            let is_inside_root = folder.parent().is_some_and(|parent| roots.covers(parent));
            if !is_inside_root || !review.item_at(folder).is_none_or(may_make) {
                return Err(Conflict::Folder);
            }
        }

        // A new folder that the live side has made too needs no step, and leaves the stage all the same.
        for folder in path.ancestors().skip(1 + missing.len()) {
            let Some(item) = review.item_at(folder) else { break };
            if review.entry(item).base.stat.is_none() && !self.dispositions.contains(folder) {
                self.dispositions.insert(folder, Disposition::Dropped);
            }
        }

        for folder in missing {
            let staged = review.staged().stat(folder).filter(FileStat::is_folder);
            let mode = staged.map_or(0o755, |staged| staged.mode);
            self.desired.insert(folder, Desired::Folder(mode));
            if let Some(item) = review.item_at(folder) {
                self.remove_from_stage(review, item);
            }
        }
        Ok(())
    }

    /// Gives up on removing each live folder that would not be empty. Returns the items among them
    /// that may hold something which the stage knows nothing of.
    pub(super) fn keep_occupied_folders(&mut self, review: &Review) -> Vec<(usize, Conflict)> {
        // The deepest come first, since a folder that stays occupies the one above it.
        let removed_folders: Vec<PathBuf> = self
            .desired
            .iter()
            .rev()
            .filter(|(path, desired)| !desired.is_folder() && review.live.has_folder(path))
            .map(|(path, _)| path.to_owned())
            .collect();

        let mut conflicts = Vec::new();
        for folder in removed_folders {
            let conflict = match self.children_that_stay(&review.live, &folder) {
                Ok(staying) if staying.is_empty() => continue,
                Ok(staying) if staying.iter().all(|child| review.item_at(child).is_some()) => None,
                Ok(_) => Some(Conflict::Unseen),
                Err(_) => Some(Conflict::Unreadable),
            };
            self.desired.remove(&folder);

            // Git's folders for refs come and go, and are no change of their own.
            let Some(item) = review.item_at(&folder) else { continue };
            let is_git_directory =
                review.repositories.enclosing(&folder).as_deref() == Some(&folder);
            if review.items[item].repository.is_some() && !is_git_directory {
                continue;
            }

            self.dispositions.remove(&folder);
            if let Some(conflict) = conflict {
                conflicts.push((item, conflict));
            }
        }
        conflicts
    }

    /// Lists what is in the live `folder` and is not to be removed.
    fn children_that_stay(&self, live: &Tree, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut children = live.children(folder)?;
        children.retain(|child| !self.desired.get(child).is_some_and(Desired::is_absent));
        Ok(children)
    }

    /// Drops all of the plan but what its drafts are built from.
    pub(super) fn into_desired(self) -> PathMap<Desired> {
        self.desired
    }

    /// Returns what the plan takes out of the stage.
    pub(super) fn changeset(&self, review: &Review) -> Changeset {
        let refs = self.refs.clone();
        Changeset::new(&review.stage.manifest, &self.dispositions, refs, &self.repositories)
    }

    /// Returns the steps that get from the live files to what is desired.
    ///
    /// `live` must be the review's own tree. Its cache makes each step expect the very version that was
    /// checked for conflicts, so that the swap notices any edit since.
    pub(super) fn transaction(&self, live: &Tree) -> Result<Transaction> {
        let mut transaction = Transaction::new();
        let mut last_step: Option<&Path> = None;
        for (path, desired) in self.desired.iter() {
            // A folder that comes or goes is one step with everything in it.
            let is_in_last_step = last_step.is_some_and(|folder| is_below(path, folder));
            if !is_in_last_step {
                match (desired, live.stat(path).at("look at", path)?) {
                    // A folder that stays needs no step, and at most another mode.
                    (&Desired::Folder(mode), Some(found)) if found.is_folder() => {
                        if found.mode != mode {
                            let change = ModeChange { before: Some(found.mode), after: Some(mode) };
                            transaction.mode_changes.insert(path, change);
                        }
                        continue;
                    }
                    (Desired::Absent, None) => continue,
                    _ => {
                        self.add_step(&mut transaction, live, path, desired).at("look at", path)?
                    }
                }
                last_step = Some(path);
            }

            // A draft is built unlocked, and gets such a mode only after the commit point.
            if let Some(mode) = desired.locked_mode() {
                let before = transaction.mode_changes.get(path).and_then(|change| change.before);
                transaction.mode_changes.insert(path, ModeChange { before, after: Some(mode) });
            }
        }
        transaction.reftable_undos = self.reftable_undos.clone();

        // Git's objects go in first, so that no live ref ever names one that is missing. The sort is stable.
        transaction.steps.sort_by_key(|step| !step.is_kept_on_undo);
        Ok(transaction)
    }

    fn add_step(
        &self,
        transaction: &mut Transaction,
        live: &Tree,
        path: &Path,
        desired: &Desired,
    ) -> io::Result<()> {
        // The locked parts of the old version have to be unlocked, to be kept in the journal.
        live.walk(path, &mut |inside, stat| {
            if let Some(mode) = stat.locked_mode() {
                let change = ModeChange { before: Some(mode), after: None };
                transaction.mode_changes.insert(inside, change);
            }
            Ok(())
        })?;

        let old_stats = Digest::of_stats_if_present(live, path)?;
        let mut step = Step::new(path, old_stats, !desired.is_absent());
        step.old_index = self.old_indexes.get(path).copied();
        step.is_kept_on_undo = self.kept_on_undo.covers(path);
        transaction.add(live, step)
    }
}
