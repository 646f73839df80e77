//! Getting a stage ready for a job's writes, and taking them in afterwards.

use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use hardpan_floor::{Store, Tmpfs};
use hardpan_host::path_of;
use hardpan_stage::{RunWrites, Stage, Start, Written};
use hardpan_view::{Access, View};
use serde_json::Value;

use super::agent_files::WrittenSettings;
use super::descriptors::if_made;
use super::job::Job;
use super::plan::Plan;
use super::request::Destination;
use super::stores::{STAGE_IN_MEMORY, Stores, hidden_from_git};
use crate::error::Error;
use crate::workspace::Workspace;

/// The staged writes of a job that is about to start, or is running.
pub(super) struct Writes<'a> {
    workspace: &'a Workspace,
    job: &'a Job<'a>,
    plan: &'a Plan<'a>,
    /// What was live at the start.
    pub(super) start: Start,
}

/// What a job wrote in staged folders.
#[derive(Default)]
pub(super) struct Staged {
    pub(super) census: Vec<Written>,
    /// Whether its stage on disk is now different.
    pub(super) has_changed: bool,
    /// The folder that took the writes, if it is in the run's memory.
    pub(super) store_in_memory: Option<OwnedFd>,
    /// The folders of an agent's history that it made, and that are live now.
    pub(super) new_history: Vec<PathBuf>,
}

impl<'a> Writes<'a> {
    /// Notes what the job starts from, and makes a stage on disk ready to be mounted.
    pub(super) fn begin(
        workspace: &'a Workspace,
        job: &'a Job,
        plan: &'a Plan,
        stores: &mut Stores,
    ) -> Result<Self, Error> {
        let roots = plan.view.paths_with(&Access::Stage);
        if plan.stage_on_disk.is_none() && !job.run.destination.takes_census() {
            return Ok(Self { workspace, job, plan, start: Start::in_memory(roots) });
        }

        let mut start = Start::now(&workspace.project, roots, plan.method);
        start = start.with_envelope_file(job.envelope.named.as_deref());
        start = start.with_hidden(hidden_from_git(job, &workspace.project));
        start = start.with_mount_points(plan.view.replacements.keys().cloned().collect());
        if workspace.needs_live_index(job.view) {
            start = start.with_live_index();
        }
        if job.run.destination.keeps_writes() {
            // They are stored before the command starts, so that they hold even if hardpan is killed.
            start = start.with_rules(workspace.rules_at_start(job.envelope));
        }
        if let Some(stage) = stage_on_disk(plan, stores) {
            stage.begin_run(&mut start, &mount_points(&plan.view))?;
        }
        Ok(Self { workspace, job, plan, start })
    }

    /// Closes the stage of a job that will have no report, and keeps whatever was written there.
    pub(super) fn end_without_census(&self, stores: &mut Stores) -> Result<(), Error> {
        if let Some(stage) = stage_on_disk(self.plan, stores) {
            stage.end_run(&self.start, &|| self.rules_at_end())?;
        }
        Ok(())
    }

    /// Lists what a job that has ended wrote, and takes that into its stage if it has one on disk.
    pub(super) fn take_in(&self, stores: &mut Stores, tmpfs: &Tmpfs) -> Result<Staged, Error> {
        let new_history =
            self.workspace.keep_new_history(self.job.envelope, &self.plan.view, tmpfs);
        Ok(Staged { new_history, ..self.take_census(stores, tmpfs)? })
    }

    fn take_census(&self, stores: &mut Stores, tmpfs: &Tmpfs) -> Result<Staged, Error> {
        let start = &self.start;
        let destination = &self.job.run.destination;
        if !destination.takes_census() {
            return Ok(Staged::default());
        }

        let caches = stores.cache_store().cloned();
        let staged = match stage_on_disk(self.plan, stores) {
            Some(stage) => self.take_into(stage, caches.as_ref(), tmpfs),
            None => self.list_in_memory(start, tmpfs),
        };
        // The user has to learn where the work is.
        staged.map_err(|error| match destination {
            Destination::Stage(name) | Destination::Synced(name) => {
                error.with_work_in(name).after_the_command()
            }
            Destination::Adopted => error.with_work_in(self.job.name).after_the_command(),
            Destination::Dropped { .. } => error.after_the_command(),
        })
    }

    /// Takes the job's writes into its `stage`. Those to `caches` went to that store.
    fn take_into(
        &self,
        stage: &mut Stage,
        caches: Option<&Store>,
        tmpfs: &Tmpfs,
    ) -> Result<Staged, Error> {
        let mut writes = stage.end_run(&self.start, &|| self.rules_at_end())?;
        if !self.job.envelope.grants.profiles.is_empty() {
            self.take_in_settings(stage, caches, tmpfs, &mut writes)?;
        }
        let RunWrites { census, has_changed_stage } = writes;
        Ok(Staged { census, has_changed: has_changed_stage, ..Staged::default() })
    }

    /// Stages an agent's settings, which were written outside the staged folders, and adds them to `writes`.
    fn take_in_settings(
        &self,
        stage: &mut Stage,
        caches: Option<&Store>,
        tmpfs: &Tmpfs,
        writes: &mut RunWrites,
    ) -> Result<(), Error> {
        let caches = match caches {
            Some(Store::Disk(folder)) => File::open(folder).map(OwnedFd::from),
            Some(Store::Memory(name)) => tmpfs.store(name),
            None => Err(ErrorKind::NotFound.into()),
        };
        let settings = WrittenSettings {
            workspace: self.workspace,
            envelope: self.job.envelope,
            view: &self.plan.view,
            tmpfs,
            caches: if_made(caches, "the run's caches")?,
        };

        // A mixed file is made from the live one as it is now, so no earlier edit of that is a conflict.
        let rules = self.workspace.rules_at_start(self.job.envelope);
        let now = Start::in_memory([]).with_rules(rules);
        for (start, changes) in [(&self.start, settings.whole()), (&now, settings.mixed())] {
            if !changes.is_empty() {
                let more = stage.take_in(start, &changes, &|| self.rules_at_end())?;
                writes.census.extend(more.census);
                writes.has_changed_stage |= more.has_changed_stage;
            }
        }
        Ok(())
    }

    fn list_in_memory(&self, start: &Start, tmpfs: &Tmpfs) -> Result<Staged, Error> {
        let Some(store) = if_made(tmpfs.store(STAGE_IN_MEMORY), "the run's stage")? else {
            return Ok(Staged::default());
        };
        let mut census = start.census(&path_of(&store), self.workspace.project.clone())?;
        // The floor has made these, to mount on.
        census.retain(|written| !self.plan.view.replacements.contains_key(&written.path));
        Ok(Staged { census, store_in_memory: Some(store), ..Staged::default() })
    }

    /// The further rules to store with the writes. Writes that are dropped need none.
    fn rules_at_end(&self) -> Value {
        if !self.job.run.destination.keeps_writes() {
            return Value::Null;
        }
        self.workspace.rules_at_end(self.job.envelope, &self.plan.view)
    }
}

fn stage_on_disk<'s>(plan: &Plan, stores: &'s mut Stores) -> Option<&'s mut Stage> {
    // A throwaway stage may exist only for the caches, while the writes go to memory.
    plan.stage_on_disk.as_ref()?;
    stores.stage()
}

/// The places that show something other than what lies under them.
fn mount_points(view: &View) -> Vec<&Path> {
    let mut paths = Vec::new();
    for (path, place) in &view.places {
        if !matches!(place.access, Access::WriteProtected | Access::Pinned) {
            paths.push(path.as_path());
        }
    }
    paths
}
