//! Gets the command started, falling back where the kernel refuses an overlay.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use hardpan_floor::{Hookup, Memory, Plan, Store};
use hardpan_stage::{Stage, StagingMethod, Start, needs_copy};
use hardpan_view::{Access, View};
use serde_json::Value;

use super::attendant::Attendant;
use super::logins::changed_settings;
use super::plan::{self, Layers};
use super::stand_ins::StandIns;
use super::stores::{STAGE_IN_MEMORY, Stores};
use super::{Destination, Job, Report, Streams, if_made, path_of, without_namespaces};
use crate::{End, Error, ErrorKind, Floor, Workspace, Written};

pub(crate) struct Finished {
    pub(crate) report: Report,
    pub(crate) memory: Memory,
    /// The folder that took its staged writes.
    pub(crate) store: Option<OwnedFd>,
    /// Its private home, unless the envelope put something else there.
    pub(crate) home: Option<OwnedFd>,
}

/// What earlier attempts have taught.
struct Choices {
    way: StagingMethod,
    may_keep_caches: bool,
    refused_caches: Vec<PathBuf>,
}

/// One try at starting a job's command.
struct Attempt<'a> {
    workspace: &'a Workspace,
    job: &'a Job<'a>,
    view: Cow<'a, View>,
    way: StagingMethod,
    plan: Plan,
    /// The stage's folder, unless the writes go to memory.
    on_disk: Option<PathBuf>,
    /// Without namespaces, the folder that holds its home.
    private: Option<PathBuf>,
}

pub(super) fn until_started(
    workspace: &Workspace,
    job: &Job,
    stores: &mut Stores,
) -> Result<Finished, Error> {
    without_namespaces::check(workspace, job.envelope, job.view)?;
    let needs_copy =
        || !stores.can_hold_overlay() || job.view.paths_with(&Access::Stage).any(needs_copy);
    let way = match (job.envelope.floor, job.run.way) {
        (Floor::Landlock, Some(StagingMethod::Overlay)) => {
            return Err(Error::refused(
                "`--floor landlock` cannot mount an overlay",
                "leave `--staging` out",
            ));
        }
        (Floor::Landlock, _) => StagingMethod::Copy,
        (_, way) => way.unwrap_or_else(|| {
            if needs_copy() { StagingMethod::Copy } else { StagingMethod::Overlay }
        }),
    };
    let mut choices =
        Choices { way, may_keep_caches: !job.is_composed, refused_caches: Vec::new() };
    let network = job.envelope.network();
    loop {
        let attendant = Attendant::new(workspace, job, &network)?;
        let attempt = Attempt::new(workspace, job, (stores, &attendant), &choices)?;
        let (path, error) = match attempt.run(stores, attendant)? {
            Ok(finished) => return Ok(finished),
            Err(hardpan_floor::Error::Execute { errno }) => {
                return Err(not_started(workspace, &attempt.view, &attempt.plan.command[0], errno));
            }
            Err(error @ hardpan_floor::Error::Overlay { node, .. }) => {
                (&attempt.plan.view[node].path, error)
            }
            Err(error) => return Err(error.into()),
        };
        match attempt.view.places[path].access {
            Access::Stage if job.run.way.is_none() => choices.way = StagingMethod::Copy,
            Access::Stage => return Err(error.into()),
            _ if stores.keeps_caches() => choices.may_keep_caches = false,
            _ => choices.refused_caches.push(path.clone()),
        }
    }
}

