//! Puts the old versions back, from whatever point a transaction or an earlier rollback had reached.
//!
//! Days may pass between a kill and its recovery, so a rollback must not destroy what was done
//! meanwhile. A new version that has been edited or opened stays, and its old one is left beside it.

use std::collections::HashSet;
use std::io;

use rustix::fs::RenameFlags;

use super::rename::{exchange, rename_if_free};
use super::{Leftovers, Side, StepFiles, Transaction};
use crate::error::{At, Error, Result};
use crate::files::{Copier, Digest, Linking, Tree, Unsynced, rebased};
use crate::open_files::is_open;
use crate::project::Project;

impl Transaction {
    /// Rolls back every step, the last first, and returns what it could not put back.
    ///
    /// `journal` is the tree of old versions, or `None` if the swap had not begun.
    pub(in crate::decide) fn roll_back(
        &self,
        project: &Project,
        live: &Tree,
        journal: Option<&Tree>,
    ) -> Result<Leftovers> {
        self.unlock(live, Side::Before)?;

        // These are found first, since putting one of a database's files back can look like an edit.
        let has_swapped = journal.is_some();
        let databases_in_use =
            if has_swapped { self.databases_in_use(project, live)? } else { HashSet::new() };

        let mut leftovers = Leftovers::default();
        for files in self.step_files().rev() {
            let path = &files.step.path;
            if has_swapped
                && files.is_locked_by_git(live)
                && files.looks_swapped(live).at("look at", path)?
            {
                match files.wait_for_git(live) {
                    // A git that has died must not keep the rollback from ever ending.
                    Ok(()) | Err(Error::GitAtWork(_)) => {}
                    Err(error) => return Err(error),
                }
            }

            let is_database_in_use = databases_in_use.contains(files.step.database());
            let must_stay = has_swapped
                && files.must_stay(project, live, is_database_in_use).at("look at", path)?;
            files.roll_back(live, journal, must_stay, &mut leftovers).at("restore", path)?;
        }
        leftovers.stayed.reverse();
        leftovers.left.reverse();

        // The journal is removed next, so the renames have to be on disk first.
        self.sync_folders(live, Unsynced::default())?;
        self.set_modes(live, Side::Before)?;
        Ok(leftovers)
    }
}

impl StepFiles<'_> {
    /// Whether a program has taken up the new version, and would lose its writes to a rollback.
    fn must_stay(
        &self,
        project: &Project,
        live: &Tree,
        is_database_in_use: bool,
    ) -> io::Result<bool> {
        match self.displaced(live)? {
            // A program that opened the path just before the swap has the old version, and needs that back.
            Some(displaced) if is_open(project, live, displaced)? => Ok(false),
            None if !self.looks_swapped(live)? => Ok(false),
            Some(_) | None => Ok(is_database_in_use || is_open(project, live, &self.step.path)?),
        }
    }

    /// Rolls back the step, and adds to `leftovers` if the new version stays.
    fn roll_back(
        &self,
        live: &Tree,
        journal: Option<&Tree>,
        must_stay: bool,
        leftovers: &mut Leftovers,
    ) -> io::Result<()> {
        let step = self.step;

        // A commit that was made since may need git's objects.
        if step.is_kept_on_undo && !step.has_old_version() {
            return live.remove(&self.draft);
        }

        let was_added = journal.is_some() && !step.has_old_version() && self.looks_swapped(live)?;
        let journal = journal.filter(|journal| journal.has(&self.in_journal));

        // Whoever took the folder away has taken both versions along.
        if !live.has_parent_folder(&step.path) {
            return Ok(());
        }
        if let Some(journal) = journal {
            self.rebuild_old_version(live, journal)?;
        }

        let can_remove_new_version = !must_stay && self.has_unedited_new_version(live)?;
        let mut left = None;
        if can_remove_new_version {
            self.swap_back(live)?;
        } else {
            self.restore_without_replacing(live, must_stay)?;
            left = self.displaced(live)?;
            if left.is_some() || was_added {
                leftovers.stayed.push(step.path.clone());
            }
            if let Some(left) = left {
                leftovers.left.push(left.to_owned());
            }
        }

        // Once the draft is gone, a second rollback would take an edited path for a swapped one, and
        // rebuild its old version. So the journal's copy loses its name first.
        if let Some(journal) = journal {
            let spent = self.in_journal.with_extension("spent");
            journal.rename(&self.in_journal, journal, &spent, RenameFlags::empty())?;
        }
        for temporary in [self.draft.as_path(), self.spare.as_path()] {
            if left != Some(temporary) {
                live.remove(temporary)?;
            }
        }
        Ok(())
    }

    /// Makes the displaced old version whole again from the journal, if something has removed all or
    /// part of it. To `git clean` it is an untracked file like any other.
    fn rebuild_old_version(&self, live: &Tree, journal: &Tree) -> io::Result<()> {
        let mut unsynced = Unsynced::default();
        let mut copier = Copier { from: journal, to: live, unsynced: &mut unsynced };
        match self.displaced(live)? {
            Some(displaced) if live.has_folder(displaced) => {
                journal.walk(&self.in_journal, &mut |kept, _| {
                    let target = rebased(kept, &self.in_journal, displaced);
                    if !live.has(&target) {
                        copier.copy_tree(kept, &target, Linking::WherePossible)?;
                    }
                    Ok(())
                })?;
            }
            // It is built under a third name, so that a kill cannot leave half of it as the old version.
            None if self.looks_swapped(live)? => {
                live.remove(&self.rebuilt)?;
                copier.copy_tree(&self.in_journal, &self.rebuilt, Linking::WherePossible)?;
                live.rename(&self.rebuilt, live, &self.spare, RenameFlags::empty())?;
            }
            Some(_) | None => {}
        }
        unsynced.sync()
    }

    /// Moves the new version from the path to a temporary name, and any old version back.
    fn swap_back(&self, live: &Tree) -> io::Result<()> {
        let path = &self.step.path;
        let Some(displaced) = self.displaced(live)? else {
            // A folder is renamed away before it is removed, so that a kill leaves no half of it.
            return live.rename(path, live, &self.draft, RenameFlags::empty());
        };
        let free_name = if displaced == self.draft { &self.spare } else { &self.draft };
        exchange(live, displaced, path, free_name)
    }

    /// Moves a displaced old version back if its path is free, as it is after a deletion.
    fn restore_without_replacing(&self, live: &Tree, must_stay: bool) -> io::Result<()> {
        let path = &self.step.path;
        let Some(displaced) = self.displaced(live)? else { return Ok(()) };

        // Halfway through an exchange in two steps, both names are links to the old version.
        if Digest::of_stats(live, path)? == Digest::of_stats(live, displaced)? {
            return live.remove(displaced);
        }
        // Git has written the old index over the new one.
        if self.is_old_version(live, path)? && self.is_old_version(live, displaced)? {
            return live.remove(displaced);
        }
        if !must_stay {
            // If the path is taken, the old version keeps its temporary name, which is reported.
            rename_if_free(live, displaced, path)?;
        }
        Ok(())
    }
}
