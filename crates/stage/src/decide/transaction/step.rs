//! Swapping one path, and putting it back, from whatever point an earlier try had reached.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::RenameFlags;

use super::{Leftovers, Names, Step};
use crate::Project;
use crate::files::{Copier, Digest, Linking, Tree, Unsynced, rebased};
use crate::manifest::Conflict;
use crate::review::in_use::{first_in_use, is_open};

impl Names<'_> {
    fn holds_placed(&self, live: &Tree, path: &Path) -> io::Result<bool> {
        Ok(live
            .stat(path)?
            .zip(self.step.placed)
            .is_some_and(|(found, placed)| found.inode == placed.inode))
    }

    /// The temporary name that the old version has, if it has one.
    fn displaced(&self, live: &Tree) -> io::Result<Option<&Path>> {
        let swappable = [&self.aside, &self.draft]
            .into_iter()
            .take(1 + usize::from(self.step.placed.is_some()));
        for path in swappable.filter(|_| self.step.before.is_some()) {
            if live.stat(path)?.is_some() && !self.holds_placed(live, path)? {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Returns whether what was there is what had been checked.
    pub(super) fn swap(&self, live: &Tree) -> io::Result<bool> {
        let Step { path, before, places, .. } = self.step;
        let is_checked =
            |path| Ok::<_, io::Error>(Some(Digest::of_versions(live, path)?) == *before);
        let is_waiting = self.holds_placed(live, &self.draft)?;
        let is_done =
            if *places { self.holds_placed(live, path)? } else { live.stat(path)?.is_none() };
        if before.is_some() && !is_done && self.displaced(live)?.is_none() {
            if !is_checked(path)? || *places && !is_waiting {
                return Ok(false);
            }
            match places {
                true => exchange(live, &self.draft, path, &self.aside)?,
                false => live.rename(path, live, &self.aside, RenameFlags::empty())?,
            }
        } else if is_waiting {
            // Stopped halfway through an exchange made of two steps, the path may be a second link.
            let is_second_link =
                before.is_some() && live.stat(path)?.is_some() && is_checked(path)?;
            match is_second_link {
                true => live.rename(&self.draft, live, path, RenameFlags::empty())?,
                false if !rename_if_free(live, &self.draft, path)? => return Ok(false),
                false => {}
            }
        }
        // An editor may have saved in the instant since the check. Now that it is ours, look again.
        match self.displaced(live)? {
            Some(displaced) => is_checked(displaced),
            None => Ok(!*places || self.holds_placed(live, path)?),
        }
    }

    /// After the swap, a file of the old version that a program is writing to, by its live path.
    ///
    /// It may have been opened since the plan was made. Now that it has lost its name nobody else will
    /// open it, so this look cannot be overtaken.
    pub(super) fn in_use(
        &self,
        project: &Project,
        live: &Tree,
    ) -> io::Result<Option<(PathBuf, Conflict)>> {
        let Some(displaced) = self.displaced(live)? else { return Ok(None) };
        let found = first_in_use(project, live, displaced)?;
        Ok(found.map(|(file, conflict)| (rebased(&file, displaced, &self.step.path), conflict)))
    }

    pub(super) fn save(
        &self,
        live: &Tree,
        journal: &Tree,
        unsynced: &mut Unsynced,
    ) -> io::Result<()> {
        let Some(displaced) = self.displaced(live)? else { return Ok(()) };
        match live.rename(displaced, journal, &self.saved, RenameFlags::empty()) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                journal.remove(&self.saved)?;
                Copier { from: live, to: journal, unsynced }.all(
                    displaced,
                    &self.saved,
                    Linking::Never,
                )
            }
            moved => moved,
        }
    }

    /// Whether the old version has left its path, as far as the files show.
    fn was_swapped(&self, live: &Tree) -> io::Result<bool> {
        let Step { path, before, places, placed, .. } = self.step;
        if !places {
            return Ok(live.stat(path)?.is_none());
        }
        let is_as_before = match before {
            Some(before) => Digest::of_versions(live, path)? == *before,
            None => live.stat(path)?.is_none(),
        };
        Ok(placed.is_some() && !is_as_before && !self.holds_placed(live, &self.draft)?)
    }

    /// The same, even if something new has been made in place of a deleted path.
    pub(super) fn has_left(&self, live: &Tree) -> io::Result<bool> {
        Ok(self.displaced(live)?.is_some() || self.was_swapped(live)?)
    }

    /// Whether a program has taken up the new version, and would lose its writes to a rollback.
    pub(super) fn must_stay(
        &self,
        project: &Project,
        live: &Tree,
        is_database_in_use: bool,
    ) -> io::Result<bool> {
        if !self.has_left(live)? {
            return Ok(false);
        }
        // A program that opened the path just before the swap has the old version, and needs that back.
        if let Some(displaced) = self.displaced(live)?
            && is_open(project, live, displaced)?
        {
            return Ok(false);
        }
        Ok(is_database_in_use || is_open(project, live, &self.step.path)?)
    }

    /// Makes the displaced old version whole again from the journal, if something has removed it.
    fn restore_displaced(&self, live: &Tree, journal: &Tree) -> io::Result<()> {
        let mut unsynced = Unsynced::default();
        let mut copier = Copier { from: journal, to: live, unsynced: &mut unsynced };
        match self.displaced(live)? {
            Some(displaced) if live.has_folder(displaced) => {
                journal.walk(&self.saved, &mut |kept, _| {
                    let target = rebased(kept, &self.saved, displaced);
                    if live.has(&target) {
                        Ok(())
                    } else {
                        copier.all(kept, &target, Linking::WherePossible)
                    }
                })?;
            }
            None if self.was_swapped(live)? => {
                live.remove(&self.copy)?;
                copier.all(&self.saved, &self.copy, Linking::WherePossible)?;
                live.rename(&self.copy, live, &self.aside, RenameFlags::empty())?;
            }
            Some(_) | None => {}
        }
        unsynced.sync()
    }

    pub(super) fn roll_back(
        &self,
        live: &Tree,
        journal: Option<&Tree>,
        must_stay: bool,
        leftovers: &mut Leftovers,
    ) -> io::Result<()> {
        let Step { path, before, placed, is_lasting, .. } = self.step;
        // A commit that was made since may need git's objects.
        if *is_lasting && before.is_none() {
            return live.remove(&self.draft);
        }
        let versions = |path| Digest::of_versions(live, path).map(Some);
        let was_added = journal.is_some() && before.is_none() && self.was_swapped(live)?;
        let journal = journal.filter(|journal| journal.has(&self.saved));
        if !path.parent().is_some_and(|folder| live.has_folder(folder)) {
            // Whoever took the folder away has taken both versions along.
            return Ok(());
        }
        if let Some(journal) = journal {
            self.restore_displaced(live, journal)?;
        }
        // `git status` writes the same index anew.
        let is_refreshed = |content| {
            path.ends_with("index")
                && Digest::of_tree(live, path, path).is_ok_and(|now| now == content)
        };
        let is_ours = match placed {
            _ if must_stay => false,
            Some(placed) if self.was_swapped(live)? && is_refreshed(placed.content) => true,
            Some(placed) => versions(path)? == Some(placed.versions),
            None => false,
        };
        match self.displaced(live)? {
            Some(displaced) if is_ours => {
                exchange(
                    live,
                    displaced,
                    path,
                    if displaced == self.draft { &self.aside } else { &self.draft },
                )?;
            }
            Some(displaced) if versions(path)? == versions(displaced)? => live.remove(displaced)?,
            Some(_) if must_stay => {}
            Some(displaced) => _ = rename_if_free(live, displaced, path)?,
            None if is_ours => live.rename(path, live, &self.draft, RenameFlags::empty())?,
            None => {}
        }
        let left = self.displaced(live)?.filter(|_| !is_ours);
        if left.is_some() || was_added && !is_ours {
            leftovers.stayed.push(path.clone());
            leftovers.left.extend(left.map(Path::to_owned));
        }
        // Once the draft is gone, a second rollback would take an edited path for a swapped one.
        if let Some(journal) = journal {
            journal.rename(
                &self.saved,
                journal,
                &self.saved.with_extension("spent"),
                RenameFlags::empty(),
            )?;
        }
        for temporary in
            [&self.draft, &self.aside].into_iter().filter(|path| Some(path.as_path()) != left)
        {
            live.remove(temporary)?;
        }
        Ok(())
    }
}

/// Puts `new` at `path`. What was there ends up at `new`, or where the file system cannot exchange,
/// at `spare`.
fn exchange(live: &Tree, new: &Path, path: &Path, spare: &Path) -> io::Result<()> {
    match live.rename(new, live, path, RenameFlags::EXCHANGE) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            // With a second link, the path is never missing.
            if live.has_folder(new) || live.link(path, live, spare).is_err() {
                live.rename(path, live, spare, RenameFlags::empty())?;
            }
            live.rename(new, live, path, RenameFlags::empty())
        }
        exchanged => exchanged,
    }
}

/// Returns whether `to` was free.
fn rename_if_free(live: &Tree, from: &Path, to: &Path) -> io::Result<bool> {
    match live.rename(from, live, to, RenameFlags::NOREPLACE) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) if error.kind() == io::ErrorKind::InvalidInput && live.stat(to)?.is_some() => {
            Ok(false)
        }
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
            live.rename(from, live, to, RenameFlags::empty()).map(|()| true)
        }
        renamed => renamed.map(|()| true),
    }
}
