//! Turning a job's view into what the floor is asked to build. Each floor has its own module.

mod commands;
mod landlock;
mod landlock_folders;
mod namespaces;
mod unenforceable;

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Floor, Network};
use hardpan_floor::{Command, FloorPlan, NamespacesPlan, SandboxPlan, Store, Traces};
use hardpan_host::Host;
use hardpan_stage::{Stage, StagingMethod};
use hardpan_view::{Access, Reach, View};

pub(super) use self::commands::JoinedCommands;
use self::commands::command_of;
pub(crate) use self::landlock_folders::is_copy_of_system_settings;
use self::landlock_folders::{OwnFolders, PathArguments};
use self::namespaces::Layers;
pub(super) use self::namespaces::draft_nodes;
pub(super) use self::unenforceable::refuse_unenforceable;
use super::job::Job;
use super::limits::LimitMonitor;
use super::network::plan_network;
use super::stores::Stores;
use crate::broker::socket::BrokerSocket;
use crate::error::Error;
use crate::workspace::Workspace;

/// What to ask of the kernel. Each overlay that it refuses makes these more modest.
pub(super) struct Choices {
    pub(super) method: StagingMethod,
    /// Whether the workspace's cache layer may be used, and not a throwaway one.
    pub(super) may_keep_caches: bool,
    /// The caches that the kernel would put no overlay on.
    pub(super) read_only_caches: Vec<PathBuf>,
}

/// Everything that is decided about one try at a job.
pub(super) struct Plan<'a> {
    pub(super) sandbox: SandboxPlan,
    pub(super) command: Command,
    /// The job's view, with the further places that staging by copy needs.
    pub(super) view: Cow<'a, View>,
    pub(super) method: StagingMethod,
    /// The stage's folder, unless the writes go to memory.
    pub(super) stage_on_disk: Option<PathBuf>,
    /// The job's home, unless that is in memory.
    pub(super) home_on_disk: Option<PathBuf>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        workspace: &Workspace,
        job: &Job<'a>,
        network: &Network,
        limits: &LimitMonitor,
        stores: &mut Stores,
        choices: &Choices,
    ) -> Result<Self, Error> {
        if job.envelope.floor == Floor::Landlock {
            return Self::with_landlock(workspace, job, limits, stores);
        }
        Self::with_namespaces(workspace, job, network, limits, stores, choices)
    }

    /// Each place of the view becomes a mount, at the path that it has on the host.
    fn with_namespaces(
        workspace: &Workspace,
        job: &Job<'a>,
        network: &Network,
        limits: &LimitMonitor,
        stores: &mut Stores,
        choices: &Choices,
    ) -> Result<Self, Error> {
        let mut view = Cow::Borrowed(job.view);
        if choices.method == StagingMethod::Copy {
            // An overlay refuses to rename a lower folder, but in a copy a mount would move with it.
            view.to_mut().pin_folders_in(&Access::Stage);
        }

        let stage = stores.for_stage(choices.method)?;
        let stage_on_disk = match &stage {
            Store::Disk(folder) => Some(folder.clone()),
            Store::Memory(_) => None,
        };
        let state_paths = job.envelope.grants.state_paths.iter().filter(|_| job.broker.is_some());
        let layers = Layers {
            method: choices.method,
            stage,
            caches: stores.for_caches(&view, choices.may_keep_caches)?,
            read_only_caches: &choices.read_only_caches,
            home: workspace.home(),
            broker: job.broker.map(BrokerSocket::path),
            state_paths: state_paths.map(|entry| workspace.host.resolve(&entry.path)).collect(),
        };
        let floor = FloorPlan::Namespaces(NamespacesPlan {
            view: namespaces::nodes(&view, &layers),
            network: plan_network(network, job.run.ask.is_some()),
            most_processes: limits.process_rlimit(),
            tmpfs_size: limits.tmpfs_size(),
        });

        Ok(Self {
            sandbox: sandbox_plan(
                floor,
                first_folder(job, &workspace.host),
                job,
                limits,
                &workspace.host,
            ),
            command: command_of(job, &workspace.host),
            view,
            method: choices.method,
            stage_on_disk,
            home_on_disk: None,
        })
    }

    /// With no mounts, the command is pointed at folders of its own, and Landlock allows the rest.
    fn with_landlock(
        workspace: &Workspace,
        job: &Job<'a>,
        limits: &LimitMonitor,
        stores: &mut Stores,
    ) -> Result<Self, Error> {
        let stage = stores.stage_folder()?;
        let copy = Stage::copy_of(&stage, workspace.path());
        let folders = OwnFolders::new(workspace, job.view, copy, &stores.throwaway()?);

        let mut command = command_of(job, &workspace.host);
        let paths =
            if job.is_made_by_hardpan { PathArguments::All } else { PathArguments::ProgramOnly };
        folders.prepare(&mut command, paths).map_err(|error| {
            let message = format!("cannot make the run's home: {error}");
            Error::refused(message, "check that hardpan's state folder, usually ~/.local/state/hardpan, is writable and has room")
        })?;

        let floor = FloorPlan::Landlock(landlock::rules(job.view, &folders.writable()));
        let folder = folders.first_folder(&first_folder(job, &workspace.host));
        let mut sandbox = sandbox_plan(floor, folder, job, limits, &workspace.host);
        // The command can open both a live file and its copy.
        let watched = &mut sandbox.traces.opens_of;
        let copy = watched.first().and_then(|live| folders.moved(Path::new(live)));
        watched.extend(copy.map(OsString::from));
        Ok(Self {
            sandbox,
            command,
            view: Cow::Borrowed(job.view),
            method: StagingMethod::Copy,
            stage_on_disk: Some(stage),
            home_on_disk: Some(folders.home),
        })
    }

    /// What the commands that join the job are made from.
    pub(super) fn joined_commands<'b>(
        &'b self,
        workspace: &'b Workspace,
        job: &Job<'b>,
    ) -> JoinedCommands<'b> {
        let copy = match (&self.sandbox.floor, &self.stage_on_disk) {
            (FloorPlan::Landlock(_), Some(stage)) => Some(Stage::copy_of(stage, workspace.path())),
            _ => None,
        };
        JoinedCommands { workspace, envelope: job.envelope, first: &self.command, copy }
    }

    /// The path of the node that an error of the floor names by its index.
    pub(super) fn path_of_node(&self, index: usize) -> &Path {
        self.view.places.keys().nth(index).expect("the plan has one node for each place")
    }
}

fn sandbox_plan(
    floor: FloorPlan,
    folder: PathBuf,
    job: &Job,
    limits: &LimitMonitor,
    host: &Host,
) -> SandboxPlan {
    SandboxPlan {
        floor,
        folder,
        timeout: job.envelope.restrictions.time.as_ref().map(|(time, _origin)| *time),
        cgroup: limits.cgroup_path().map(Path::to_owned),
        traces: traces_for(job, host),
    }
}

fn traces_for(job: &Job, host: &Host) -> Traces {
    // Without namespaces, the init process can read what the command cannot.
    let is_shown =
        |path: &&Path| !matches!(job.view.verdict(host, path).reach, Reach::Absent | Reach::Hidden);
    let subject = job.leg.and_then(|leg| leg.subject).filter(is_shown);
    Traces {
        accesses: job.run.explains,
        backdating: job.leg.is_some(),
        opens_of: Vec::from_iter(subject.map(OsString::from)),
    }
}

/// The folder that the command starts in, as the host has it.
fn first_folder(job: &Job, host: &Host) -> PathBuf {
    match &job.run.folder {
        Some(folder) => host.resolve(folder),
        None => host.folder.clone(),
    }
}