impl<'a> Attempt<'a> {
    fn new(
        workspace: &'a Workspace,
        job: &'a Job,
        (stores, attendant): (&mut Stores, &Attendant),
        choices: &Choices,
    ) -> Result<Self, Error> {
        let (Job { run, envelope, .. }, host, way) = (*job, &workspace.host, choices.way);
        let shell = || vec![host.variable("SHELL").unwrap_or(OsStr::new("/bin/sh")).to_owned()];
        let mut plan = Plan {
            command: if run.command.is_empty() { shell() } else { run.command.clone() },
            environment: job.view.environment.clone().into_iter().collect(),
            folder: run
                .folder
                .as_ref()
                .map_or_else(|| host.folder.clone(), |folder| host.resolve(folder)),
            view: Vec::new(),
            timeout: envelope.restrictions.time.as_ref().map(|(time, _)| *time),
            network: attendant.network(),
            limits: attendant.warden.for_floor(),
            observes: run.explains,
            has_namespaces: envelope.floor == Floor::Namespaces,
        };
        envelope.grants.profiles.iter().for_each(|profile| profile.adjust(&mut plan.command));
        let (mut view, stage) = (Cow::Borrowed(job.view), stores.for_stage(way)?);
        let on_disk = if let Store::Disk(folder) = &stage { Some(folder.clone()) } else { None };
        let private = (!plan.has_namespaces).then(|| stores.throwaway()).transpose()?;
        if let Some((folder, private)) = on_disk.as_ref().zip(private.as_ref()) {
            let copy = Stage::copy_of(folder, workspace.path());
            let prepared = StandIns { workspace, view: &view, copy, private }
                .prepare(&mut plan, if job.is_composed { usize::MAX } else { 1 });
            prepared.map_err(|error| {
                Error::refused(
                    format!("cannot make the run's home: {error}"),
                    "check the state folder",
                )
            })?;
        } else {
            if way == StagingMethod::Copy {
                view.to_mut().pin_folders_in(&Access::Stage);
            }
            let caches = stores.for_caches(&view, choices.may_keep_caches)?;
            plan.view = plan::nodes(
                &view,
                &Layers {
                    way,
                    stage,
                    caches,
                    refused_caches: &choices.refused_caches,
                    home: &host.home,
                },
            );
        }
        Ok(Self { workspace, job, view, way, plan, on_disk, private })
    }

    /// The inner error is the floor's, and then the command has not started.
    fn run(
        &self,
        stores: &mut Stores,
        mut attendant: Attendant,
    ) -> Result<Result<Finished, hardpan_floor::Error>, Error> {
        let (Self { workspace, job, view, .. }, is_on_disk) = (self, self.on_disk.is_some());
        let is_read_later = job.run.destination != Destination::Dropped { census: false };
        let start = || {
            Start::now(&workspace.project, view.paths_with(&Access::Stage), self.way)
                .under(job.envelope.named.as_deref())
        };
        let mut start = (is_on_disk || is_read_later).then(start);
        let is_kept = !matches!(job.run.destination, Destination::Dropped { .. });
        if is_kept {
            start = start.map(|start| start.with_rules(workspace.rules_at_start(job.envelope)));
        }
        let more_rules = || match is_kept {
            true => workspace.rules_at_end(job.envelope, view),
            false => Value::Null,
        };
        if let Some((stage, start)) = stores.stage().filter(|_| is_on_disk).zip(start.as_mut()) {
            stage.begin(start, &covered(view))?;
        }
        attendant.warden.watch_folders(stores.folders())?;
        let switches = Vec::from_iter(job.switches.iter().map(AsFd::as_fd));
        let streams = match &job.run.streams {
            Streams::Inherited => hardpan_floor::Streams::Inherited,
            Streams::Captured(most) => hardpan_floor::Streams::Captured(*most),
            Streams::Given(given) => {
                hardpan_floor::Streams::Given(given.each_ref().map(AsFd::as_fd))
            }
        };
        let mut outcome = hardpan_floor::run(
            &self.plan,
            Hookup { streams, switches: &switches, locks: &stores.locks() },
            &mut attendant,
        );
        // Neither a store nor a cgroup is free until pid 1 is gone.
        if stores.uses_disk() || self.plan.limits.cgroup.is_some() {
            outcome.iter_mut().for_each(|outcome| outcome.teardown.wait());
        }
        let (contacts, names, warden) =
            attendant.finish(outcome.as_ref().is_ok_and(|outcome| outcome.end == End::Halted));
        let stage = stores.stage().filter(|_| is_on_disk);
        let outcome = match outcome {
            Ok(outcome) => outcome,
            Err(error) => {
                stage
                    .zip(start)
                    .map(|(stage, start)| stage.end(&start, &more_rules))
                    .transpose()?;
                return Ok(Err(error));
            }
        };
        let in_memory = match is_read_later {
            true => if_made(outcome.memory.store(STAGE_IN_MEMORY), "the run's stage")
                .map_err(Error::after_the_command)?,
            false => None,
        };
        let census = match (start.filter(|_| is_read_later), stage, &in_memory) {
            (Some(start), Some(stage), _) => {
                let settings =
                    changed_settings(view, &outcome.memory, |notice| workspace.notify(notice));
                take_in(stage, &start, &settings, &more_rules)
            }
            (Some(start), None, Some(store)) => start
                .census(&path_of(store), workspace.project.clone())
                .map(|census| (census, false))
                .map_err(Error::from),
            _ => Ok(Default::default()),
        };
        let (census, has_changed) = census.map_err(|error| match &job.run.destination {
            Destination::Stage(name) => error.with_work_in(name).after_the_command(),
            Destination::Adopted => error.with_work_in(job.name).after_the_command(),
            Destination::Dropped { .. } => error.after_the_command(),
        })?;
        let hints = job
            .run
            .explains
            .then(|| workspace.explain(&outcome.tried, (job.envelope, view), &names));
        let (report, memory) = Report::new(outcome, job, self.way, self.workspace.json());
        let report = Report {
            census,
            has_changed,
            contacts,
            hints: hints.unwrap_or_default(),
            limits: warden.limits,
            ..report
        };
        let open = |folder: &Path| File::open(folder).map(OwnedFd::from).ok();
        let home = match &self.private {
            Some(private) => open(&private.join("home")),
            None => memory.private_folder(workspace.home()).ok(),
        };
        Ok(Ok(Finished {
            report,
            memory,
            store: self.on_disk.as_deref().map_or(in_memory, open),
            home,
        }))
    }
}

