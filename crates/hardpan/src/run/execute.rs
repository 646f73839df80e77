//! Running a job on the floor, and trying another way where the kernel refuses an overlay.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hardpan_envelope::{Floor, Network};
use hardpan_floor::{End, Handles, Sandbox, SandboxOutcome};
use hardpan_host::WrittenFolders;
use hardpan_stage::{StagingMethod, needs_copy};
use hardpan_view::Access;
use rustix::fs::{Mode, OFlags};

use super::control;
use super::descriptors::if_made;
use super::flow::FlowService;
use super::job::{Executed, Finished, First, Job, LockedStage};
use super::monitor::{Observed, RunMonitor};
use super::not_started::not_started;
use super::plan::{self, Choices, Plan};
use super::report::Report;
use super::stores::Stores;
use super::writes::{Staged, Writes};
use crate::broker::server::Broker;
use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

/// A shorter command cannot have written much, so it does not pay for a display of progress.
pub(super) const SHORT_COMMAND: Duration = Duration::from_millis(100);

/// How one try at a job went, if hardpan itself met no error.
enum Attempt {
    /// The command ran.
    Ran(Box<Finished>),
    /// The kernel would not mount an overlay at this path, so the command has not started.
    OverlayRefused(PathBuf, hardpan_floor::Error),
}

/// An error of the floor's, and whether the command had started by then.
enum FloorFailure {
    BeforeTheCommand(hardpan_floor::Error),
    AfterTheCommand(hardpan_floor::Error),
}

impl Workspace {
    /// Runs the job's command, and lets `inspect` see what it left before any of that is dropped.
    pub(crate) fn execute<T>(
        &self,
        job: &Job,
        stage: Option<LockedStage>,
        inspect: impl FnOnce(Finished) -> Result<T, Error>,
    ) -> Executed<T> {
        let mut stores = Stores::new(self, job.name, stage);
        let result = self.attempt_until_started(job, &mut stores).and_then(inspect);
        let stage = stores.close();
        Executed { result, stage }
    }

    /// Only the kernel knows whether it will mount an overlay, so each refusal leads to another try
    /// that asks for less.
    fn attempt_until_started(&self, job: &Job, stores: &mut Stores) -> Result<Finished, Error> {
        if job.envelope.floor == Floor::Landlock {
            plan::refuse_unenforceable(self, job.envelope, job.view)?;
        }
        self.mark_written_folders(job)?;
        stores.choose_disk_if_needed(job);
        let network = job.envelope.network();
        let mut choices = Choices {
            method: first_method(job, stores)?,
            may_keep_caches: !job.is_made_by_hardpan,
            read_only_caches: Vec::new(),
        };
        loop {
            let (path, error) = match self.attempt(job, &network, stores, &choices)? {
                Attempt::Ran(finished) => return Ok(*finished),
                Attempt::OverlayRefused(path, error) => (path, error),
            };
            // Only stages and caches are overlays.
            let is_stage = job.view.places[&path].access == Access::Stage;
            if is_stage && job.run.way.is_some() {
                return Err(error.into());
            } else if is_stage {
                choices.method = StagingMethod::Copy;
            } else if stores.keeps_caches() {
                choices.may_keep_caches = false;
            } else {
                choices.read_only_caches.push(path);
            }
        }
    }

    /// Marks the folders in which the job's writes could become live, so that no later run follows a
    /// reference out of one. A git checkout is treated so already.
    fn mark_written_folders(&self, job: &Job) -> Result<(), Error> {
        let staged =
            job.view.paths_with(&Access::Stage).filter(|_| job.run.destination.keeps_writes());
        let written = WrittenFolders::of(&self.host);
        for path in staged.chain(job.view.paths_with(&Access::Write)) {
            let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(path);
            if !folder.join(".git").exists() {
                written.add(folder).map_err(|error| {
                    let message =
                        format!("cannot note that a run writes to {}: {error}", folder.display());
                    Error::refused(message, "check that hardpan's state folder, usually ~/.local/state/hardpan, is writable and has room")
                })?;
            }
        }
        Ok(())
    }

