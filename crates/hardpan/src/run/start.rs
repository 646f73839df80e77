//! Beginning a run that has no command, and is there for commands to join.

use std::fmt;
use std::panic::resume_unwind;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use hardpan_floor::Starter;

use super::control::messages::{Purpose, Request};
use super::exec::refuse_if_suspended;
use super::job::First;
use super::report::{Report, Started};
use super::request::{Destination, Run, Streams};
use crate::error::{Error, ErrorKind};
use crate::workspace::Workspace;

/// Taking in a run's writes recurses into folders, as deep as a stage's limit on nesting. This is what a main
/// thread has.
const STACK_SIZE: usize = 8 << 20;

/// A run that a thread of this process serves. Dropping this leaves the run going, until it is
/// [stopped](Workspace::stop) or this process ends.
pub struct Running {
    workspace: Workspace,
    started: Started,
    thread: JoinHandle<Result<Report, Error>>,
}

impl fmt::Debug for Running {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Running").field("started", &self.started).finish_non_exhaustive()
    }
}

impl Running {
    /// The run's stage and receipt.
    pub fn started(&self) -> &Started {
        &self.started
    }

    /// Waits until something ends the run, and returns its report.
    pub fn wait(self) -> Result<Report, Error> {
        result_of(self.thread)
    }

    /// Ends the run unless it is over, and returns its report. A later run on its stage is left alone.
    pub fn stop(self) -> Result<Report, Error> {
        let stage = &self.started.stage;
        let stopped = self.workspace.find_run(stage).and_then(|found| {
            if found.receipt == self.started.receipt {
                self.workspace.stop(stage)?;
            }
            Ok(())
        });
        match stopped {
            Err(error) if error.kind() != ErrorKind::NoRun => Err(error),
            Ok(()) | Err(_) => self.wait(),
        }
    }
}

impl Workspace {
    /// Begins a run with no command, and returns once it is ready for [`Self::exec`].
    ///
    /// A new thread serves the run, so it does not outlive this process. For one that does, call
    /// [`Self::serve`] under [`detach`]. `run` is as for [`Self::serve`].
    pub fn start(&self, run: &Run) -> Result<Running, Error> {
        let workspace = self.clone();
        let run = run.clone();
        let (sender, receiver) = mpsc::channel();
        let serve = move || {
            workspace.serve(&run, |started| {
                // The receiver lives until it has had this.
                let _ = sender.send(started.clone());
            })
        };
        let thread =
            thread::Builder::new().stack_size(STACK_SIZE).spawn(serve).map_err(|error| {
                Error::refused(
                    format!("cannot start a thread: {error}"),
                    "end some processes, and try again",
                )
            })?;

        match receiver.recv() {
            Ok(started) => Ok(Running { workspace: self.clone(), started, thread }),
            Err(mpsc::RecvError) => {
                Err(result_of(thread).expect_err("a run with a report has been ready"))
            }
        }
    }

    /// Finds the run that has `stage`, whoever began it. If there is none, the error's kind is
    /// [`NoRun`](ErrorKind::NoRun).
    pub fn find_run(&self, stage: &str) -> Result<Started, Error> {
        let reached = self.connect(stage, Purpose::Other)?.ok_or_else(|| self.no_run(stage))?;
        refuse_if_suspended(&reached, stage)?;
        reached.ask(&Request::Identify, None)?;
        let (receipt, pid) = reached.answer()?.ok_or_else(|| self.no_run(stage))?;
        Ok(Started { stage: stage.to_owned(), receipt, pid })
    }

    /// Begins a run with no command, calls `on_ready` once commands can join it, and serves it on this
    /// thread. It ends at [`Self::stop`], a halt, a limit or its [idle timeout](Run::idle_timeout).
    ///
    /// `run` has to have an empty command, and a [stage](Destination::Stage) as its destination. Its
    /// streams are not used. No command can start before `on_ready` has returned.
    pub fn serve(&self, run: &Run, on_ready: impl Fn(&Started)) -> Result<Report, Error> {
        if !run.command.is_empty() {
            return Err(Error::refused(
                "a run that is started has no command",
                "give it to `exec` afterwards",
            ));
        }
        if !matches!(run.destination, Destination::Stage(_) | Destination::Synced(_)) {
            return Err(Error::refused(
                "a run that is started needs a stage",
                "name one as its destination",
            ));
        }
        // The sandbox must not hold the caller's streams, whose readers would wait for it.
        let run = Run { streams: Streams::Captured(0), ..run.clone() };
        self.run_with(&run, First::Nothing(&on_ready))
    }
}

/// Runs `work` in the background, in a fork of this process that has a session of its own.
///
/// The fork has this process's standard streams until `work` [releases](Starter::release) them, and
/// none of its other descriptors, so `work` must use no file that was opened before. This returns 0 at
/// that moment, or else the exit code that `work` returns. It fails in a process with several threads.
pub fn detach(work: impl FnOnce(&Starter) -> u8) -> Result<u8, Error> {
    Ok(hardpan_floor::detach(work)?)
}

fn result_of(thread: JoinHandle<Result<Report, Error>>) -> Result<Report, Error> {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}
