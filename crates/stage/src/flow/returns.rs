//! Gives a run the changes that an undo or a restore has put back in its private copy.

use std::path::Path;

use hardpan_host::LARGE_FILE;

use super::replace::{NewVersion, Source};
use super::staged::RunsVersion;
use super::{Cause, Flow, Setback, Tried};
use crate::clock;
use crate::error::{At, Result};
use crate::files::{FileStat, Tree, TreeFile, is_gits_index, is_same};
use crate::git::RefFlow;
use crate::manifest::Entry;
use crate::overlay;
use crate::path_map::PathSet;
use crate::run::Decided;

impl Flow<'_> {
    /// Finishes what a decision has left to the flow, or what its command did not live to do.
    pub(super) fn finish_decision(&mut self) -> Result<()> {
        let is_finished = self.running.finish_decision()?;
        if is_finished {
            return Ok(());
        }
        let Some(decided) = Decided::load(&self.running.stage)? else { return Ok(()) };
        let copies = decided.after.tree()?;
        self.make_way_for(&decided)?;

        // What a folder had has to go before the folder can, and a new folder comes before what is in it.
        let (made, deleted): (Vec<_>, Vec<_>) =
            decided.returned().into_iter().partition(|(_, entry)| entry.staged.is_some());
        let mut repositories = self.repositories_with_other_refs(&decided);
        let mut is_complete = true;
        for (path, entry) in deleted.into_iter().rev().chain(made.iter().copied()) {
            repositories.extend(self.repository_of(path).map(|folder| (folder, ())));
            let result = self.give_back(path, entry, &decided, &copies);
            is_complete &= self.has_succeeded(result)?;
        }
        for folder in repositories.paths() {
            let result = self.bring_in_repository(folder, true);
            is_complete &= self.has_succeeded(result)?;
        }

        // A folder can be locked only once it is filled.
        for (path, entry) in made {
            self.unlocked.remove(path);
            let folder = entry.staged.filter(FileStat::is_folder);
            self.unlocked
                .extend(folder.and_then(|folder| folder.locked_mode()).map(|mode| (path, mode)));
        }
        is_complete &= self.lock_again();

        if is_complete {
            return self.running.stage.remove_private_copy();
        }
        // The run has written one of the paths in the last moments, and neither version may be lost.
        if let Some(other) = self.running.stage.close_private_copy()? {
            let message = format!(
                "not all that was brought back could be given to the run, so it is in the stage `{other}` too"
            );
            self.note(&self.project.workspace, message)?;
        }
        Ok(())
    }

    /// Brings in the live versions of the changes that have left with the same decision. What comes back
    /// may need their place, or a folder that the run had deleted.
    fn make_way_for(&mut self, decided: &Decided) -> Result<()> {
        let returned = PathSet::of(decided.returned().into_iter().map(|(path, _)| path));
        let others = std::mem::take(&mut self.due);
        self.add_decided_paths();
        self.due.retain(|path, _| !returned.contains(path));
        self.bring_in_due_paths()?;
        for (path, &cause) in others.iter() {
            self.add_due(path, cause);
        }
        Ok(())
    }

    /// Lists the repositories in which the decision has given a ref another value of the run's own.
    fn repositories_with_other_refs(&self, decided: &Decided) -> PathSet {
        let before = &decided.before.manifest.refs;
        let changed = decided.after.manifest.refs.iter();
        let changed = changed.filter(|(path, change)| before.get(path) != Some(change));
        PathSet::of(changed.filter_map(|(path, _)| self.repository_of(path)))
    }

    fn has_succeeded(&self, result: Tried) -> Result<bool> {
        match result {
            Ok(()) => Ok(true),
            Err(Setback::Busy | Setback::Io(_)) => Ok(false),
            Err(Setback::Fatal(error)) => Err(error),
        }
    }

    /// Makes `entry` the run's change at `path` again.
    fn give_back(&mut self, path: &Path, entry: &Entry, decided: &Decided, copies: &Tree) -> Tried {
        self.forget_folders();
        // The refs are written from their values, together with those that are live now.
        let holds_refs = match self.repository_of(path) {
            Some(folder) if !entry.is_staged_folder() && !entry.was_folder() => {
                RefFlow::holds_refs_in(folder, path).at("read the config of", folder)?
            }
            Some(_) | None => false,
        };
        if holds_refs {
            return Ok(());
        }

        self.unlock_around(path);
        let was_complete = self.given(path).is_some_and(|given| given.is_complete);
        self.put_in_view(path, entry, copies)?;
        let running = &mut self.running;
        running.state.take_over_base(&running.stage, path, entry, decided)?;
        if let Some(mut given) = self.given(path).filter(|_| entry.is_staged_folder()) {
            given.is_complete =
                entry.was_folder() && (was_complete || overlay::is_opaque(&self.tree, path));
            self.give(path, given)?;
        }

        // The live side may have moved since the change was first made.
        self.add_due(path, Cause::Found);
        self.written.insert(path, ());
        Ok(())
    }

    fn put_in_view(&mut self, path: &Path, entry: &Entry, copies: &Tree) -> Tried {
        let mut run = self.runs_version(path)?;
        let is_shown_folder = run.shown.is_some_and(|shown| shown.is_folder());
        if let (Some(wanted), Some(staged)) = (entry.staged, run.staged.stat())
            && !wanted.is_folder()
            // Two indexes with the same entries can name other trees, whose objects may be about to go.
            && !is_gits_index(path)
            && let Some(copy) = copies.stat(path)?
        {
            let copy = TreeFile { tree: copies, stat: FileStat { mode: wanted.mode, ..copy } };
            // After an adoption, the run still has it.
            if is_same(path, copy, TreeFile { tree: &self.tree, stat: staged })? {
                return Ok(());
            }
        }
        if !is_shown_folder && !self.is_untouched(path, self.given(path).as_ref(), run.staged)? {
            return Err(Setback::Busy);
        }

        if run.shown.is_some()
            && entry.staged.is_none_or(|wanted| wanted.is_folder() != is_shown_folder)
        {
            if is_shown_folder {
                self.view.remove_empty_folder(path)?
            } else {
                self.view.unlink(path)?
            }
            run = self.runs_version(path)?;
        }
        let Some(wanted) = entry.staged else { return Ok(()) };
        self.view.make_parents(path, &self.live)?;
        if !wanted.is_folder() {
            self.put_file_in_view(path, &run, wanted, copies)?;
        } else if run.shown.is_none() {
            self.view.make_folder(path, wanted.unlocked_mode())?;
        } else {
            self.view.set_mode(path, wanted.unlocked_mode())?;
        }
        Ok(())
    }

    fn put_file_in_view(
        &mut self,
        path: &Path,
        run: &RunsVersion,
        wanted: FileStat,
        copies: &Tree,
    ) -> Tried {
        // Git trusts each entry that is older than its index, so an index keeps its time.
        let is_index = is_gits_index(path);
        let modified = if is_index { wanted.modified } else { clock::now() };
        let index = if is_index { copies.read(path, LARGE_FILE)? } else { None };
        let with_skips = index.and_then(|index| self.with_skipped_files(path, &index));
        let source = with_skips.as_deref().map_or(Source::Tree(copies), Source::Content);
        let stat = FileStat { modified, ..wanted };
        self.replace(path, run, &NewVersion { source, stat, is_in_place: false })?;
        Ok(())
    }
}
