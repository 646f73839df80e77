//! Gives a run the changes that an undo has put back in its checkpoint.

use std::path::Path;

use super::replace::{NewVersion, Source};
use super::{Cause, Flow, Setback, Tried};
use crate::clock;
use crate::error::{At, Result};
use crate::files::{FileStat, Tree, TreeFile, is_same};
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

        // What a folder had has to go before the folder can, and a new folder comes before what is in it.
        let (made, deleted): (Vec<_>, Vec<_>) =
            decided.returned().into_iter().partition(|(_, entry)| entry.staged.is_some());
        let mut repositories = PathSet::default();
        let mut is_complete = true;
        for (path, entry) in deleted.into_iter().rev().chain(made) {
            repositories.extend(self.repository_of(path).map(|folder| (folder, ())));
            let result = self.give_back(path, entry, &decided, &copies);
            is_complete &= self.has_succeeded(result)?;
        }
        for folder in repositories.paths() {
            let result = self.bring_in_repository(folder, true);
            is_complete &= self.has_succeeded(result)?;
        }

        if is_complete {
            return self.running.stage.remove_checkpoint();
        }
        // The run has written one of the paths in the last moments, and neither version may be lost.
        if let Some(other) = self.running.stage.close_checkpoint()? {
            let message = format!(
                "not all that `undo` brought back could be given to the run, so it is in the stage `{other}` too"
            );
            self.note(&self.project.workspace, message)?;
        }
        Ok(())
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
            let stat = FileStat { modified: clock::now(), ..wanted };
            self.replace(
                path,
                &run,
                &NewVersion { source: Source::Tree(copies), stat, is_in_place: false },
            )?;
        } else if run.shown.is_none() {
            self.view.make_folder(path, wanted.unlocked_mode())?;
        } else {
            self.view.set_mode(path, wanted.unlocked_mode())?;
        }
        Ok(())
    }
}
