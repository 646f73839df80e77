//! Taking back an adoption, a discard or a restore, or all that a run has adopted as it went.

use std::path::PathBuf;

use hardpan_protocol::receipts::decision::{self as receipt, UndoAsked, Undoable};
use hardpan_stage::{
    Action as Decision, Decision as Stored, Error as StageError, Event, Listing, Options, Record,
    Review, Since, Stage, Summary, SyncPart,
};
use hardpan_state::Lock;

use super::access::StageAccess;
use crate::error::{Error, ErrorKind};
use crate::history::{Log, LogEntry};
use crate::json::Converter;
use crate::locks::Turn;
use crate::notice::Notice;
use crate::receipts::Receipt;
use crate::stages::remove_locked;
use crate::text::{decision_noun, name_flag};
use crate::workspace::Workspace;

/// What an undo took back. It serialises as `hardpan undo --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Undone {
    /// Whether it was an adoption or a discard. A restore counts as a discard here.
    pub action: Decision,
    /// Whether it was a restore.
    pub is_restore: bool,
    /// The decision's number in the log.
    pub number: u64,
    /// If it was an adoption to a new branch: that branch, which is gone again.
    pub branch: Option<String>,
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

impl Undone {
    /// The noun for what was taken back: `adoption`, `discard` or `restore`.
    pub fn noun(&self) -> &'static str {
        if self.is_restore { "restore" } else { decision_noun(self.action) }
    }
}

impl Workspace {
    /// Takes back the workspace's last adoption, discard or restore, and puts its changes back in their stage.
    ///
    /// All adoptions of a [synced](crate::run::Destination::Synced) run count as one. Edits that were made
    /// to its files meanwhile stay.
    pub fn undo(&self) -> Result<Undone, Error> {
        self.undo_where(&|log| {
            let last = log.entries.iter().find(|entry| entry.can_be_undone);
            let hint = "`undo` takes back an adoption, a discard or a restore. To drop what a run has staged, use `hardpan discard`";
            last.cloned().ok_or_else(|| Error::refused("there is nothing to undo", hint))
        })
    }

    /// Does what [`Self::undo`] does, for the decision that has this number in the [log](Self::log). It fails
    /// with [`ErrorKind::Conflict`] if that would overwrite later work.
    pub fn undo_decision(&self, number: u64) -> Result<Undone, Error> {
        self.undo_where(&|log| match log.entry(number) {
            Some(entry) if entry.can_be_undone => Ok(entry.clone()),
            entry => Err(cannot_be_undone(number, entry)),
        })
    }

    /// Takes back the decision that `pick` finds in the log.
    fn undo_where(&self, pick: &dyn Fn(&Log) -> Result<LogEntry, Error>) -> Result<Undone, Error> {
        // The log says which stage's turn to wait for, and can have changed by the end of that wait.
        let mut turn: Option<(String, Turn)> = None;
        loop {
            let journals_lock = self.lock_journals()?;
            let log = self.log_of_all()?;
            let record = pick(&log)?.record;
            if turn.as_ref().is_some_and(|(stage, _)| *stage == record.stage) {
                return self.undo_record(&log, &record);
            }
            drop(journals_lock);
            turn.take();
            turn = Some((record.stage.clone(), self.wait_for_turn(&record.stage)?));
        }
    }

    fn undo_record(&self, log: &Log, record: &Record) -> Result<Undone, Error> {
        let number = record.number;
        let nothing = self.nothing_undone(number, &record.stage);
        if let Event::Restore { before, .. } = record.event {
            let changes = self.undo_restore(log, record, before)?;
            return Ok(Undone { action: Decision::Discard, is_restore: true, changes, ..nothing });
        }
        let decision =
            self.journals().decision(number)?.ok_or_else(|| cannot_be_undone(number, None))?;
        if let Some(part) = decision.sync {
            return self.undo_synced_run(part.run, nothing);
        }
        let call = self.call_with_stage(&decision.stage)?.map(|(intent, _has_outcome)| intent);

        let (opened, _access) = self.access_stage(&decision.stage, Listing::All)?;
        let stage = opened.into_writable()?;
        let undone =
            if decision.action == Decision::Discard { Undoable::Discard } else { Undoable::Adopt };
        let asked = UndoAsked { stage: decision.stage.clone(), undone };
        let undo = || match (decision.at, &decision.branch) {
            (Some(_), None) => self.undo_at_checkpoint(number, &decision, stage),
            _ => self.undo_journal(number, &decision, stage),
        };
        let changes = decision.changes;
        let left = self.with_decision_receipts(asked, undo, |_| receipt::Undone { changes })?;
        Ok(Undone {
            action: decision.action,
            changes,
            left,
            call,
            branch: decision.branch,
            ..nothing
        })
    }

