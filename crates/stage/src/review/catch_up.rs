//! Brings the staged index and files up to date before a run, as the flow does while one is going.
//!
//! Each staged version is written before the manifest. If that is then not stored, merging again gives
//! the same.

use std::io::{self, Write};
use std::path::Path;

use rustix::fs::{RenameFlags, fsync};

use super::Review;
use super::obstacles::Merged;
use crate::clock;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Kind, Tree};
use crate::git::replace_index;
use crate::live_state::LiveState;
use crate::manifest::{Base, Conflict, Entry};
use crate::stage::{BASES, Stage};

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

        let base = self.keep_as_base(path, entry, &index.live)?;
        let staged = self.write_index(path, &index.merged, old).at("write the staged", path)?;
        let mut stage = self.stage.clone();
        stage.manifest.entries.insert(path, Entry { staged, base });
        stage.manifest.repositories.insert(&own.common_folder, index.record);
        stage.save_manifest()?;
        Ok(Some(stage))
    }

    /// Merges the user's edits into the staged files that adoption would merge them with, if the run
    /// `may_write` those. Its next commit would otherwise take the edits back. Returns the stage if that
    /// has changed it, which outdates this review.
    ///
    /// The caller holds the stage's lock.
    pub fn catch_up_files(&self, may_write: &dyn Fn(&Path) -> bool) -> Result<Option<Stage>> {
        let mut stage = None;
        for (index, item) in self.items.iter().enumerate() {
            let path = &item.path;
            if item.repository.is_some() || item.ignored.is_some() {
                continue;
            }
            if self.live_state(index) != LiveState::Conflict(Conflict::Changed) || !may_write(path)
            {
                continue;
            }
            let Some(merged) = self.merged_at_rest(index) else { continue };

            let base = self.keep_as_base(path, self.entry(index), &merged.live)?;
            let staged = self.write_file(path, &merged).at("write the staged", path)?;
            let stage = stage.get_or_insert_with(|| self.stage.clone());
            stage.manifest.entries.insert(path, Entry { staged, base });
        }

        if let Some(stage) = &stage {
            stage.save_manifest()?;
        }
        Ok(stage)
    }

    /// Merges an item with its live file, unless a program is in the middle of writing that.
    fn merged_at_rest(&self, item: usize) -> Option<Merged> {
        let live = self.live.stat_if_visible(self.path(item))?;
        // After this wait, a write that the merge misses shows in the file's `stat`.
        if clock::is_within_tick(live.changed) {
            std::thread::sleep(clock::TICK);
        }
        if self.conflict_of_use(item).is_some() {
            return None;
        }
        self.merged(item)
    }

    /// Makes the `live` content of `path` the base of its `entry`.
    fn keep_as_base(&self, path: &Path, entry: &Entry, live: &[u8]) -> Result<Base> {
        let digest = Digest::of_bytes(path, live);
        self.stage.save_base(digest, live).at("keep the base of", path)?;
        let stat = self.live.stat(path).at("look at", path)?;
        Ok(Base { stat, digest: Some(digest), conflict: None, ..entry.base.clone() })
    }

    fn write_file(&self, path: &Path, merged: &Merged) -> io::Result<Option<FileStat>> {
        // In the tree, a draft that a kill left behind would be taken for the next run's work.
        let drafts = Tree::at(&self.stage.folder.join(BASES))?;
        let draft = Path::new("/merged");
        drafts.remove(draft)?;
        let mut file = drafts.create(draft)?;
        file.write_all(&merged.content)?;
        drafts.set_mode(draft, FileStat::with_mode(Kind::File, merged.mode).unlocked_mode())?;
        file.sync_all()?;

        drafts.rename(draft, &self.tree, path, RenameFlags::empty())?;
        // A manifest that outlived this rename would let adoption overwrite the user's edit.
        fsync(self.tree.open_folder(path.parent().unwrap_or(path))?)?;
        Ok(self.tree.stat(path)?.map(|stat| FileStat { mode: merged.mode, ..stat }))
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
