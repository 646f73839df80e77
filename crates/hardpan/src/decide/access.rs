//! Getting hold of a stage for a decision, whether or not a run has it.

use std::path::Path;
use std::time::{Duration, Instant};

use hardpan_stage::{Listing, RunningStage, Stage};
use hardpan_state::Lock;

use crate::error::{Error, ErrorKind};
use crate::locks::OpenedStage;
use crate::notice::Notice;
use crate::text::name_flag;
use crate::workspace::Workspace;

/// How long a decision waits for a run's flow to finish what it is bringing in.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it waits for one that is suspended, and so may never finish.
const PATIENCE_IF_SUSPENDED: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// Keeps everything else from a stage, until it is dropped.
pub(crate) enum StageAccess<'a> {
    Idle(#[expect(dead_code, reason = "it is only held")] Lock),
    /// A run has the stage, so the decision is made on a private copy.
    Running(MidRun<'a>),
}

/// A running stage whose flow is waiting. Dropping this lets the run see what was decided.
pub(crate) struct MidRun<'a> {
    workspace: &'a Workspace,
    name: String,
    pub(crate) stage: Box<RunningStage>,
}

impl Workspace {
    /// Locks and opens the stage `name`, or makes a private copy of it. The caller holds the journals' lock.
    pub(crate) fn access_stage(
        &self,
        name: &str,
        listing: Listing,
    ) -> Result<(OpenedStage, StageAccess<'_>), Error> {
        let folder = self.stage_folder(name)?;
        self.reach_stage(
            name,
            |lock| Ok((self.open_locked_stage(&folder, listing)?, StageAccess::Idle(lock))),
            || self.try_private_copy(name, &folder, listing),
        )
    }

    /// Calls `when_idle` with the lock of the stage `name`. If a run has that, this lets the run catch up,
    /// and calls `try_running` until that has found the stage free.
    pub(crate) fn reach_stage<T>(
        &self,
        name: &str,
        when_idle: impl FnOnce(Lock) -> Result<T, Error>,
        mut try_running: impl FnMut() -> Result<Option<T>, Error>,
    ) -> Result<T, Error> {
        let folder = self.stage_folder(name)?;
        let began = Instant::now();
        let mut is_announced = false;
        loop {
            if let Some(lock) = self.try_stage_lock(&folder)? {
                return when_idle(lock);
            }
            // A call has no socket, and nor has a run that is just starting or ending.
            let Some(is_awake) = self.let_run_catch_up(name)? else {
                return when_idle(self.stage_lock(name)?);
            };
            if let Some(reached) = try_running()? {
                return Ok(reached);
            }

            if is_awake && !is_announced && began.elapsed() > PATIENCE_IF_SUSPENDED {
                let what = format!(
                    "the run that has the stage `{name}` to take in edits, or finish a checkpoint"
                );
                self.notify(Notice::Waiting(what));
                is_announced = true;
            }
            if began.elapsed() > if is_awake { PATIENCE } else { PATIENCE_IF_SUSPENDED } {
                let message = format!("the run that has the stage `{name}` does not let go of it");
                let hint = format!(
                    "resume it if it is suspended, or end it with `hardpan stop{}`",
                    name_flag(name)
                );
                return Err(Error::new(ErrorKind::Busy, message, hint));
            }
            std::thread::sleep(RETRY_INTERVAL);
        }
    }

    fn try_private_copy(
        &self,
        name: &str,
        folder: &Path,
        listing: Listing,
    ) -> Result<Option<(OpenedStage, StageAccess<'_>)>, Error> {
        let Some(stage) = RunningStage::try_open(folder, self.project.clone(), listing)? else {
            return Ok(None);
        };
        let mut mid_run = MidRun { workspace: self, name: name.to_owned(), stage: Box::new(stage) };
        let private_copy =
            mid_run.stage.private_copy(None).map_err(|error| without_room(error.into(), name))?;
        Ok(Some((
            OpenedStage { stage: private_copy, lack_of_space: None },
            StageAccess::Running(mid_run),
        )))
    }
}

impl MidRun<'_> {
    /// Gives a `private_copy` the content of its ignored trees. See [`RunningStage::copy_ignored`].
    pub(crate) fn copy_ignored(
        &mut self,
        private_copy: &mut Stage,
        paths: &[std::path::PathBuf],
        needs_naming: bool,
    ) -> Result<bool, Error> {
        let copied = self.stage.copy_ignored(private_copy, paths, needs_naming);
        copied.map_err(|error| without_room(error.into(), &self.name))
    }
}

impl Drop for MidRun<'_> {
    fn drop(&mut self) {
        // The run's flow does the same, once any decision that is half done has been recovered. So it
        // meets any error again, and reports it.
        if !self.workspace.journals().is_interrupted() {
            let _ = self.stage.finish_decision();
        }
        self.stage.unlock();
        // The decision has been made, whether or not the run can be reached.
        let _ = self.workspace.let_run_catch_up(&self.name);
    }
}

/// If there was no room for a private copy, says how to do without one.
fn without_room(error: Error, name: &str) -> Error {
    if !error.is_lack_of_space() {
        return error;
    }
    error.with_hint(format!(
        "while a run is going, this needs room for a copy of the changes; free some space, or first end the run with `hardpan stop{}`",
        name_flag(name)
    ))
}
