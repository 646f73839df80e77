//! Starts the flow's threads once a run has lasted a moment, and ends them with it.

use std::io;
use std::os::fd::OwnedFd;
use std::panic::resume_unwind;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hardpan_floor::{Monitor, NetworkSockets, Resource, SandboxState, StagedMounts};
use hardpan_host::path_of;
use hardpan_stage::{RunningStage, Secrets, Stage, StagingMethod, Start};

use super::inflow::Inflow;
use super::recorder::Recorder;
use super::signal::FlowSignal;
use super::sync::{Synced, Syncer};
use super::view::{FlowView, masked_in_stage, rule_with_gap};
use crate::error::Error;
use crate::notice::Notice;
use crate::run::job::{First, Job};
use crate::run::plan::Plan;
use crate::run::request::Destination;
use crate::run::stores::STAGE_IN_MEMORY;
use crate::workspace::Workspace;

/// A run that is over sooner than this starts no thread and makes no watch. The flow then begins with a
/// scan, so nothing that happened meanwhile is missed.
const DELAY: Duration = Duration::from_millis(80);

/// The flow recurses into folders, as deep as a stage's limit on nesting. This is what a main thread has.
const STACK_SIZE: usize = 8 << 20;

/// The flow of one try at a job.
pub(crate) struct FlowService<'a> {
    workspace: &'a Workspace,
    job: &'a Job<'a>,
    plan: &'a Plan<'a>,
    start: &'a Start,
    /// When to begin. It is `None` once that has been done, and for a job that has no flow.
    begins_at: Option<Instant>,
    signal: Arc<FlowSignal>,
    /// The hidden files of the start, until the flow takes them.
    secrets: Secrets,
    /// The folder that takes the writes, if that is in the run's memory.
    store: Option<OwnedFd>,
    inflow: Option<JoinHandle<Option<OwnedFd>>>,
    syncer: Option<JoinHandle<Synced>>,
    recorder: Option<JoinHandle<()>>,
    /// The thread that closes the inotify instance, while the run's writes are taken in.
    closer: Option<JoinHandle<()>>,
    synced: Option<Synced>,
}

/// Adds the flow to what a run's monitor does.
pub(crate) struct WithFlow<'m, 'a> {
    flow: &'m mut FlowService<'a>,
    monitor: &'m mut dyn Monitor,
}

impl<'a> FlowService<'a> {
    /// Starts nothing yet. `stage` is the one that keeps the job's writes.
    pub(crate) fn new(
        workspace: &'a Workspace,
        job: &'a Job,
        plan: &'a Plan,
        start: &'a Start,
        stage: Option<&Stage>,
    ) -> Self {
        let mut synced = None;
        if let (Destination::Synced(_), Some(stage)) = (&job.run.destination, stage) {
            synced = Some(Synced::new(start.number(), stage.changed_paths()));
        }

        // A call or a leg is judged against the files as they were when it began.
        let has_broker = job.broker.is_some();
        let has_work = !job.run.is_frozen || job.control.is_some() || has_broker;
        let has_flow = has_work && !job.is_made_by_hardpan;
        let is_long = synced.is_some() || has_broker || matches!(job.first, First::Nothing(_));
        let delay = if is_long { Duration::ZERO } else { DELAY };
        Self {
            workspace,
            job,
            plan,
            start,
            begins_at: has_flow.then(|| Instant::now() + delay),
            signal: Arc::new(FlowSignal::new(job.run.command.clone())),
            secrets: if has_flow {
                Secrets::at(masked_in_stage(&plan.view))
            } else {
                Secrets::default()
            },
            store: None,
            inflow: None,
            syncer: None,
            recorder: None,
            closer: None,
            synced,
        }
    }

    pub(crate) fn signal(&self) -> Arc<FlowSignal> {
        self.signal.clone()
    }

