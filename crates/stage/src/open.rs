//! Opens a stage, and recovers it from a hardpan that was killed.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::error::Result;
use crate::files::may_exist;
use crate::git;
use crate::project::Project;
use crate::run::Start;
use crate::stage::{Stage, UNSWEPT};
use crate::unlisted::Listing;

impl Stage {
    /// Opens the stage in `folder`, whose lock the caller holds. What a killed hardpan left
    /// unfinished there is finished first.
    pub fn open(folder: &Path, project: Arc<Project>) -> Result<Self> {
        Self::open_listing(folder, project, Listing::All)
    }

    /// Does what [`Self::open`] does, and lists only some of the stage's large ignored trees.
    pub fn open_listing(folder: &Path, project: Arc<Project>, listing: Listing) -> Result<Self> {
        let mut stage = Self::read_unlisted(folder, project)?;
        stage.finish_incoming()?;
        if let Some(start) = Start::load(&stage)? {
            stage.record_run(&start, None, &|| Value::Null)?;
        } else if may_exist(&folder.join(UNSWEPT)) {
            stage.sweep()?;
        }
        stage.returned_to = stage.close_private_copy()?;
        stage.take_back()?;

        let is_migrated = git::migrate(&mut stage)?;
        if is_migrated {
            stage.save_keeping_age()?;
            stage.sweep()?;
        }
        stage.list(listing)?;
        Ok(stage)
    }

    /// The other stage that [`Self::open`] has made, for what an undo brought back to a killed run.
    pub fn returned_to(&self) -> Option<&str> {
        self.returned_to.as_deref()
    }

    /// Reads the stage without changing it or needing its lock. If a run is going, this sees what it
    /// has written so far.
    pub fn open_read_only(folder: &Path, project: Arc<Project>, listing: Listing) -> Result<Self> {
        let mut stage = Self::read_unlisted(folder, project.clone())?;
        // A run that starts or ends just now moves what is being listed. That takes it only a moment.
        if stage.list(listing).is_err() {
            stage = Self::read_unlisted(folder, project)?;
            stage.list(listing)?;
        }
        if let Some(start) = Start::load(&stage)? {
            stage.is_running = true;
            stage.preview(&start)?;
        } else {
            git::migrate(&mut stage)?;
        }
        Ok(stage)
    }

    /// Reads a stage without changing it, for a caller that holds its lock but has no room on the
    /// disk to open it. The lock shows that no run is going.
    pub fn open_read_only_idle(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let mut stage = Self::open_read_only(folder, project, Listing::All)?;
        stage.is_idle = true;
        Ok(stage)
    }
}
