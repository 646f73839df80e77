//! Running a command: envelope, plan, floor, stage.

mod attempt;
mod attendant;
mod cgroup;
mod disk_usage;
mod explain;
mod limits;
mod logins;
mod plan;
mod process_usage;
mod report;
mod request;
mod staging;
mod stand_ins;
mod stores;
mod without_namespaces;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, profile_for};
use hardpan_stage::{Stage, keep_home_files};
use hardpan_state::{Armed, Lock};
use hardpan_view::View;
use serde_json::json;

pub(crate) use self::attempt::Finished;
pub(crate) use self::cgroup::Cgroup;
pub use hardpan_egress::{Contact, Direction};
pub use hardpan_floor::{Captured, End, Resource, Standby};
pub use hardpan_stage::{StagingMethod, Written};

pub use self::explain::Hint;
pub use self::limits::{KeptBy, RunLimit};
pub use self::report::Report;
pub use self::request::{Destination, Run, Streams};
use self::stores::Stores;
use crate::receipts::{self, Urgency, list, merged, text};
use crate::{Error, Flags, Floor, Notice, Workspace};

/// A run that has been allowed.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) run: &'a Run,
    pub(crate) name: &'a str,
    pub(crate) envelope: &'a Envelope,
    pub(crate) view: &'a View,
    pub(crate) switches: &'a [Armed],
    /// The number of its first receipt.
    pub(crate) receipt: u64,
    /// Whether hardpan made the command, for a call or a leg. The paths in it are then known to be paths,
    /// and it gets no cache layer that other runs have written to.
    pub(crate) is_composed: bool,
}

/// A stage, and its lock.
type LockedStage = Option<(Stage, Lock)>;

/// Has the namespaces made while the view is worked out.
pub(crate) fn standby_for(flags: &Flags) -> Option<Standby> {
    (flags.floor != Some(Floor::Landlock)).then(Standby::start)
}

/// A name by which this process can reach an open folder.
pub(crate) fn path_of(folder: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", folder.as_raw_fd()).into()
}

/// A folder in a run's memory, or `None` if the run has no such folder.
pub(crate) fn if_made(opened: io::Result<OwnedFd>, what: &str) -> Result<Option<OwnedFd>, Error> {
    match opened {
        Ok(folder) => Ok(Some(folder)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::refused(
            format!("cannot open {what}: {error}"),
            "remove the cause and try again",
        )),
    }
}

impl Workspace {
    /// Runs a command on the floor, and waits until all of its processes are gone. After an error the
    /// command has not started, unless its kind is [`AfterTheCommand`](crate::ErrorKind::AfterTheCommand).
    pub fn run(&self, run: &Run) -> Result<Report, Error> {
        let (_standby, name) = (standby_for(&run.flags), Stage::name_for_run());
        let destination = match &run.destination {
            Destination::Stage(name) => json!({ "stage": text(name) }),
            Destination::Adopted => json!({ "stage": name, "adopt": true }),
            Destination::Dropped { .. } => json!({ "stage": null }),
        };
        let folder = run.folder.as_deref().unwrap_or(self.folder());
        let asked = json!({
            "command": list(&run.command, text),
            "folder": text(folder),
            "flags": receipts::flags(&run.flags),
        });
        let mut fields = json!({ "asked": merged(asked, destination) });
        let mut prepare = || {
            let switches = self.arm()?;
            self.recover()?;
            let envelope = self.trusted_envelope(&run.flags)?;
            fields["envelope"] = receipts::hash_of(&envelope).into();
            let suggested = run
                .command
                .first()
                .and_then(|program| profile_for(program))
                .filter(|_| envelope.grants.profiles.is_empty());
            suggested.into_iter().for_each(|name| self.notify(Notice::HasProfile(name)));
            hardpan_view::make_agent_state(&envelope)?;
            let view = View::resolve(&envelope, &self.host, &self.found)?;
            self.announce_closed_folders(&view);
            let stage = match &run.destination {
                Destination::Stage(name) => Some(self.stage_to_run_on(name, &run.flags)?),
                Destination::Adopted => Some(self.lock_stage(&name)?),
                Destination::Dropped { .. } => None,
            };
            Ok((switches, envelope, view, stage))
        };
        let (switches, envelope, view, stage) = match prepare() {
            Ok(prepared) => prepared,
            Err(error) => return Err(self.refuse("run", fields, error)),
        };
        let intent = self.intend("run", fields, Urgency::Cached)?;
        let job = Job {
            run,
            name: &name,
            envelope: &envelope,
            view: &view,
            switches: &switches,
            receipt: intent.number,
            is_composed: false,
        };
        let report = self.carry_out(&job, stage);
        self.conclude(&intent, report.as_ref().map(Report::receipt_fields));
        report
    }

    fn announce_closed_folders(&self, view: &View) {
        for closed in &view.closed {
            // A later rule may have covered it too.
            if view.places.get(&closed.path).is_some_and(|place| place.origin == closed.origin) {
                self.notify(Notice::Unsearched {
                    folder: closed.path.clone(),
                    is_hidden: closed.is_hidden,
                    origin: closed.origin.clone(),
                });
            }
        }
    }

    /// Runs the job's command, and lets `inspect` see what it left before any of that is dropped. Also
    /// returns its stage, with the writes taken in.
    pub(crate) fn execute<T>(
        &self,
        job: &Job,
        stage: LockedStage,
        inspect: impl FnOnce(Finished) -> Result<T, Error>,
    ) -> (Result<T, Error>, Result<LockedStage, Error>) {
        let mut stores = Stores::new(self, job.name, stage);
        (attempt::until_started(self, job, &mut stores).and_then(inspect), stores.close())
    }

    fn carry_out(&self, job: &Job, stage: LockedStage) -> Result<Report, Error> {
        let Job { run, name, view, .. } = *job;
        let (mut report, stage) = self.execute(job, stage, |finished| {
            self.report(run, name, view, finished).map_err(Error::after_the_command)
        });
        let settled = stage.and_then(|stage| {
            stage.map_or(Ok(()), |(stage, _lock)| self.settle(job, stage, report.as_mut().ok()))
        });
        report.and_then(|report| settled.map(|()| report).map_err(Error::after_the_command))
    }

    fn report(
        &self,
        run: &Run,
        name: &str,
        view: &View,
        finished: Finished,
    ) -> Result<Report, Error> {
        let mut report = Report { detected: view.detect(), ..finished.report };
        if !matches!(run.destination, Destination::Dropped { .. })
            && let Some(home) = finished.home
        {
            let kept = self.kept.homes().join(name);
            let placed = |path: &Path| view.places.contains_key(&self.host.home.join(path));
            report.home_files = keep_home_files(&path_of(&home), &kept, &placed)?;
            if !report.home_files.is_empty() {
                report.kept_home = Some(kept);
                self.bound_leftovers()?;
            }
        }
        Ok(report)
    }
}
