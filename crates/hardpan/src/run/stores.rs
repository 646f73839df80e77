//! Where one job's staged writes and caches are stored: on disk, or in the run's memory.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use hardpan_floor::{Store, memory_holds_layers};
use hardpan_stage::{
    Cache, Project, Stage, StagingMethod, can_hold_overlay, has_access_lists, release_work_folders,
};
use hardpan_state::Lock;
use hardpan_view::{Access, View};

use super::job::{Job, LockedStage};
use super::request::Run;
use crate::error::Error;
use crate::stages::remove_locked;
use crate::workspace::Workspace;

/// The name of the store in a run's memory that takes writes which are to be dropped.
pub(super) const STAGE_IN_MEMORY: &str = "stage";
/// The name of a cache layer that lasts for one run, in its memory or in its throwaway folder.
const THROWAWAY_CACHE: &str = "cache";

/// The stores for the stage and for the caches of a job whose writes go to memory.
pub(super) fn stores_in_memory() -> (Store, Store) {
    (Store::Memory(STAGE_IN_MEMORY.into()), Store::Memory(THROWAWAY_CACHE.into()))
}

/// Whether the writes of `run` will go to memory, as far as that can be told before it has a view.
pub(super) fn is_likely_in_memory(run: &Run) -> bool {
    let wants_a_copy = run.is_frozen || run.way == Some(StagingMethod::Copy);
    !run.destination.keeps_writes() && !wants_a_copy && memory_holds_layers()
}

/// The stores of one job, with the locks on those that are on disk.
pub(super) struct Stores<'a> {
    workspace: &'a Workspace,
    /// The job's own name.
    name: &'a str,
    /// The stage that keeps its writes.
    stage: Option<LockedStage>,
    /// The workspace's cache layer, if this job has it.
    cache: Option<(Cache, Lock)>,
    /// A stage for writes that are to be dropped, but that memory cannot hold.
    throwaway: Option<LockedStage>,
    /// Whether writes that are to be dropped go to disk, even where the kernel could keep them in memory.
    avoids_memory: bool,
    /// Where the writes to caches go, once that is decided.
    cache_store: Option<Store>,
}

impl<'a> Stores<'a> {
    /// Without a `stage`, the job's writes are dropped.
    pub(super) fn new(workspace: &'a Workspace, name: &'a str, stage: Option<LockedStage>) -> Self {
        Self {
            workspace,
            name,
            stage,
            cache: None,
            throwaway: None,
            avoids_memory: false,
            cache_store: None,
        }
    }

    /// Has the writes that are to be dropped go to disk, if memory would not do for this job.
    ///
    /// Memory takes no file with an access list. And hardpan cannot reach it before the command starts,
    /// to give git an index that skips the hidden files.
    pub(super) fn choose_disk_if_needed(&mut self, job: &Job) {
        if self.stage.is_none() {
            let project = &self.workspace.project;
            self.avoids_memory = job.view.paths_with(&Access::Stage).any(has_access_lists)
                || project.tracks_any(&hidden_from_git(job, project));
        }
    }

    /// A folder that is removed when the job ends. It is made when it is first asked for.
    pub(super) fn throwaway(&mut self) -> Result<PathBuf, Error> {
        let folder = self.throwaway_path();
        if self.throwaway.is_none() {
            self.workspace.own_state.make()?;
            self.workspace.remove_dead_throwaways()?;
            let lock = Lock::wait_on(&folder)?;
            let stage = Stage::open(&folder, self.workspace.project.clone())?;
            self.throwaway = Some((stage, lock));
        }
        Ok(folder)
    }

    /// Whether an overlay can work in the store that [`Self::for_stage`] would give it.
    pub(super) fn can_hold_overlay(&self) -> bool {
        self.stages_in_memory() || can_hold_overlay(self.workspace.state.path())
    }

    /// The store for the job's staged writes.
    pub(super) fn for_stage(&mut self, method: StagingMethod) -> Result<Store, Error> {
        if method == StagingMethod::Overlay && self.stages_in_memory() {
            return Ok(Store::Memory(STAGE_IN_MEMORY.into()));
        }
        self.stage_folder().map(Store::Disk)
    }

    /// The folder for staged writes that have to be on disk: the job's stage, or else a throwaway one.
    pub(super) fn stage_folder(&mut self) -> Result<PathBuf, Error> {
        match &self.stage {
            Some((stage, _)) => Ok(self.path_of(stage)),
            None => self.throwaway(),
        }
    }

    /// The stage in [`Self::stage_folder`].
    pub(super) fn stage(&mut self) -> Option<&mut Stage> {
        let (stage, _) = self.stage.as_mut().or(self.throwaway.as_mut())?;
        Some(stage)
    }