    fn undo_journal(
        &self,
        number: u64,
        decision: &Stored,
        stage: Stage,
    ) -> Result<Vec<PathBuf>, Error> {
        let progress = |done, all| self.notify(Notice::Progress(done, all));
        let undone = self.journals().undo_journal(number, decision, stage, &progress);
        if let Err(StageError::Edited(path)) = &undone
            && let Some(later) = self.journals().later_decision_on(path, number)?
        {
            let message = format!("decision {later} has changed {} since", path.display());
            let hint = format!("take that back first, with `hardpan undo {later}`");
            return Err(Error::new(ErrorKind::Conflict, message, hint));
        }
        Ok(undone?)
    }

    /// Takes back the adoption of a checkpoint. Its changes come back to a stage of their own, since `stage`
    /// may have moved on from them, and are then merged into that.
    fn undo_at_checkpoint(
        &self,
        number: u64,
        decision: &Stored,
        mut stage: Stage,
    ) -> Result<Vec<PathBuf>, Error> {
        let (returned, _lock) = self.new_stage()?;
        let folder = returned.folder().to_owned();
        let undone = self.undo_journal(number, decision, returned);
        if undone.is_ok() {
            let returned = self.open_stage(&folder, Listing::All)?;
            let since = Since { undone: Some(&returned), ..Since::default() };
            if let Err(error) = self.replay_changes(&mut stage, since) {
                return Err(error.with_hint(format!(
                    "the live files are as they were, and the changes wait in the stage `{}`",
                    returned.name()
                )));
            }
        }
        // A decision that is half done needs its stage to be recovered.
        if !self.journals().is_interrupted() {
            remove_locked(&folder)?;
        }
        undone
    }

    fn nothing_undone(&self, number: u64, stage: &str) -> Undone {
        Undone {
            action: Decision::Adopt,
            is_restore: false,
            number,
            branch: None,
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
    fn undo_synced_run(&self, run: u64, mut undone: Undone) -> Result<Undone, Error> {
        let journals = self.journals().of_synced_run(run)?;
        let adoptions = journals
            .iter()
            .filter(|(_, decision)| decision.sync.is_some_and(|part| !part.is_reversal));
        let numbers: Vec<u64> = adoptions.map(|(number, _)| *number).collect();
        let name = undone.stage.clone();
        let (opened, mut access) = self.access_stage(&name, Listing::All)?;
        let mut stage = opened.into_writable()?;

        // The run would otherwise adopt at once what is put back.
        if let StageAccess::Running(mid_run) = &mut access {
            undone.has_stopped_sync = mid_run.stage.stop_syncing(run)?;
        }

        let asked = UndoAsked { stage: name.clone(), undone: Undoable::Adopt };
        let undo = || {
            // An undo that was killed may have got this far.
            if self.reversal_of(run)?.is_none() {
                self.adopt_reversal(run, &numbers, &mut undone)?;
            }
            if let Some(reversal) = self.reversal_of(run)? {
                self.put_back_reversed(reversal, &mut stage, &mut undone)?;
            }
            let mut summary = Summary::default();
            summary.changes = undone.changes;
            self.timeline().add(&name, Event::Undo { of: numbers }, summary)?;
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
        let journals = self.journals().of_synced_run(run)?;
        let reversal = Some(SyncPart { run, is_reversal: true });
        Ok(journals
            .into_iter()
            .find(|(_, decision)| decision.sync == reversal)
            .map(|(number, _)| number))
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

/// Says why the `entry` that has this `number` is no decision to take back.
fn cannot_be_undone(number: u64, entry: Option<&LogEntry>) -> Error {
    let list = "`hardpan log --all` lists them";
    let Some(LogEntry { record, undone_by, .. }) = entry else {
        return Error::refused(
            format!("this workspace has no adoption, discard or restore with the number {number}"),
            list,
        );
    };
    let flag = name_flag(&record.stage);
    match (&record.event, undone_by) {
        (_, Some(undo)) => {
            Error::refused(format!("decision {number} has been undone already, by {undo}"), list)
        }
        (Event::Checkpoint(_), _) => Error::refused(
            format!("{number} is a checkpoint, which cannot be undone"),
            format!("`hardpan restore{flag} {number}` goes back to it"),
        ),
        (Event::Undo { .. }, _) => Error::refused(
            format!("{number} is an undo"),
            "to take it back, repeat the `hardpan adopt`, `discard` or `restore` that it undid",
        ),
        (Event::Fork { .. }, _) => Error::refused(
            format!("{number} is a fork"),
            format!("`hardpan discard{flag}` empties that stage"),
        ),
        _ => Error::refused(
            format!("what was kept to undo decision {number} has been freed"),
            format!(
                "`hardpan log{flag}` lists the checkpoints that the stage can still go back to"
            ),
        ),
    }
}