    /// One try: plan the sandbox, run the command in it, and take in what that wrote.
    fn attempt(
        &self,
        job: &Job,
        network: &Network,
        stores: &mut Stores,
        choices: &Choices,
    ) -> Result<Attempt, Error> {
        let mut monitor = RunMonitor::new(self, job, network)?;
        let plan = Plan::new(self, job, network, &monitor.limits, stores, choices)?;
        let mut writes = begin_writes(self, job, &plan, stores)?;
        monitor.limits.watch_folders(stores.folders())?;

        if job.run.destination.keeps_writes()
            && !job.is_made_by_hardpan
            && let Some(folder) = &plan.stage_on_disk
        {
            monitor.tightener.store_rules_in(folder.clone());
        }

        let start = writes.start.clone();
        let mut flow = FlowService::new(self, job, &plan, &start, stores.stage().as_deref());
        let began = Instant::now();
        let outcome = run_sandbox(self, job, &plan, stores, &mut monitor, &mut flow);
        // The terminal is free again. `run_with` says when the rest of the work is done.
        if began.elapsed() > SHORT_COMMAND && !job.is_made_by_hardpan {
            self.notify(Notice::Progress(0, 1));
        }
        flow.end();
        let is_halted = outcome.as_ref().is_ok_and(|outcome| outcome.end == End::Halted);
        let mut observed = monitor.finish(is_halted);
        // A decision may have kept the running stage from storing them.
        for rules in observed.added_rules.drain(..) {
            writes.start = writes.start.with_rules(rules);
        }

        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(FloorFailure::BeforeTheCommand(error)) => {
                writes.end_without_census(stores)?;
                return self.explain_refusal(&plan, error);
            }
            Err(FloorFailure::AfterTheCommand(error)) => {
                writes.end_without_census(stores).map_err(Error::after_the_command)?;
                return Err(Error::from(error).after_the_command());
            }
        };

        let staged = writes.take_in(stores, &outcome.tmpfs)?;
        let mut finished =
            self.finish(job, &plan, outcome, observed, staged).map_err(Error::after_the_command)?;
        finished.report.synced = flow.take_synced();
        Ok(Attempt::Ran(Box::new(finished)))
    }

    /// Sorts the errors that keep a command from starting. Only a refused overlay is worth another try.
    fn explain_refusal(&self, plan: &Plan, error: hardpan_floor::Error) -> Result<Attempt, Error> {
        match error {
            hardpan_floor::Error::Overlay { node, .. } => {
                Ok(Attempt::OverlayRefused(plan.path_of_node(node).to_owned(), error))
            }
            hardpan_floor::Error::Execute { errno } => {
                Err(not_started(&self.host, &plan.view.places, &plan.command.argv[0], errno))
            }
            error => Err(error.into()),
        }
    }

    /// Puts together what the floor, the monitor and the stage have to say of a job that ran.
    fn finish(
        &self,
        job: &Job,
        plan: &Plan,
        outcome: SandboxOutcome,
        observed: Observed,
        staged: Staged,
    ) -> Result<Finished, Error> {
        let mut hints = Vec::new();
        if job.run.explains {
            hints = self.explain(&outcome.accesses, job, &plan.view, &observed.names);
        }

        let home = match &plan.home_on_disk {
            Some(home) => open_folder(home),
            None => outcome.tmpfs.private_folder(self.home()),
        };
        let home = if_made(home, "the run's home")?;
        let store = match &plan.stage_on_disk {
            Some(folder) => if_made(open_folder(folder), "the run's stage")?,
            None => staged.store_in_memory,
        };

        let written_live = job.view.paths_with(&Access::Write);
        let written_live = written_live.chain(job.view.paths_with(&Access::History));
        let report = Report {
            end: outcome.end,
            receipt: job.receipt,
            stdout: outcome.stdout,
            stderr: outcome.stderr,
            time_limit: observed.time_limit,
            background: outcome.background,
            landlock_abi: outcome.landlock_abi,
            floor: job.envelope.floor,
            limits: observed.limits,
            hints,
            way: plan.method,
            census: staged.census,
            contacts: observed.contacts,
            write_grants: written_live.map(Path::to_owned).chain(staged.new_history).collect(),
            has_changed: staged.has_changed,
            json: self.json(),
            teardown: outcome.teardown,
            // The rest is filled in by a run's later steps, which a call or a leg does not take.
            likely_cause: None,
            detected: Vec::new(),
            stage: None,
            staged: Vec::new(),
            adoption: None,
            synced: None,
            home_files: Vec::new(),
            kept_home: None,
        };
        let SandboxOutcome { tmpfs, accesses, terminated, .. } = outcome;
        Ok(Finished { report, tmpfs, store, home, accesses, terminated })
    }
}