    /// Returns a monitor that does what `monitor` does, and begins and ends the flow.
    pub(crate) fn beside<'m>(&'m mut self, monitor: &'m mut dyn Monitor) -> WithFlow<'m, 'a> {
        WithFlow { flow: self, monitor }
    }

    /// Says so if a file that is made during the run could show although it is to be hidden.
    pub(crate) fn warn_of_gap(&self) {
        if self.plan.method == StagingMethod::Overlay
            && !self.job.is_made_by_hardpan
            && let Some(origin) = rule_with_gap(&self.plan.view)
        {
            self.workspace.notify(Notice::HideHasGap(origin.clone()));
        }
    }

    /// Begins the flow if its time has come, or ends it with the sandbox.
    fn check(&mut self, state: &SandboxState) {
        if state.has_ended {
            self.end();
        } else if self.begins_at.is_some_and(|time| time <= Instant::now()) {
            self.begin(state);
        }
    }

    /// Begins the flow now, unless that has been done.
    fn begin(&mut self, state: &SandboxState) {
        if self.begins_at.take().is_some()
            && let Err(error) = self.start_threads(state)
        {
            self.signal.end();
            self.workspace.notify(Notice::FlowEnded(error));
        }
    }

    fn start_threads(&mut self, state: &SandboxState) -> Result<(), Error> {
        let folder = self.stage_folder(state).map_err(not_started)?;
        let serve = || RunningStage::serve(&folder, self.workspace.project.clone(), self.start);
        let mounts = state.mounts.map(StagedMounts::try_clone).transpose().map_err(not_started)?;
        let view = FlowView::new(&self.plan.view, mounts, self.signal.clone());
        let mut inflow = Inflow {
            workspace: self.workspace.clone(),
            running: serve()?,
            start: self.start.clone(),
            view,
            secrets: std::mem::take(&mut self.secrets),
            is_frozen: self.job.run.is_frozen,
            writes: None,
            writers: None,
        };
        self.signal.open().map_err(not_started)?;

        if let Some(synced) = &self.synced {
            let (sender, writes) = mpsc::channel();
            inflow.writes = Some(sender);
            let syncer = Syncer {
                // Nobody waits for work in the background.
                workspace: self
                    .workspace
                    .without_notices(|notice| matches!(notice, Notice::Progress(..))),
                running: serve()?,
                flags: self.job.run.flags.clone(),
                envelope: self.job.envelope.clone(),
                signal: self.signal.clone(),
                writes,
                synced: Synced::new(synced.part.run, synced.earlier.clone()),
            };
            self.syncer = Some(spawn("hardpan-sync", || syncer.serve()).map_err(not_started)?);
        }
        if matches!(self.job.run.destination, Destination::Stage(_) | Destination::Synced(_)) {
            let (sender, writes) = mpsc::channel();
            inflow.writers = Some(sender);
            let recorder = Recorder {
                workspace: self.workspace.clone(),
                folder: folder.clone(),
                writes,
                command: self.job.run.command.clone(),
                is_frozen: self.job.run.is_frozen,
            };
            self.recorder =
                Some(spawn("hardpan-record", || recorder.serve()).map_err(not_started)?);
        }
        self.inflow = Some(spawn("hardpan-flow", || inflow.serve()).map_err(not_started)?);
        Ok(())
    }

    fn stage_folder(&mut self, state: &SandboxState) -> io::Result<PathBuf> {
        match &self.plan.stage_on_disk {
            Some(folder) => Ok(folder.clone()),
            None => Ok(path_of(self.store.insert(state.tmpfs.store(STAGE_IN_MEMORY)?))),
        }
    }

    /// Ends the threads. They hold the run's mounts, and write to its stage.
    pub(crate) fn end(&mut self) {
        self.begins_at = None;
        self.signal.end();
        if let Some(instance) = self.inflow.take().and_then(join) {
            // Without a thread, the closure is dropped here, and the instance with it.
            self.closer = spawn("hardpan-close", || drop(instance)).ok();
        }
        if let Some(syncer) = self.syncer.take() {
            self.synced = Some(join(syncer));
        }
        if let Some(recorder) = self.recorder.take() {
            join(recorder);
        }
    }

    /// Returns what the run has adopted as it went, if it was asked to.
    pub(crate) fn take_synced(&mut self) -> Option<Synced> {
        self.synced.take()
    }
}

impl Monitor for WithFlow<'_, '_> {
    fn serve_network(&mut self, sockets: NetworkSockets) -> io::Result<()> {
        self.monitor.serve_network(sockets)
    }

    fn wants_network(&self) -> bool {
        self.monitor.wants_network()
    }

    fn take_alert(&mut self) -> Option<String> {
        self.monitor.take_alert()
    }

    fn begin(&mut self, state: &SandboxState) {
        self.flow.check(state);
        self.monitor.begin(state);
    }

    fn check_limits(&mut self, state: &SandboxState) -> Option<Resource> {
        self.flow.check(state);
        self.monitor.check_limits(state)
    }

    /// A client may be about to ask for the flow.
    fn accept(&mut self, state: &SandboxState) {
        self.flow.begin(state);
        self.monitor.accept(state);
    }

    fn is_quiet(&self) -> bool {
        self.flow.begins_at.is_none() && self.monitor.is_quiet()
    }
}

impl Drop for FlowService<'_> {
    fn drop(&mut self) {
        self.end();
        // A thread that outlived the run would keep its caller from forking the next.
        if let Some(closer) = self.closer.take() {
            join(closer);
        }
    }
}

fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    thread::Builder::new().name(name.to_owned()).stack_size(STACK_SIZE).spawn(work)
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn not_started(error: io::Error) -> Error {
    Error::refused(error.to_string(), "remove the cause, and start the run again")
}
