//! What an adoption wants the live files to be.

use std::io;
use std::path::Path;

use super::handover::{Fate, Handover};
use super::transaction::{Remode, Step, Transaction};
use crate::Review;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Tree};
use crate::git::{Resolution, Reversal};
use crate::manifest::{Conflict, Entry, RefChange};
use crate::path_map::{PathMap, PathSet, is_below};
use crate::review::Standing;

/// What one live path is to become.
#[derive(Debug)]
pub(crate) enum Want {
    Absent,
    /// With this mode.
    Folder(u32),
    /// A copy of what is staged, which is not a folder.
    Staged(FileStat),
    /// A file with this content and mode.
    Content(Vec<u8>, u32),
}

impl Want {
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
            Self::Staged(facts) => facts.locked_mode(),
            Self::Content(_, mode) => Some(mode).filter(|mode| mode & 0o400 == 0),
        }
    }
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) wants: PathMap<Want>,
    /// The entries that leave the stage.
    pub(super) fates: PathMap<Fate>,
    /// The ref changes that leave with them.
    pub(crate) refs: PathMap<RefChange>,
    /// What is put in these folders stays when the adoption is undone.
    pub(crate) lasting: PathSet,
    /// The repositories that leave.
    pub(crate) repositories: PathSet,
    pub(crate) reversals: PathMap<Reversal>,
    pub(crate) resolutions: Vec<Resolution>,
}

impl Plan {
    /// Makes a line's path what is staged there.
    pub(crate) fn take(&mut self, review: &Review, line: usize) {
        if review.standing(line) != Standing::Done {
            self.wants.insert(&review.lines[line].path, Want::of(review.entry(line)));
        }
        self.note_taken(review, line);
    }

    /// Lets a line leave the stage.
    pub(crate) fn note_taken(&mut self, review: &Review, line: usize) {
        let fate =
            if review.standing(line) == Standing::Clean { Fate::Adopted } else { Fate::Dropped };
        self.fates.insert(&review.lines[line].path, fate);
    }

    /// Wants the folders that `path` needs and the live side lacks. `Err` if one of them is not for
    /// this adoption to make.
    pub(super) fn want_folders_above(
        &mut self,
        review: &Review,
        path: &Path,
        may_replace: &dyn Fn(usize) -> bool,
    ) -> Result<(), Conflict> {
        let is_there = |above: &Path| {
            matches!(self.wants.get(above), Some(Want::Folder(_))) || review.live.has_folder(above)
        };
        let missing: Vec<_> =
            path.ancestors().skip(1).take_while(|above| !is_there(above)).collect();
        let roots = &review.stage.manifest.roots;
        for folder in &missing {
            let is_in_root =
                folder.parent().is_some_and(|parent| roots.enclosing(parent).is_some());
            if !is_in_root || review.line_at(folder).is_some_and(|line| !may_replace(line)) {
                return Err(Conflict::Folder);
            }
        }
        // A new folder that the live side has made too needs no step, and is settled all the same.
        for line in
            path.ancestors().skip(1 + missing.len()).map_while(|above| review.line_at(above))
        {
            if review.entry(line).base.facts.is_none()
                && !self.fates.contains(&review.lines[line].path)
            {
                self.fates.insert(&review.lines[line].path, Fate::Dropped);
            }
        }
        for folder in missing {
            let staged = review.staged().facts(folder).filter(FileStat::is_folder);
            self.wants.insert(folder, Want::Folder(staged.map_or(0o755, |staged| staged.mode)));
            review.line_at(folder).inspect(|&line| self.note_taken(review, line));
        }
        Ok(())
    }

    /// Gives up on removing each live folder that would not be empty. Returns those among them that
    /// hold something which the stage knows nothing of.
    pub(super) fn spare_occupied_folders(&mut self, review: &Review) -> Vec<(usize, Conflict)> {
        let is_doomed = |(path, want): &(&Path, &Want)| {
            !matches!(want, Want::Folder(_)) && review.live.has_folder(path)
        };
        let doomed: Vec<_> =
            self.wants.iter().rev().filter(is_doomed).map(|(path, _)| path.to_owned()).collect();
        let mut conflicts = Vec::new();
        for folder in doomed {
            let children = review.live.children(&folder);
            let staying: Vec<_> = children
                .iter()
                .flatten()
                .filter(|child| !matches!(self.wants.get(child), Some(Want::Absent)))
                .collect();
            let conflict = match &children {
                Err(_) => Some(Conflict::Unreadable),
                Ok(_) if staying.is_empty() => continue,
                Ok(_) => staying
                    .iter()
                    .any(|child| review.line_at(child).is_none())
                    .then_some(Conflict::Unseen),
            };
            self.wants.remove(&folder);
            // Git's folders for refs come and go, and are no change of their own.
            if let Some(line) = review.line_at(&folder).filter(|&line| {
                review.lines[line].repository.is_none()
                    || review.repositories.enclosing(&folder).as_deref() == Some(&folder)
            }) {
                self.fates.remove(&folder);
                conflicts.extend(conflict.map(|conflict| (line, conflict)));
            }
        }
        conflicts
    }

    pub(super) fn into_wants(self) -> PathMap<Want> {
        self.wants
    }

    pub(super) fn handover(&self, review: &Review) -> Handover {
        Handover::new(&review.stage.manifest, &self.fates, self.refs.clone(), &self.repositories)
    }

    /// The steps that get from the live files to what is wanted. A folder that comes or goes is one
    /// step with everything in it.
    pub(super) fn transaction(&self, live: &Tree) -> Result<Transaction> {
        let (mut transaction, mut whole) = (Transaction::new(), None::<&Path>);
        for (path, want) in self.wants.iter() {
            let is_inside = whole.is_some_and(|top| is_below(path, top));
            let found = if is_inside { None } else { live.facts(path).at("look at", path)? };
            let mut add = || -> io::Result<()> {
                if let (Want::Folder(mode), Some(found)) = (want, found.filter(FileStat::is_folder))
                {
                    if found.mode != *mode {
                        transaction
                            .remodes
                            .insert(path, Remode { before: Some(found.mode), after: Some(*mode) });
                    }
                    return Ok(());
                }
                let places = !matches!(want, Want::Absent);
                if !is_inside && (places || found.is_some()) {
                    whole = Some(path);
                    live.walk(path, &mut |inside, facts| {
                        let before = facts.locked_mode();
                        transaction
                            .remodes
                            .extend(before.map(|_| (inside, Remode { before, after: None })));
                        Ok(())
                    })?;
                    let before = found.map(|_| Digest::of_versions(live, path)).transpose()?;
                    let is_lasting = self.lasting.enclosing(path).is_some();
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
        transaction.reversals = self.reversals.clone();
        // Objects go in before the refs that need them.
        transaction.steps.sort_by_key(|step| !step.is_lasting);
        Ok(transaction)
    }
}
