//! The thread that takes a checkpoint whenever a long run has stopped writing for a moment.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use hardpan_stage::{Cause, Request};

use crate::notice::Notice;
use crate::workspace::Workspace;

/// A checkpoint is taken once the run has written nothing for this long.
const PAUSE: Duration = Duration::from_secs(1);
/// A run that never pauses, as one with a busy log does not, gets one this often all the same.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// Live edits wait while a checkpoint is taken, so that takes at most one part in this many of the time.
const SHARE: u32 = 10;
/// Nothing tells of a frozen run's writes, so its stage is looked at this often, or for this share of the time.
const FROZEN_INTERVAL: Duration = Duration::from_secs(2);
const FROZEN_SHARE: u32 = 100;

/// All that the thread needs.
pub(super) struct Recorder {
    pub(super) workspace: Workspace,
    /// The folder of the run's stage.
    pub(super) folder: PathBuf,
    /// Tells of each write, with the command that has most likely made it.
    pub(super) writes: Receiver<Vec<OsString>>,
    /// The command that has made the latest writes.
    pub(super) command: Vec<OsString>,
    pub(super) is_frozen: bool,
}

impl Recorder {
    /// Takes checkpoints until the run ends.
    pub(super) fn serve(mut self) {
        let mut took = Duration::ZERO;
        let mut is_due = false;
        let mut last_error = String::new();
        while self.wait(is_due, took).is_some() {
            let began = Instant::now();
            let request = Request { command: &self.command, ..Request::new(Cause::Pause) };
            let taken = self.workspace.try_running_checkpoint(&self.folder, request);
            took = began.elapsed();
            // Another command had the stage.
            is_due = matches!(taken, Ok(None));
            match taken {
                Ok(_) => self.workspace.thin_history(),
                // The same cause would otherwise be reported at every pause.
                Err(error) if error.hint() == last_error => {}
                Err(error) => {
                    last_error = error.hint().to_owned();
                    self.workspace.notify(Notice::NoCheckpoint(Cause::Pause, error));
                }
            }
        }
    }

    /// Waits until it is time for the next checkpoint, after one that `took` this long. Returns `None` once
    /// the run has ended.
    fn wait(&mut self, is_due: bool, took: Duration) -> Option<()> {
        let earliest = Instant::now() + took * SHARE;
        if self.is_frozen {
            return self.hear_write(FROZEN_INTERVAL.max(took * FROZEN_SHARE)).map(drop);
        }
        if !is_due {
            self.hear_write(Duration::MAX)?;
        }
        let latest = earliest.max(Instant::now() + LONGEST_WAIT);
        while self.hear_write(PAUSE.max(earliest.saturating_duration_since(Instant::now())))? {
            if Instant::now() > latest {
                break;
            }
        }
        Some(())
    }

    /// Returns whether the run writes within this time, or `None` if it ends.
    fn hear_write(&mut self, time: Duration) -> Option<bool> {
        match self.writes.recv_timeout(time) {
            Ok(command) => self.command = command,
            Err(RecvTimeoutError::Timeout) => return Some(false),
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        Some(true)
    }
}