    /// The store for writes to caches. That is the workspace's cache layer if the job `may_keep` them,
    /// and no other job has the layer. Otherwise it is one that lasts for this job.
    pub(super) fn for_caches(&mut self, view: &View, may_keep: bool) -> Result<Store, Error> {
        let store = self.open_caches(view, may_keep)?;
        self.cache_store = Some(store.clone());
        Ok(store)
    }

    /// The store that [`Self::for_caches`] gave last.
    pub(super) fn cache_store(&self) -> Option<&Store> {
        self.cache_store.as_ref()
    }

    fn open_caches(&mut self, view: &View, may_keep: bool) -> Result<Store, Error> {
        // An earlier try may have taken the layer.
        self.cache = None;

        let has_caches = view.paths_with(&Access::Cache).next().is_some();
        let keeps_writes = self.stage.is_some();
        if may_keep && has_caches && keeps_writes && can_hold_overlay(self.workspace.state.path()) {
            let folder = self.workspace.own_state.cache();
            // Two overlays cannot share an upper layer.
            let lock = Lock::try_on(&folder)?;
            if let Some(lock) = lock {
                let cache = Cache::open(&folder, view.paths_with(&Access::Scratch))?;
                self.cache = Some((cache, lock));
                return Ok(Store::Disk(folder));
            }
        }

        if memory_holds_layers() && !self.avoids_memory {
            return Ok(Store::Memory(THROWAWAY_CACHE.into()));
        }
        let folder = self.throwaway()?.join(THROWAWAY_CACHE);
        Cache::open(&folder, std::iter::empty())?;
        Ok(Store::Disk(folder))
    }

    /// Every folder on disk that the job writes to.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        if let Some((stage, _)) = &self.stage {
            folders.push(self.path_of(stage));
        }
        if self.throwaway.is_some() {
            folders.push(self.throwaway_path());
        }
        if self.cache.is_some() {
            folders.push(self.workspace.own_state.cache());
        }
        folders
    }

    /// Whether the job has the workspace's cache layer.
    pub(super) fn keeps_caches(&self) -> bool {
        self.cache.is_some()
    }

    /// Whether the job's writes go to a stage that keeps them.
    pub(super) fn has_stage(&self) -> bool {
        self.stage.is_some()
    }

    /// Whether the job has a folder on disk that is removed when it ends.
    pub(super) fn has_throwaway(&self) -> bool {
        self.throwaway.is_some()
    }

    /// Gets the overlays' work folders ready for the next job, while this one's command runs.
    pub(super) fn release_work_folders(&self) {
        for folder in self.folders() {
            // The next use of the store does the same, and reports any error.
            let _ = release_work_folders(&folder);
        }
    }

    /// The locks, for the sandbox to hold too. They then last as long as it does, even if hardpan dies.
    pub(super) fn locks(&self) -> Vec<BorrowedFd<'_>> {
        let of_stages = self.stage.iter().chain(&self.throwaway).map(|(_, lock)| lock);
        let of_cache = self.cache.iter().map(|(_, lock)| lock);
        of_stages.chain(of_cache).map(AsFd::as_fd).collect()
    }

    /// Drops what was to be dropped, and returns the stage that keeps the job's writes.
    pub(super) fn close(mut self) -> Result<Option<LockedStage>, Error> {
        if let Some((cache, _lock)) = self.cache.take() {
            cache.close()?;
        }
        if self.throwaway.is_some() {
            remove_locked(&self.throwaway_path())?;
        }
        Ok(self.stage)
    }

    /// Whether an overlay's writes go to memory, as those that are dropped do where the kernel allows.
    fn stages_in_memory(&self) -> bool {
        self.stage.is_none() && !self.avoids_memory && memory_holds_layers()
    }

    fn path_of(&self, stage: &Stage) -> PathBuf {
        self.workspace.own_state.stages().join(stage.name())
    }

    fn throwaway_path(&self) -> PathBuf {
        self.workspace.own_state.throwaways().join(self.name)
    }
}

/// The hidden paths that the job's git is to pass over, if it tracks them.
pub(super) fn hidden_from_git(job: &Job, project: &Project) -> Vec<PathBuf> {
    let Some(repository) = &project.repository else { return Vec::new() };
    let hidden = job.view.paths_with(&Access::Hidden);
    let hidden = hidden.filter(|path| path.starts_with(&repository.worktree));
    let hidden: Vec<_> = hidden.map(PathBuf::from).collect();

    // A call or a leg is judged by all that it writes, and only a staged index can be changed for one run.
    if hidden.is_empty() || job.is_made_by_hardpan {
        return Vec::new();
    }
    let (_, index) = job.view.place_of(&repository.git_folder.join("index"));
    if index.access == Access::Stage { hidden } else { Vec::new() }
}
