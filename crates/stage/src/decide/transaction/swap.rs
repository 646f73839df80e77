//! The second phase of a transaction: swapping the drafts in, and tidying up after the commit.
//!
//! Recovery calls all of this again, so each step goes on from whatever point it had reached.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use rustix::fs::RenameFlags;

use super::rename::{exchange, rename_if_free};
use super::sync::sync_journal;
use super::{Side, StepFiles, Transaction};
use crate::error::{At, Error, Result};
use crate::files::{Copier, Linking, Tree, Unsynced, rebased};
use crate::manifest::Conflict;
use crate::open_files::first_in_use;
use crate::project::Project;

impl Transaction {
    /// Swaps each draft in, durably. It fails if a live path has changed or been opened for writing
    /// since it was checked, and the caller then rolls back.
    pub(in crate::decide) fn swap(
        &self,
        project: &Project,
        live: &Tree,
        journal: &Tree,
    ) -> Result<()> {
        for files in self.step_files() {
            self.swap_step(project, live, journal, &files)?;
        }
        self.keep_remaining_old_versions(live, journal)?;

        // The commit point must not reach the disk before the renames that it vouches for.
        self.sync_folders(live, Unsynced::default())
    }

    fn swap_step(
        &self,
        project: &Project,
        live: &Tree,
        journal: &Tree,
        files: &StepFiles,
    ) -> Result<()> {
        let path = &files.step.path;

        // In format 1, an old version in the journal proves that its step is done.
        let is_done = !self.keeps_old_versions_first
            && files.step.has_old_version()
            && journal.has(&files.in_journal);
        if !is_done {
            if self.would_separate_log(live, files).at("look at", path)? {
                return Err(Error::Moved(path.clone()));
            }

            // What git has made of a step that was swapped before a kill is the user's later work.
            let can_race_with_git =
                files.is_locked_by_git(live) && !files.looks_swapped(live).at("look at", path)?;
            if can_race_with_git {
                files.wait_for_git(live)?;
            }
            let was_as_checked = files.swap(live).at("replace", path)?;
            if !was_as_checked {
                return Err(Error::Moved(path.clone()));
            }
            if can_race_with_git {
                files.check_kept_by_git(live)?;
            }
        }

        if !self.is_forced
            && let Some((file, conflict)) = files.in_use(project, live).at("look at", path)?
        {
            return Err(Error::InUse(file, conflict.to_string()));
        }
        Ok(())
    }

    /// Moves to the journal the old versions that could not be linked or copied there beforehand.
    fn keep_remaining_old_versions(&self, live: &Tree, journal: &Tree) -> Result<()> {
        // In format 1, what the journal has may be a copy that a kill cut short.
        let is_kept =
            |files: &StepFiles| self.keeps_old_versions_first && journal.has(&files.in_journal);
        let remaining: Vec<_> = self
            .step_files()
            .filter(|files| files.step.has_old_version() && !is_kept(files))
            .collect();
        if remaining.is_empty() {
            return Ok(());
        }

        let mut unsynced = Unsynced::default();
        for files in remaining {
            let moved = files.move_to_journal(live, journal, &mut unsynced);
            moved.at("keep the old version of", &files.step.path)?;
        }
        sync_journal(journal, unsynced)
    }

    /// After the commit point, removes the old versions from the workspace and sets the final modes.
    /// Returns the temporary names that the user may not remove.
    pub(in crate::decide) fn finish(&self, live: &Tree) -> Result<Vec<PathBuf>> {
        // An earlier try may have got as far as locking some folders.
        self.unlock(live, Side::After)?;

        let mut left = Vec::new();
        for StepFiles { step, draft, spare, .. } in self.step_files() {
            if !step.has_old_version() {
                continue;
            }
            for path in [draft, spare] {
                match live.remove(&path) {
                    // Another user's folder can be renamed, and yet not be emptied. Failing for that
                    // would leave the decision pending for ever.
                    Err(error) if error.kind() == ErrorKind::PermissionDenied => left.push(path),
                    removed => removed.at("remove", &path)?,
                }
            }
        }

        self.set_modes(live, Side::After)?;
        Ok(left)
    }
}