/// Makes the stage ready, and reports that as progress if it means copying the workspace.
fn begin_writes<'a>(
    workspace: &'a Workspace,
    job: &'a Job,
    plan: &'a Plan,
    stores: &mut Stores,
) -> Result<Writes<'a>, Error> {
    if plan.method != StagingMethod::Copy || job.is_made_by_hardpan {
        return Writes::begin(workspace, job, plan, stores);
    }
    workspace.notify(Notice::Progress(0, 1));
    let writes = Writes::begin(workspace, job, plan, stores);
    workspace.notify(Notice::Progress(1, 1));
    writes
}

/// The floor's part: start the sandbox, start the command in it, and wait for the end.
fn run_sandbox(
    workspace: &Workspace,
    job: &Job,
    plan: &Plan,
    stores: &Stores,
    monitor: &mut RunMonitor,
    flow: &mut FlowService,
) -> Result<SandboxOutcome, FloorFailure> {
    let streams = job.run.streams.for_floor();
    let switches: Vec<_> = job.switches.iter().map(AsFd::as_fd).collect();
    let locks = stores.locks();
    let handles = Handles {
        streams,
        switches: &switches,
        locks: &locks,
        life_mark: job.leg.and_then(|leg| leg.life_mark),
        is_joinable: job.control.is_some(),
        has_secrets: job.interception.is_some(),
    };

    let mut sandbox =
        Sandbox::start(&plan.sandbox, handles).map_err(FloorFailure::BeforeTheCommand)?;
    let spawned = match job.first {
        First::Command => sandbox.spawn(&plan.command),
        First::Nothing(_) => sandbox.spawn_nothing(),
    };
    spawned.map_err(|error| match error {
        // Nobody knows whether the command started, so the caller must not take it for refused.
        hardpan_floor::Error::Lost { .. } => FloorFailure::AfterTheCommand(error),
        error => FloorFailure::BeforeTheCommand(error),
    })?;
    stores.release_work_folders();
    flow.warn_of_gap();
    let signal = flow.signal();
    let wait = || match job.control {
        Some(socket) => {
            control::server::serve(workspace, job, plan, socket, sandbox, monitor, flow)
        }
        None => sandbox.wait(&mut flow.beside(monitor)),
    };
    let waited = match job.broker {
        Some(socket) => {
            let guard = workspace.guard_for_run(&job.run.flags, job.receipt);
            let show = move |replaced| signal.bring_in(replaced);
            Broker::new(socket, guard, &show).serve_during(wait)
        }
        None => wait(),
    };
    let mut outcome = waited.map_err(FloorFailure::AfterTheCommand)?;

    // The overlays stay mounted, and the cgroup in use, until the init process has exited. No process is
    // left to write through them, so only what is about to be removed has to wait for that.
    if stores.has_throwaway() || plan.sandbox.cgroup.is_some() || job.is_made_by_hardpan {
        outcome.teardown.wait();
    } else if stores.has_stage() {
        outcome.teardown.begin();
    }
    Ok(outcome)
}

/// How to stage the job's writes at the first try.
fn first_method(job: &Job, stores: &Stores) -> Result<StagingMethod, Error> {
    if job.envelope.floor == Floor::Landlock {
        if job.run.way == Some(StagingMethod::Overlay) {
            let message = "`--floor landlock` cannot mount an overlay";
            return Err(Error::refused(message, "leave `--staging` out"));
        }
        return Ok(StagingMethod::Copy);
    }
    if job.run.is_frozen {
        if job.run.way == Some(StagingMethod::Overlay) {
            let message = "`--frozen` cannot use an overlay, which shows live files";
            return Err(Error::refused(message, "leave `--staging` out"));
        }
        return Ok(StagingMethod::Copy);
    }
    if let Some(method) = job.run.way {
        return Ok(method);
    }
    // In these two cases the mount would succeed, and a write fail later.
    if !stores.can_hold_overlay() || job.view.paths_with(&Access::Stage).any(needs_copy) {
        return Ok(StagingMethod::Copy);
    }
    Ok(StagingMethod::Overlay)
}

/// Opens with `O_PATH`, which works whatever mode the run has given the folder.
fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?)
}