/// Takes a run's writes into its stage, with the agent's `settings`. Returns its census, and whether the stage changed.
fn take_in(
    stage: &mut Stage,
    start: &Start,
    settings: &[(PathBuf, Vec<u8>)],
    more_rules: &dyn Fn() -> Value,
) -> Result<(Vec<Written>, bool), Error> {
    let (mut census, has_changed) = stage.end(start, more_rules)?;
    if !settings.is_empty() {
        census.extend(stage.take_in(start, settings, more_rules)?);
    }
    Ok((census, has_changed || !settings.is_empty()))
}

/// The places that show something other than what lies under them.
fn covered(view: &View) -> Vec<&Path> {
    let covering = view
        .places
        .iter()
        .filter(|(_, place)| !matches!(place.access, Access::Frozen | Access::Pinned));
    covering.map(|(path, _)| path.as_path()).collect()
}

fn not_started(workspace: &Workspace, view: &View, program: &OsString, errno: i32) -> Error {
    let (error, name) = (io::Error::from_raw_os_error(errno), program.display());
    if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) {
        let hint = "check that it is an executable file for this machine, and not hidden";
        return Error::new(
            ErrorKind::NotExecutable,
            format!("cannot execute {name}: {error}"),
            hint,
        );
    }
    let hint = match workspace.host.find_program(program) {
        None if name.to_string().contains(' ') => "give the arguments as separate words, or use `sh -c`".to_owned(),
        None if name.to_string().contains('/') => "check its path".to_owned(),
        None => "check its name, and that its folder is on PATH".to_owned(),
        Some(found) if view.place_of(&found).1.access.shows_host() => {
            "its interpreter is not in the run's view, or the stage has deleted it; `--read` adds a folder".to_owned()
        }
        Some(found) => format!("the run cannot see it; add `--read {}`", found.parent().unwrap_or(&found).display()),
    };
    Error::new(ErrorKind::NotFound, format!("cannot find {name}"), hint)
}
