//! Taking checkpoints: those that the user asks for, and those that hardpan takes by itself.

use std::ffi::OsString;
use std::path::Path;

use hardpan_stage::{Cause, LeftOut, Record, Request, RunningStage, Stage, Taken};

use crate::error::Error;
use crate::json::Converter;
use crate::notice::Notice;
use crate::workspace::Workspace;

const LONGEST_LABEL: usize = 100;

/// A checkpoint that has just been taken. It serialises as `hardpan checkpoint --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Checkpointed {
    /// Its entry in the log.
    pub record: Record,
    /// The staged paths that it lacks: ignored trees, and what a run would not stop writing.
    pub left_out: Vec<LeftOut>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Records a stage as it is now, whether or not a run has it. A checkpoint with a `label` is kept
    /// until [`Self::clean`] is asked to free everything. If several have one label, it names the newest.
    pub fn checkpoint(&self, stage: &str, label: Option<&str>) -> Result<Checkpointed, Error> {
        if let Some(label) = label {
            check_label(label)?;
        }
        let folder = self.existing_stage(stage)?;
        let request = Request { label, ..Request::new(Cause::Asked) };
        let turn = self.wait_for_turn(stage)?;
        let Taken { record, left_out } = self.reach_stage(
            stage,
            |_lock| Ok(self.timeline().take_at_rest(&folder, request)?),
            || self.try_running_checkpoint(&folder, request),
        )?;
        drop(turn);

        self.thin_history();
        let record = record.expect("a checkpoint that was asked for always gets a line");
        Ok(Checkpointed { record, left_out, json: self.json() })
    }

    /// Takes a checkpoint of the stage in `folder`, which a run has. Returns `None` if that is busy.
    pub(crate) fn try_running_checkpoint(
        &self,
        folder: &Path,
        request: Request,
    ) -> Result<Option<Taken>, Error> {
        let running = RunningStage::try_open_for_checkpoint(folder, self.project.clone())?;
        let Some(running) = running else { return Ok(None) };
        Ok(Some(self.timeline().take_running(&running, request)?))
    }

    /// Takes a checkpoint that nobody has asked for. If that fails, the user is told, and the work goes on.
    pub(crate) fn checkpoint_unasked(&self, stage: &Stage, cause: Cause, command: &[OsString]) {
        let taken = self.timeline().take(stage, Request { command, ..Request::new(cause) });
        if let Err(error) = taken {
            self.notify(Notice::NoCheckpoint(cause, error.into()));
        }
    }

    /// Frees old checkpoints, if that is due. The caller holds no lock that a run needs.
    pub(crate) fn thin_history(&self) {
        if let Err(error) = self.timeline().thin_if_due() {
            self.notify(Notice::NotThinned(error.into()));
        }
    }
}

fn check_label(label: &str) -> Result<(), Error> {
    let problem = if label.trim().is_empty() {
        "a label cannot be empty".to_owned()
    } else if label.chars().count() > LONGEST_LABEL {
        format!("a label can have at most {LONGEST_LABEL} characters")
    } else if label.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("the label `{label}` would be taken for a checkpoint's number")
    } else if label.chars().any(char::is_control) {
        "a label cannot have a control character".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::refused(problem, "use a few words, such as `before-refactor`"))
}
