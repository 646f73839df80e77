//! What an adoption wants the live files to be.

use std::io;
use std::path::Path;

use super::changeset::{Changeset, Disposition};
use super::transaction::{Remode, Step, Transaction};
use crate::Review;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Tree};
use crate::git::{ReftableUndo, Resolution};
use crate::live_state::LiveState;
use crate::manifest::{Conflict, Entry, RefChange};
use crate::path_map::{PathMap, PathSet, is_below};

/// What one live path is to become.
#[derive(Debug)]
pub(crate) enum Desired {
    Absent,
    /// With this mode.
    Folder(u32),
    /// A copy of what is staged, which is not a folder.
    Staged(FileStat),
    /// A file with this content and mode.
    Content(Vec<u8>, u32),
}

impl Desired {
    pub(crate) fn of(entry: &Entry) -> Self {
        match entry.staged {
            None => Self::Absent,
            Some(staged) if staged.is_folder() => Self::Folder(staged.mode),
            Some(staged) => Self::Staged(staged),
        }
    }

    /// The mode, if it would shut out even the owner.
    fn locked_mode(&self) -> Option<u32> {
        match *self {
            Self::Absent => None,
            Self::Folder(mode) => Some(mode).filter(|mode| mode & 0o700 != 0o700),
            Self::Staged(stat) => stat.locked_mode(),
            Self::Content(_, mode) => Some(mode).filter(|mode| mode & 0o400 == 0),
        }
    }
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) desired: PathMap<Desired>,
    /// The entries that leave the stage.
    pub(super) dispositions: PathMap<Disposition>,
    /// The ref changes that leave with them.
    pub(crate) refs: PathMap<RefChange>,
    /// What is put in these folders stays when the adoption is undone.
    pub(crate) kept_on_undo: PathSet,
    /// The repositories that leave.
    pub(crate) repositories: PathSet,
    pub(crate) reftable_undos: PathMap<ReftableUndo>,
    pub(crate) resolutions: Vec<Resolution>,
}

impl Plan {
    /// Makes a line's path what is staged there.
    pub(crate) fn take(&mut self, review: &Review, item: usize) {
        if review.live_state(item) != LiveState::AlreadyApplied {
            self.desired.insert(&review.items[item].path, Desired::of(review.entry(item)));
        }
        self.remove_from_stage(review, item);
    }

    /// Lets a line leave the stage.
    pub(crate) fn remove_from_stage(&mut self, review: &Review, item: usize) {
        let disposition = if review.live_state(item) == LiveState::Clean {
            Disposition::Adopted
        } else {
            Disposition::Dropped
        };
        self.dispositions.insert(&review.items[item].path, disposition);
    }

    /// Wants the folders that `path` needs and the live side lacks. `Err` if one of them is not for
    /// this adoption to make.
    pub(super) fn add_missing_folders(
        &mut self,
        review: &Review,
        path: &Path,
        may_replace: &dyn Fn(usize) -> bool,
    ) -> Result<(), Conflict> {
        let is_there = |above: &Path| {
            matches!(self.desired.get(above), Some(Desired::Folder(_)))
                || review.live.has_folder(above)
        };
        let missing: Vec<_> =
            path.ancestors().skip(1).take_while(|above| !is_there(above)).collect();
        let roots = &review.stage.manifest.roots;
        for folder in &missing {
            let is_in_root =
                folder.parent().is_some_and(|parent| roots.enclosing(parent).is_some());
            if !is_in_root || review.item_at(folder).is_some_and(|item| !may_replace(item)) {
                return Err(Conflict::Folder);
            }
        }
        // A new folder that the live side has made too needs no step, and is settled all the same.
        for item in
            path.ancestors().skip(1 + missing.len()).map_while(|above| review.item_at(above))
        {
            if review.entry(item).base.stat.is_none()
                && !self.dispositions.contains(&review.items[item].path)
            {
                self.dispositions.insert(&review.items[item].path, Disposition::Dropped);
            }
        }
        for folder in missing {
            let staged = review.staged().stat(folder).filter(FileStat::is_folder);
            self.desired
                .insert(folder, Desired::Folder(staged.map_or(0o755, |staged| staged.mode)));
            review.item_at(folder).inspect(|&item| self.remove_from_stage(review, item));
        }
        Ok(())
    }

