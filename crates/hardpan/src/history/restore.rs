//! Takes a stage back to a checkpoint, and takes that back again.

use std::path::{Path, PathBuf};

use hardpan_envelope::Flags;
use hardpan_protocol::receipts::decision::{self as receipt, RestoreAsked, UndoAsked, Undoable};
use hardpan_stage::{
    Cause, Event, LeftOut, Listing, Record, Request, Restore, RestoreScope, RunLimits, Stage,
    Summary,
};

use super::log::Log;
use super::past::{Named, Reading};
use crate::decide::StageAccess;
use crate::error::{Error, ErrorKind};
use crate::json::Converter;
use crate::receipts::convert::{at_checkpoint, texts};
use crate::temporary::Temporary;
use crate::text::{name_flag, normalized};
use crate::workspace::Workspace;

/// What a restore did. It serialises as `hardpan restore --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Restored {
    /// The name of the stage.
    pub stage: String,
    /// The number of the checkpoint that it went back to.
    pub checkpoint: u64,
    /// The restore's own number, unless it had nothing to change.
    pub number: Option<u64>,
    /// The paths that it changed. A git directory stands for all of git's own files in it.
    pub changed: Vec<PathBuf>,
    /// The paths that it could not change.
    pub skipped: Vec<LeftOut>,
    /// The later adoptions that it could not take back in the stage, since their journals have been freed.
    pub still_adopted: Vec<u64>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Makes a stage what it was at a checkpoint, which is named by its number or its label. With `paths`,
    /// only what is at or in those goes back. A run that has the stage goes on, and sees the result.
    ///
    /// No live file changes. The user's edits since the checkpoint stay, and what has been adopted from
    /// the stage since is taken back by a staged change. Ignored trees stay as they are.
    pub fn restore(
        &self,
        stage: &str,
        checkpoint: &str,
        paths: &[PathBuf],
    ) -> Result<Restored, Error> {
        // A name that is wrong must not make a stage of that name.
        self.find_checkpoint(stage, checkpoint)?;
        let turn = self.wait_for_turn(stage)?;
        let journals_lock = self.lock_journals()?;
        let named = self.find_checkpoint(stage, checkpoint)?;
        let (opened, mut access) = self.access_stage(stage, Listing::All)?;
        let mut current = opened.into_writable()?;

        let temporary = self.temporary()?;
        let absolute: Vec<PathBuf> = paths.iter().map(|path| self.path_in_stage(path)).collect();
        let scope = RestoreScope::Within(&absolute);
        let plan = self.plan_restore(&current, &access, &named, scope, &temporary)?;
        let mut restored = Restored {
            stage: stage.to_owned(),
            checkpoint: named.number,
            number: None,
            changed: plan.changed.clone(),
            skipped: plan.skipped.clone(),
            still_adopted: named.lost_adoptions(),
            json: self.json(),
        };
        if restored.changed.is_empty() {
            return Ok(restored);
        }

        let asked = RestoreAsked {
            stage: stage.to_owned(),
            checkpoint: at_checkpoint(named.number, &named.checkpoint),
            paths: texts(paths),
        };
        let restore = || {
            let before = self.checkpoint_before_rewrite(&current)?;
            let event = Event::Restore { checkpoint: named.number, before: before.number };
            self.carry_out_restore(plan, &mut current, &mut access, event)
        };
        let describe = |_: &u64| receipt::Restored { changed: texts(&restored.changed) };
        restored.number = Some(self.with_decision_receipts(asked, restore, describe)?);
        drop((access, journals_lock, turn));
        self.thin_history();
        Ok(restored)
    }

    /// Takes back the restore that has this `record` in `log`, and returns how many paths that changes.
    /// The caller has the stage's turn, and the journals' lock.
    pub(crate) fn undo_restore(
        &self,
        log: &Log,
        record: &Record,
        before: u64,
    ) -> Result<usize, Error> {
        let stage = &record.stage;
        let named = self.find_checkpoint(stage, &before.to_string())?;
        let (opened, mut access) = self.access_stage(stage, Listing::All)?;
        let mut current = opened.into_writable()?;
        let now = self.checkpoint_before_rewrite(&current)?;

        // A restore that was killed has no checkpoint after it, and the next one has to do.
        let later = log.entries.iter().rev().map(|entry| &entry.record).chain([&now]);
        let mut later = later.filter(|later| later.number > record.number && later.stage == *stage);
        let after = later.find_map(Record::checkpoint).expect("one has just been taken");
        let timeline = self.timeline();
        let restored = timeline.changes_between(&named.checkpoint, after)?;
        let since = timeline.changes_between(after, now.checkpoint().expect("it is one"))?;
        if let Some(path) = since.iter().find(|path| restored.contains(path)) {
            let message = format!("{} has changed since it was restored", path.display());
            let hint = format!(
                "undo would overwrite that; `hardpan restore{} {before}` goes back all the same",
                name_flag(stage)
            );
            return Err(Error::new(ErrorKind::Conflict, message, hint));
        }

        let temporary = self.temporary()?;
        let plan = self.plan_restore(
            &current,
            &access,
            &named,
            RestoreScope::Exactly(&restored),
            &temporary,
        )?;
        if let Some((path, _)) = plan.skipped.first() {
            let message = format!("the run cannot be given {} just now", path.display());
            return Err(Error::new(
                ErrorKind::Conflict,
                message,
                "try again, or stop the run first",
            ));
        }
        let changes = plan.changed.len();
        let asked = UndoAsked { stage: stage.clone(), undone: Undoable::Restore };
        let event = Event::Undo { of: vec![record.number] };
        let undo = || self.carry_out_restore(plan, &mut current, &mut access, event);
        self.with_decision_receipts(asked, undo, |_| receipt::Undone { changes })?;
        Ok(changes)
    }

    fn plan_restore(
        &self,
        current: &Stage,
        access: &StageAccess,
        named: &Named,
        scope: RestoreScope,
        temporary: &Temporary,
    ) -> Result<Restore, Error> {
        let folder = temporary.for_stage(&current.name());
        let written = self.write_out(named, Reading::AsSeen, &folder, temporary)?;
        let mut limits = None;
        if let StageAccess::Running(mid_run) = access {
            let review = self.judge(written.stage.clone(), &Flags::default())?;
            limits = Some(RunLimits {
                roots: mid_run.stage.roots(),
                set_aside: review.paths_to_set_aside(),
            });
        }
        Ok(current.plan_restore(written, scope, limits.as_ref())?)
    }

    /// Nothing else keeps what a restore drops, so without this checkpoint there is none.
    fn checkpoint_before_rewrite(&self, stage: &Stage) -> Result<Record, Error> {
        let taken = self.timeline().take(stage, Request::new(Cause::BeforeRewrite))?;
        Ok(taken.record.expect("such a checkpoint always gets a line"))
    }

    /// Returns the number of the `event`.
    fn carry_out_restore(
        &self,
        plan: Restore,
        stage: &mut Stage,
        access: &mut StageAccess,
        event: Event,
    ) -> Result<u64, Error> {
        // What was held when it was written must be held in the run that gets it.
        if let StageAccess::Running(mid_run) = access {
            for rules in plan.rules() {
                mid_run.stage.add_rules(rules.clone())?;
            }
        }
        let summary = Summary::of(plan.changed.iter().map(PathBuf::as_path));
        let prepared = plan.prepare(stage)?;
        // The line comes just before the commit point. With none, `undo` would take back an older decision.
        let record = self.timeline().add(&stage.name(), event, summary)?;
        prepared.commit(stage)?;
        self.checkpoint_unasked(stage, Cause::AfterRestore, &[]);
        Ok(record.number)
    }

    /// Turns a path as the user typed it into the absolute one that a stage has. Its last name may be a
    /// symlink that is itself the change.
    fn path_in_stage(&self, typed: &Path) -> PathBuf {
        let written = normalized(&self.host.folder.join(typed));
        match (written.parent(), written.file_name()) {
            (Some(parent), Some(name)) if !written.starts_with(self.path()) => {
                self.host.resolve(parent).join(name)
            }
            _ => written,
        }
    }
}
