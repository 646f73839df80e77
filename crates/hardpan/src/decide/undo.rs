//! Taking back the last adoption or discard, or all that a run has adopted as it went.

use std::path::PathBuf;

use hardpan_protocol::receipts::decision::{self as receipt, UndoAsked, Undoable};
use hardpan_stage::{Action as Decision, Options, Review, Stage, SyncPart};
use hardpan_state::Lock;

use super::access::StageAccess;
use crate::error::Error;
use crate::json::Converter;
use crate::notice::Notice;
use crate::receipts::Receipt;
use crate::stages::remove_locked;
use crate::workspace::Workspace;

/// What an undo took back. It serialises as `hardpan undo --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Undone {
    /// Whether it was an adoption or a discard.
    pub action: Decision,
    /// The name of the stage that has the changes again.
    pub stage: String,
    /// How many changes are back in that stage.
    pub changes: usize,
    /// The old versions that had to be left beside the live files.
    pub left: Vec<PathBuf>,
    /// Of a run that adopted as it went, the changes that stay live because later work builds on them.
    pub kept: Vec<PathBuf>,
    /// Whether that run is still going. It adopts nothing more.
    pub has_stopped_sync: bool,
    /// If the change was a guarded call's: the first receipt of that call.
    pub call: Option<Receipt>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Takes back the last adoption or discard, and puts its changes back in their stage.
    ///
    /// All adoptions of a [synced](crate::run::Destination::Synced) run count as one. Edits that were made
    /// to its files meanwhile stay.
    pub fn undo(&self) -> Result<Undone, Error> {
        let _journals_lock = self.lock_journals()?;
        let Some((number, last)) = self.journals().last()? else {
            let hint = "`undo` takes back an adoption or a discard";
            return Err(Error::refused("there is nothing to undo", hint));
        };
        if let Some(part) = last.sync {
            return self.undo_synced_run(part.run);
        }

        let call = self.call_with_stage(&last.stage)?.map(|(intent, _has_outcome)| intent);
        let (opened, _access) = self.access_stage(&last.stage)?;
        let stage = opened.into_writable()?;
        let undone =
            if last.action == Decision::Discard { Undoable::Discard } else { Undoable::Adopt };
        let asked = UndoAsked { stage: last.stage.clone(), undone };
        let progress = |done, all| self.notify(Notice::Progress(done, all));
        let undo = || Ok(self.journals().undo_journal(number, &last, stage, &progress)?);
        let changes = last.changes;
        let left = self.with_decision_receipts(asked, undo, |_| receipt::Undone { changes })?;

        Ok(Undone { action: last.action, changes, left, call, ..self.nothing_undone(&last.stage) })
    }

    fn nothing_undone(&self, stage: &str) -> Undone {
        Undone {
            action: Decision::Adopt,
            stage: stage.to_owned(),
            changes: 0,
            left: Vec::new(),
            kept: Vec::new(),
            has_stopped_sync: false,
            call: None,
            json: self.json(),
        }
    }

    /// Takes back each adoption of the synced run with this number. The caller holds the journals' lock.
    fn undo_synced_run(&self, run: u64) -> Result<Undone, Error> {
        let journals = self.journals().of_synced_run(run)?;
        let (_, first) = journals.first().expect("the last journal is of this run");
        let name = first.stage.clone();
        let (opened, mut access) = self.access_stage(&name)?;
        let mut stage = opened.into_writable()?;

        let mut undone = self.nothing_undone(&name);
        // The run would otherwise adopt at once what is put back.
        if let StageAccess::Running(mid_run) = &mut access {
            undone.has_stopped_sync = mid_run.stage.stop_syncing(run)?;
        }

        let asked = UndoAsked { stage: name, undone: Undoable::Adopt };
        let undo = || {
            // An undo that was killed may have got this far.
            if self.reversal_of(run)?.is_none() {
                let numbers: Vec<u64> = journals.iter().map(|(number, _)| *number).collect();
                self.adopt_reversal(run, &numbers, &mut undone)?;
            }
            if let Some(reversal) = self.reversal_of(run)? {
                self.put_back_reversed(reversal, &mut stage, &mut undone)?;
            }
            // The reversal is the newest, and goes last, so that a further undo never makes a second.
            for (number, _) in self.journals().of_synced_run(run)? {
                self.journals().forget(number)?;
            }
            Ok(undone)
        };
        self.with_decision_receipts(asked, undo, |undone| receipt::Undone {
            changes: undone.changes,
        })
    }

    /// Returns the number of the journal that has taken back a synced run's adoptions.
    fn reversal_of(&self, run: u64) -> Result<Option<u64>, Error> {
        let last = self.journals().last()?;
        let reversal = Some(SyncPart { run, is_reversal: true });
        Ok(last.filter(|(_, decision)| decision.sync == reversal).map(|(number, _)| number))
    }

    /// Makes the live files what they would be without the adoptions that have these `numbers`.
    fn adopt_reversal(&self, run: u64, numbers: &[u64], undone: &mut Undone) -> Result<(), Error> {
        let (mut stage, _lock) = self.new_stage()?;
        let folder = stage.folder().to_owned();
        let reversed = self.journals().stage_reversal(numbers, &mut stage).map_err(Error::from);
        let adopted = reversed.and_then(|kept| {
            undone.kept = kept;
            // This only brings back what the user had, so no rule holds it.
            let review = Review::new(stage, &|_| None)?;
            let mut selection = review.everything();
            for change in
                review.changes(&selection).iter().filter(|change| review.is_blocked(change))
            {
                selection.remove(change);
                undone.kept.push(change.path.clone());
            }
            let options =
                Options { sync: Some(SyncPart { run, is_reversal: true }), ..Options::default() };
            let progress = |done, all| self.notify(Notice::Progress(done, all));
            Ok(self.journals().adopt(review, &selection, options, &progress)?)
        });

        // A decision that is half done needs its stage to be recovered.
        if !self.journals().is_interrupted() {
            remove_locked(&folder)?;
        }
        let adoption = adopted?;
        undone.kept.extend(adoption.conflicts.into_iter().map(|(path, _)| path));
        undone.left = adoption.left;
        Ok(())
    }

    /// Stages again what the journal `reversal` has taken out of the live files.
    fn put_back_reversed(
        &self,
        reversal: u64,
        stage: &mut Stage,
        undone: &mut Undone,
    ) -> Result<(), Error> {
        let (mut work, _lock) = self.new_stage()?;
        let folder = work.folder().to_owned();
        self.journals().stage_reversal(&[reversal], &mut work)?;

        let other = work.name();
        let review = Review::new(work, &|_| None)?;
        undone.changes = review.changes(&review.everything()).len();
        let is_moved = undone.changes == 0 || review.move_into(stage)?;
        if is_moved {
            return remove_locked(&folder);
        }
        // The stage has newer changes to the same paths, and neither may be lost.
        undone.stage = other;
        Ok(())
    }

    fn new_stage(&self) -> Result<(Stage, Lock), Error> {
        self.lock_stage(&Stage::name_for_run())
    }
}