    /// Gives up on removing each live folder that would not be empty. Returns those among them that
    /// hold something which the stage knows nothing of.
    pub(super) fn spare_occupied_folders(&mut self, review: &Review) -> Vec<(usize, Conflict)> {
        let is_doomed = |(path, want): &(&Path, &Desired)| {
            !matches!(want, Desired::Folder(_)) && review.live.has_folder(path)
        };
        let doomed: Vec<_> =
            self.desired.iter().rev().filter(is_doomed).map(|(path, _)| path.to_owned()).collect();
        let mut conflicts = Vec::new();
        for folder in doomed {
            let children = review.live.children(&folder);
            let staying: Vec<_> = children
                .iter()
                .flatten()
                .filter(|child| !matches!(self.desired.get(child), Some(Desired::Absent)))
                .collect();
            let conflict = match &children {
                Err(_) => Some(Conflict::Unreadable),
                Ok(_) if staying.is_empty() => continue,
                Ok(_) => staying
                    .iter()
                    .any(|child| review.item_at(child).is_none())
                    .then_some(Conflict::Unseen),
            };
            self.desired.remove(&folder);
            // Git's folders for refs come and go, and are no change of their own.
            if let Some(item) = review.item_at(&folder).filter(|&item| {
                review.items[item].repository.is_none()
                    || review.repositories.enclosing(&folder).as_deref() == Some(&folder)
            }) {
                self.dispositions.remove(&folder);
                conflicts.extend(conflict.map(|conflict| (item, conflict)));
            }
        }
        conflicts
    }

    pub(super) fn into_wants(self) -> PathMap<Desired> {
        self.desired
    }

    pub(super) fn changeset(&self, review: &Review) -> Changeset {
        Changeset::new(
            &review.stage.manifest,
            &self.dispositions,
            self.refs.clone(),
            &self.repositories,
        )
    }

    /// The steps that get from the live files to what is wanted. A folder that comes or goes is one
    /// step with everything in it.
    pub(super) fn transaction(&self, live: &Tree) -> Result<Transaction> {
        let (mut transaction, mut whole) = (Transaction::new(), None::<&Path>);
        for (path, want) in self.desired.iter() {
            let is_inside = whole.is_some_and(|top| is_below(path, top));
            let found = if is_inside { None } else { live.stat(path).at("look at", path)? };
            let mut add = || -> io::Result<()> {
                if let (Desired::Folder(mode), Some(found)) =
                    (want, found.filter(FileStat::is_folder))
                {
                    if found.mode != *mode {
                        transaction
                            .remodes
                            .insert(path, Remode { before: Some(found.mode), after: Some(*mode) });
                    }
                    return Ok(());
                }
                let places = !matches!(want, Desired::Absent);
                if !is_inside && (places || found.is_some()) {
                    whole = Some(path);
                    live.walk(path, &mut |inside, stat| {
                        let before = stat.locked_mode();
                        transaction
                            .remodes
                            .extend(before.map(|_| (inside, Remode { before, after: None })));
                        Ok(())
                    })?;
                    let before = found.map(|_| Digest::of_versions(live, path)).transpose()?;
                    let is_lasting = self.kept_on_undo.enclosing(path).is_some();
                    transaction.add(
                        live,
                        Step { path: path.to_owned(), before, places, placed: None, is_lasting },
                    )?;
                }
                if let Some(mode) = want.locked_mode() {
                    let before = transaction.remodes.get(path).and_then(|remode| remode.before);
                    transaction.remodes.insert(path, Remode { before, after: Some(mode) });
                }
                Ok(())
            };
            add().at("look at", path)?;
        }
        transaction.reftable_undos = self.reftable_undos.clone();
        // Objects go in before the refs that need them.
        transaction.steps.sort_by_key(|step| !step.is_lasting);
        Ok(transaction)
    }
}
