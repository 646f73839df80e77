//! Getting hold of a stage for a decision, whether or not a run has it.

use std::path::Path;
use std::time::{Duration, Instant};

use hardpan_stage::{RunningStage, Stage};
use hardpan_state::Lock;

use crate::error::{Error, ErrorKind};
use crate::locks::OpenedStage;
use crate::text::name_flag;
use crate::workspace::Workspace;

/// How long a decision waits for a run's flow to finish what it is bringing in.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long it waits for one that is suspended, and so may never finish.
const PATIENCE_IF_SUSPENDED: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// Keeps everything else from a stage, until it is dropped.
pub(super) enum StageAccess<'a> {
    Idle(#[expect(dead_code, reason = "it is only held")] Lock),
    /// A run has the stage, so the decision is made on a checkpoint.
    Running(MidRun<'a>),
}

/// A running stage whose flow is waiting. Dropping this lets the run see what was decided.
pub(super) struct MidRun<'a> {
    workspace: &'a Workspace,
    name: String,
    pub(super) stage: Box<RunningStage>,
}

impl Workspace {
    /// Locks and opens the stage `name`, or takes a checkpoint of it. The caller holds the journals' lock.
    pub(super) fn access_stage(&self, name: &str) -> Result<(OpenedStage, StageAccess<'_>), Error> {
        let folder = self.stage_folder(name)?;
        let began = Instant::now();
        loop {
            if let Some(lock) = self.try_stage_lock(&folder)? {
                return Ok((self.open_locked_stage(&folder)?, StageAccess::Idle(lock)));
            }
            // A call has no socket, and nor has a run that is just starting or ending.
            let Some(is_awake) = self.let_run_catch_up(name)? else {
                let lock = self.stage_lock(name)?;
                return Ok((self.open_locked_stage(&folder)?, StageAccess::Idle(lock)));
            };
            if let Some(opened) = self.try_checkpoint(name, &folder)? {
                return Ok(opened);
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

    fn try_checkpoint(
        &self,
        name: &str,
        folder: &Path,
    ) -> Result<Option<(OpenedStage, StageAccess<'_>)>, Error> {
        let Some(stage) = RunningStage::try_open(folder, self.project.clone())? else {
            return Ok(None);
        };
        let mut mid_run = MidRun { workspace: self, name: name.to_owned(), stage: Box::new(stage) };
        let checkpoint =
            mid_run.stage.checkpoint(None).map_err(|error| without_room(error.into(), name))?;
        Ok(Some((
            OpenedStage { stage: checkpoint, lack_of_space: None },
            StageAccess::Running(mid_run),
        )))
    }
}

impl MidRun<'_> {
    /// Gives a `checkpoint` the content of its ignored trees. See [`RunningStage::copy_ignored`].
    pub(super) fn copy_ignored(
        &mut self,
        checkpoint: &mut Stage,
        paths: &[std::path::PathBuf],
        needs_naming: bool,
    ) -> Result<bool, Error> {
        let copied = self.stage.copy_ignored(checkpoint, paths, needs_naming);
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

/// If there was no room for a checkpoint, says how to do without one.
fn without_room(error: Error, name: &str) -> Error {
    if !error.is_lack_of_space() {
        return error;
    }
    error.with_hint(format!(
        "deciding in mid-run takes room for a copy of the changes; free some, or first end the run with `hardpan stop{}`",
        name_flag(name)
    ))
}
