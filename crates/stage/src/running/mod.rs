//! A stage that a run is using, as the flow and other commands reach it.
//!
//! Nothing is decided on the run's own tree, which a process can write at any moment. `private_copy`
//! copies the changes to a stage of their own, and that is judged and adopted like any other. The
//! run's baseline then takes in what the decision did, and the flow brings the run's view in line.
//!
//! None of this needs the run's hardpan, which may be suspended. The two take turns under one lock.

mod mid_write;
mod private_copy;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

pub(crate) use self::mid_write::WriteCheck;
pub(crate) use self::private_copy::changed_repositories;
use crate::baseline::{FlowLock, Update};
use crate::error::Result;
use crate::project::Project;
use crate::run::{Decided, RunState, Start};
use crate::stage::Stage;
use crate::unlisted::Listing;

/// A stage that a run is using, with all that the run has been given.
pub struct RunningStage {
    /// The stage, with its manifest from before the run.
    pub(crate) stage: Stage,
    pub(crate) state: RunState,
    lock: Option<FlowLock>,
}

impl RunningStage {
    /// Opens the stage in `folder` for the run that began at `start`, which this process is serving.
    /// From here on, other commands can decide on it. It is not locked yet.
    pub fn serve(folder: &Path, project: Arc<Project>, start: &Start) -> Result<Self> {
        FlowLock::create(folder)?;
        let stage = Stage::read_unlisted(folder, project)?;
        let start = start.for_flow(&stage)?;
        Self::new(stage, &start)
    }

    /// Opens and locks the stage in `folder`. Returns `None` if another command has it for now, if
    /// nothing serves it, or if its run has ended.
    pub fn try_open(
        folder: &Path,
        project: Arc<Project>,
        listing: Listing,
    ) -> Result<Option<Self>> {
        let Some(lock) = FlowLock::try_on(folder)? else { return Ok(None) };
        let mut stage = Stage::read_unlisted(folder, project)?;
        stage.list(listing)?;
        stage.list_unignored()?;
        Self::open_locked(stage, lock)
    }

    /// Does what [`Self::try_open`] does, to take a checkpoint and for nothing else. The stage may lack its
    /// ignored trees. This also returns `None` while the run has yet to take in a decision.
    pub fn try_open_for_checkpoint(folder: &Path, project: Arc<Project>) -> Result<Option<Self>> {
        let Some(lock) = FlowLock::try_on(folder)? else { return Ok(None) };
        let stage = match Stage::read_outline(folder, project.clone())? {
            Some((stage, _outline)) => stage,
            None => Stage::read_unlisted(folder, project)?,
        };
        if stage.has_private_copy() {
            return Ok(None);
        }
        Self::open_locked(stage, lock)
    }

    /// The folders that the run stages.
    pub fn roots(&self) -> Vec<PathBuf> {
        self.state.start.roots.paths().map(Path::to_owned).collect()
    }

    fn open_locked(stage: Stage, lock: FlowLock) -> Result<Option<Self>> {
        let Some(start) = Start::load(&stage)? else { return Ok(None) };
        let running = Self::new(stage, &start)?;
        Ok(Some(Self { lock: Some(lock), ..running }))
    }

    fn new(mut stage: Stage, start: &Start) -> Result<Self> {
        stage.is_running = true;
        stage.has_flow_lock = true;
        let state = RunState::load(&stage, start)?;
        Ok(Self { stage, state, lock: None })
    }

    /// Locks the stage, and takes in what others have recorded. Returns `false` if another command has it.
    pub fn try_lock(&mut self) -> Result<bool> {
        Ok(self.try_lock_for_news()?.is_some())
    }

    /// Does what [`Self::try_lock`] does. With the lock, it returns whether others had recorded anything.
    pub(crate) fn try_lock_for_news(&mut self) -> Result<Option<bool>> {
        let Some(lock) = FlowLock::try_on(&self.stage.folder)? else { return Ok(None) };
        let has_news = self.state.read_new()?;
        self.lock = Some(lock);
        Ok(Some(has_news))
    }

    /// Lets the flow and other commands have the stage again.
    pub fn unlock(&mut self) {
        self.lock = None;
    }

    /// Takes in what a decision has done to the private copy, and removes that. If an undo has brought
    /// changes back, it stays until the flow has given them to the run, and this returns `false`.
    ///
    /// The caller holds the lock, and no decision may be half done.
    pub fn finish_decision(&mut self) -> Result<bool> {
        if let Some(decided) = Decided::load(&self.stage)? {
            self.state.take_in_decision(&self.stage, &decided)?;
            if !decided.returned().is_empty() {
                return Ok(false);
            }
        }
        self.stage.remove_private_copy()?;
        Ok(true)
    }

    /// Notes rules that the run has come under. Its stage keeps them as it does those of its start.
    /// The caller holds the lock.
    pub fn add_rules(&mut self, rules: Value) -> Result<()> {
        self.state.log.add(Update::Rules(rules))
    }

    /// Takes in what others have recorded, for a caller that only looks.
    pub fn read_news(&mut self) -> Result<()> {
        self.state.read_new()?;
        Ok(())
    }

    /// If this is the run that adopts as it goes under the number `run`, notes that it is to adopt no
    /// more. Returns whether it is. The caller holds the lock.
    pub fn stop_syncing(&mut self, run: u64) -> Result<bool> {
        if run != self.state.start.number() {
            return Ok(false);
        }
        self.state.log.add(Update::StopSyncing)?;
        Ok(true)
    }

    /// Whether [`Self::stop_syncing`] has been called, as far as this has read.
    pub fn has_stopped_syncing(&self) -> bool {
        self.state.baseline().has_stopped_syncing
    }

    /// Whether a change at `path` has been adopted or discarded during the run.
    pub fn was_decided_on(&self, path: &Path) -> bool {
        self.state.baseline().decided.contains(path)
    }
}
