//! Ending a run that is going. This is the client's side, and `control` has the run's.

use std::path::PathBuf;

use hardpan_floor::End;
use rustix::process::{Signal, kill_process};

use super::control::messages::{Purpose, Request, StopAnswer};
use crate::error::Error;
use crate::json::Converter;
use crate::workspace::Workspace;

/// A run that has been stopped. It serialises as `hardpan stop --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Stopped {
    /// Its stage, which is free now.
    pub stage: String,
    /// The number of its first receipt.
    pub receipt: u64,
    /// How it ended: [`End::Stopped`], unless something else ended it first.
    pub end: End,
    /// How many changes wait in its stage.
    pub changes: usize,
    /// How many it has adopted, if it was synced.
    pub adopted: usize,
    /// The permission sources that changed under a `write` grant, each with why it matters.
    pub detected: Vec<(PathBuf, String)>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Ends the run that has `stage`. Its processes get SIGTERM, and a second later SIGKILL.
    ///
    /// This returns once the run's writes are in the stage, and the stage is free. If no run has the
    /// stage, or that run ends before it has heard the request, the error's kind is
    /// [`NoRun`](crate::ErrorKind::NoRun).
    pub fn stop(&self, stage: &str) -> Result<Stopped, Error> {
        let reached = self.connect(stage, Purpose::Other)?.ok_or_else(|| self.no_run(stage))?;
        reached.ask(&Request::Stop, None)?;
        if let Some(process) = reached.suspended_process() {
            // This fails if the process has been killed meanwhile, which the answer shows.
            let _ = kill_process(process, Signal::CONT);
        }

        let answer = reached.answer::<StopAnswer>()?.ok_or_else(|| self.no_run(stage))?;
        let detected = answer.detected.into_iter().map(|(path, reason)| (path.into(), reason));
        Ok(Stopped {
            stage: stage.to_owned(),
            receipt: answer.receipt,
            end: answer.end,
            changes: answer.changes,
            adopted: answer.adopted,
            detected: detected.collect(),
            json: self.json(),
        })
    }
}
