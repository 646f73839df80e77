//! Brings a staged index up to date before a run, as the flow does while one is going.

use std::io;
use std::path::Path;

use super::Review;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat};
use crate::git::replace_index;
use crate::manifest::{Base, Entry};
use crate::stage::Stage;

impl Review {
    /// Merges what the user has committed or added into the staged index, if the stage has no commits of
    /// its own on that branch. Returns the stage if that has changed it, which outdates this review.
    ///
    /// The caller holds the stage's lock.
    pub fn catch_up_index(&self) -> Result<Option<Stage>> {
        let Some(own) = &self.stage.project.repository else { return Ok(None) };
        let Some(repository) = self.workspace_repository() else { return Ok(None) };
        let Some(index) = repository.caught_up_index() else { return Ok(None) };
        let path = &index.path;
        let Some(entry) = self.stage.manifest.entries.get(path) else { return Ok(None) };
        let Some(old) = entry.staged else { return Ok(None) };

        let digest = Digest::of_bytes(path, &index.live);
        self.stage.save_base(digest, &index.live).at("keep the base of", path)?;
        let stat = self.live.stat(path).at("look at", path)?;
        let base = Base { stat, digest: Some(digest), conflict: None, ..entry.base.clone() };

        // The index comes first. If the manifest is then not stored, merging again gives the same.
        let staged = self.write_index(path, &index.merged, old).at("write the staged", path)?;
        let mut stage = self.stage.clone();
        stage.manifest.entries.insert(path, Entry { staged, base });
        stage.manifest.repositories.insert(&own.common_folder, index.record);
        stage.save_manifest()?;
        Ok(Some(stage))
    }

    fn write_index(
        &self,
        path: &Path,
        content: &[u8],
        old: FileStat,
    ) -> io::Result<Option<FileStat>> {
        replace_index(&self.tree, path, content, old)?;
        self.tree.open(path)?.sync_all()?;
        self.tree.stat(path)
    }
}