impl StepFiles<'_> {
    /// Carries out the step. Returns `false` if the files were not as they had been checked.
    fn swap(&self, live: &Tree) -> io::Result<bool> {
        let step = self.step;
        let is_draft_waiting = self.is_new_version(live, &self.draft)?;
        let is_done = if step.has_new_version {
            self.is_new_version(live, &step.path)?
        } else {
            live.stat(&step.path)?.is_none()
        };

        let was_as_checked =
            if step.has_old_version() && !is_done && self.displaced(live)?.is_none() {
                self.displace_old_version(live, is_draft_waiting)?
            } else if is_draft_waiting {
                self.move_draft_in(live)?
            } else {
                true
            };
        if !was_as_checked {
            return Ok(false);
        }

        // An editor may have saved between the check and the rename. The old version is under a name
        // that no other program knows by now, so this second look cannot be overtaken in that way.
        if let Some(displaced) = self.displaced(live)? {
            return self.is_old_version(live, displaced);
        }
        Ok(!step.has_new_version || self.is_new_version(live, &step.path)?)
    }

    /// Moves the old version to a temporary name, and any draft to its place. Returns `false`, having
    /// done nothing, if the old version has changed or the draft is gone.
    fn displace_old_version(&self, live: &Tree, is_draft_waiting: bool) -> io::Result<bool> {
        let path = &self.step.path;
        if !self.is_old_version(live, path)? {
            return Ok(false);
        }

        if !self.step.has_new_version {
            // A deletion is a rename too, so that it is atomic for a folder and can be taken back.
            live.rename(path, live, &self.spare, RenameFlags::empty())?;
        } else if is_draft_waiting {
            exchange(live, &self.draft, path, &self.spare)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Moves the draft to a path that is new, or whose old version has its temporary name already.
    /// Returns `false`, having done nothing, if something else has been put there.
    fn move_draft_in(&self, live: &Tree) -> io::Result<bool> {
        let path = &self.step.path;

        // After a stop halfway through an exchange in two steps, the path may still be a link to the
        // old version. That is the only thing which may be renamed over.
        let is_second_link = self.step.has_old_version()
            && live.stat(path)?.is_some()
            && self.is_old_version(live, path)?;
        if is_second_link {
            live.rename(&self.draft, live, path, RenameFlags::empty())?;
            return Ok(true);
        }
        rename_if_free(live, &self.draft, path)
    }

    /// After the swap, finds a file of the old version that a program is writing to, by its live path.
    ///
    /// It may have been opened since the plan was made. Now that it has lost its name nobody else will
    /// open it, so this look cannot be overtaken.
    fn in_use(&self, project: &Project, live: &Tree) -> io::Result<Option<(PathBuf, Conflict)>> {
        let Some(displaced) = self.displaced(live)? else { return Ok(None) };
        let Some((file, conflict)) = first_in_use(project, live, displaced)? else {
            return Ok(None);
        };
        Ok(Some((rebased(&file, displaced, &self.step.path), conflict)))
    }

    /// Moves the old version from its temporary name to the journal.
    fn move_to_journal(
        &self,
        live: &Tree,
        journal: &Tree,
        unsynced: &mut Unsynced,
    ) -> io::Result<()> {
        let Some(displaced) = self.displaced(live)? else { return Ok(()) };
        match live.rename(displaced, journal, &self.in_journal, RenameFlags::empty()) {
            // EXDEV: the state folder is on another mount. An earlier try may have left half a copy.
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                journal.remove(&self.in_journal)?;
                let mut copier = Copier { from: live, to: journal, unsynced };
                copier.copy_tree(displaced, &self.in_journal, Linking::Never)
            }
            moved => moved,
        }
    }
}
