//! Where one run's staged writes and caches are stored.

use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use hardpan_floor::{Store, memory_holds_layers};
use hardpan_stage::{Cache, Stage, StagingMethod, can_hold_overlay};
use hardpan_state::Lock;
use hardpan_view::{Access, View};

use crate::stages::remove_locked;
use crate::{Error, Workspace};

pub(super) const STAGE_IN_MEMORY: &str = "stage";
const CACHE_IN_MEMORY: &str = "cache";

pub(super) struct Stores<'a> {
    workspace: &'a Workspace,
    /// The run's own name.
    name: &'a str,
    stage: Option<(Stage, Lock)>,
    cache: Option<(Cache, Lock)>,
    /// For writes that are to be dropped, but that memory cannot hold.
    throwaway: Option<(Stage, Lock)>,
}

impl<'a> Stores<'a> {
    /// Without a `stage`, the run's writes are dropped.
    pub(super) fn new(
        workspace: &'a Workspace,
        name: &'a str,
        stage: Option<(Stage, Lock)>,
    ) -> Self {
        Self { workspace, name, stage, cache: None, throwaway: None }
    }

    /// A folder that is removed when the run ends.
    pub(super) fn throwaway(&mut self) -> Result<PathBuf, Error> {
        let folder = self.workspace.kept.throwaways().join(self.name);
        if self.throwaway.is_none() {
            self.workspace.kept.make()?;
            self.workspace.remove_dead_throwaways()?;
            let lock = Lock::wait_on(&folder)?;
            self.throwaway = Some((Stage::open(&folder, self.workspace.project.clone())?, lock));
        }
        Ok(folder)
    }

    /// Whether an overlay can work in the store that [`Self::for_stage`] would give it.
    pub(super) fn can_hold_overlay(&self) -> bool {
        self.stage.is_none() && memory_holds_layers()
            || can_hold_overlay(self.workspace.state.path())
    }

    pub(super) fn for_stage(&mut self, way: StagingMethod) -> Result<Store, Error> {
        Ok(match &self.stage {
            Some((stage, _)) => Store::Disk(self.workspace.kept.stages().join(stage.name())),
            None if way == StagingMethod::Overlay && memory_holds_layers() => {
                Store::Memory(STAGE_IN_MEMORY.into())
            }
            None => Store::Disk(self.throwaway()?),
        })
    }

    /// The stage behind a store on disk.
    pub(super) fn stage(&mut self) -> Option<&mut Stage> {
        self.stage.as_mut().or(self.throwaway.as_mut()).map(|(stage, _)| stage)
    }

    /// The workspace's cache layer if it `may_keep` and no other run has it, and else a throwaway one.
    pub(super) fn for_caches(&mut self, view: &View, may_keep: bool) -> Result<Store, Error> {
        self.cache = None;
        let folder = self.workspace.kept.cache();
        let is_wanted =
            may_keep && self.stage.is_some() && view.paths_with(&Access::Cache).next().is_some();
        if is_wanted
            && can_hold_overlay(self.workspace.state.path())
            && let Some(lock) = Lock::try_on(&folder)?
        {
            self.cache = Some((Cache::open(&folder, view.paths_with(&Access::Scratch))?, lock));
            return Ok(Store::Disk(folder));
        }
        if memory_holds_layers() {
            return Ok(Store::Memory(CACHE_IN_MEMORY.into()));
        }
        let folder = self.throwaway()?.join(CACHE_IN_MEMORY);
        Cache::open(&folder, std::iter::empty())?;
        Ok(Store::Disk(folder))
    }

    /// Every folder on disk that the run writes to.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let kept = &self.workspace.kept;
        let stage = self.stage.iter().map(|(stage, _)| kept.stages().join(stage.name()));
        stage
            .chain(self.throwaway.iter().map(|_| kept.throwaways().join(self.name)))
            .chain(self.cache.iter().map(|_| kept.cache()))
            .collect()
    }

    pub(super) fn keeps_caches(&self) -> bool {
        self.cache.is_some()
    }

    pub(super) fn uses_disk(&self) -> bool {
        self.stage.is_some() || self.throwaway.is_some()
    }

    pub(super) fn locks(&self) -> Vec<BorrowedFd<'_>> {
        let stages = self.stage.iter().chain(&self.throwaway).map(|(_, lock)| lock);
        stages.chain(self.cache.iter().map(|(_, lock)| lock)).map(AsFd::as_fd).collect()
    }

    /// Drops what was to be dropped, and returns the stage.
    pub(super) fn close(self) -> Result<Option<(Stage, Lock)>, Error> {
        if let Some((cache, _lock)) = self.cache {
            cache.close()?;
        }
        if self.throwaway.is_some() {
            remove_locked(&self.workspace.kept.throwaways().join(self.name))?;
        }
        Ok(self.stage)
    }
}
