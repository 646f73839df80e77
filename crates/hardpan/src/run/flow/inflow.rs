//! The thread that brings live edits, and what decisions leave, into a run.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::mpsc::Sender;

use hardpan_floor::StagedMounts;
use hardpan_host::path_of;
use hardpan_stage::{Flow, RunningStage, Secrets, Start};

use super::view::FlowView;
use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

/// All that the thread needs.
pub(super) struct Inflow {
    pub(super) workspace: Workspace,
    pub(super) running: RunningStage,
    pub(super) start: Start,
    pub(super) view: FlowView,
    pub(super) secrets: Secrets,
    /// Whether live edits stay out.
    pub(super) is_frozen: bool,
    /// Where to tell of the run's writes, if they are adopted as it goes.
    pub(super) writes: Option<Sender<Vec<PathBuf>>>,
    /// Where to tell of them with their command, if the run's stage gets checkpoints.
    pub(super) writers: Option<Sender<Vec<OsString>>>,
}

impl Inflow {
    /// Serves the run until it ends. Returns the inotify instance, which is slow to close.
    pub(super) fn serve(self) -> Option<OwnedFd> {
        let workspace = self.workspace.clone();
        let signal = self.view.signal.clone();
        let result = self.serve_until_error();
        signal.end();
        result.unwrap_or_else(|error| {
            workspace.notify(Notice::FlowEnded(error));
            None
        })
    }

    fn serve_until_error(self) -> Result<Option<OwnedFd>, Error> {
        let Self { workspace, running, start, view, secrets, is_frozen, writes, writers } = self;
        // Root would otherwise bring in the files that the run, which has no capability, cannot read.
        hardpan_floor::drop_thread_capabilities().map_err(|error| {
            Error::refused(format!("cannot give up capabilities: {error}"), "start the run again")
        })?;

        let root = view.mounts.as_ref().map(StagedMounts::root).map(|root| path_of(&root));
        let mut flow =
            Flow::new(running, &workspace.project, &start, &view, secrets, root.as_deref())?;
        if !is_frozen {
            flow.follow_live_edits();
        }

        let journals = workspace.journals();
        let signal = &view.signal;
        loop {
            // In this order, an end that comes after the check still wakes the wait below.
            let asked = signal.begin_step();
            if signal.has_ended() {
                return Ok(flow.close());
            }
            let step = flow.step(&journals)?;
            // The next command to join waits for this step, and must not be taken for the writer.
            if let Some(writers) = writers.as_ref().filter(|_| !step.written.is_empty()) {
                // The receiver lasts for as long as this sender does.
                let _ = writers.send(signal.likely_writer());
            }
            signal.end_step(asked, !step.is_blocked);

            for note in step.notes {
                workspace.notify(Notice::Flow(note));
            }
            if let Some(writes) = writes.as_ref().filter(|_| !step.written.is_empty()) {
                // The receiver is gone once an undo has put an end to the syncing.
                let _ = writes.send(step.written);
            }
            if step.needs_recovery {
                workspace.recover_for_flow();
            }
            flow.wait(signal.waker())?;
        }
    }
}

impl Workspace {
    /// Has a decision recovered whose command was killed.
    fn recover_for_flow(&self) {
        // As root, that needs the capabilities which this thread has given up. The next command to come
        // recovers it in any case, and reports any error.
        if !rustix::process::geteuid().is_root() {
            let _ = self.recover();
        }
    }
}
