//! Listing a workspace's stages, and freeing what hardpan no longer needs to keep.
//!
//! A stage is where a run's writes wait. [`Workspace::stages`] lists those that have changes or a run,
//! and [`Workspace::clean`] frees old journals, kept homes and abandoned stages. Apart from
//! [`Workspace::remove_stage`], nothing else frees a stage that has changes.

mod clean;
mod removal;
mod remove;

use std::path::Path;
use std::time::SystemTime;

use hardpan_envelope::Flags;
use hardpan_stage::{Change, Listing, Stage};

pub use self::clean::Cleaned;
pub(crate) use self::removal::{mark_as_recovered, remove_if_free, remove_locked};
use crate::error::Error;
use crate::workspace::Workspace;

/// One stage of a workspace. It serialises as an entry of `hardpan status --all --json`.
#[derive(Debug)]
#[non_exhaustive]
pub struct StageSummary {
    /// The stage's name.
    pub name: String,
    /// The changes that wait in it.
    pub changes: Vec<Change>,
    /// Whether a run is using it.
    pub is_running: bool,
    /// When its changes were last added to or decided on.
    pub changed: Option<SystemTime>,
    /// The size of its files, in bytes.
    pub bytes: u64,
}

impl Workspace {
    /// Lists the stages that hold changes or are in use.
    pub fn stages(&self) -> Result<Vec<StageSummary>, Error> {
        self.recover()?;
        let mut summaries = Vec::new();
        for name in self.own_state.stage_names()? {
            // A call's stage is nobody's to review.
            if self.state.has_open_call(&name) {
                continue;
            }
            let folder = self.own_state.stages().join(&name);
            match self.summarize(name, &folder) {
                // It has been removed since it was listed.
                Err(_) if matches!(folder.try_exists(), Ok(false)) => {}
                summary => summaries.extend(summary?),
            }
        }
        Ok(summaries)
    }

    /// Returns `None` for a stage that has neither changes nor a run.
    fn summarize(&self, name: String, folder: &Path) -> Result<Option<StageSummary>, Error> {
        let stage = self.open_stage_for_reading(folder, Listing::NONE)?;
        let is_running = stage.is_running();
        if stage.is_empty() && !is_running {
            return Ok(None);
        }

        let bytes = stage.size_of_files();
        let changed = Stage::last_changed(folder);
        let review = self.judge_to_look(stage, &Flags::default())?;
        let changes = review.changes(&review.everything());
        Ok(Some(StageSummary { name, changes, is_running, changed, bytes }))
    }
}
