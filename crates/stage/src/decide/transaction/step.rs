//! Reads from the files how far one step has got.
//!
//! A step that replaces a path is in one of these states. The middle two occur only where the file
//! system cannot exchange two names.
//!
//! | State | Path | Draft | Spare |
//! | --- | --- | --- | --- |
//! | Not begun | old | new | |
//! | Half done, by a link | old | new | old |
//! | Half done, by a rename | | new | old |
//! | Done, in two renames | new | | old |
//! | Done, by an exchange | new | old | |
//!
//! At any time, other programs may also have edited the path, or removed the temporary names.

use std::io;
use std::path::Path;

use super::StepFiles;
use crate::files::{Digest, Tree, is_named_as_index};

impl StepFiles<'_> {
    /// Whether the inode at `path` is the one that was built as the draft.
    pub(super) fn is_new_version(&self, live: &Tree, path: &Path) -> io::Result<bool> {
        let Some(stat) = live.stat(path)? else { return Ok(false) };
        Ok(self.step.new_version.is_some_and(|new| new.inode == stat.inode))
    }

    /// Whether `path` has the old version, just as it was when it was checked for conflicts. An index
    /// may have been written anew with the same entries.
    pub(super) fn is_old_version(&self, live: &Tree, path: &Path) -> io::Result<bool> {
        let stats = Digest::of_stats(live, path)?;
        if self.step.old_stats == Some(stats) {
            return Ok(true);
        }
        let Some(old_index) = self.step.old_index else { return Ok(false) };
        // One that cannot be read counts as changed.
        Ok(Digest::of_tree(live, path, &self.step.path).is_ok_and(|now| now == old_index))
    }

    /// Returns the temporary name that the old version has, if it has one.
    pub(super) fn displaced(&self, live: &Tree) -> io::Result<Option<&Path>> {
        if !self.step.has_old_version() {
            return Ok(None);
        }
        if self.has_other_than_new_version(live, &self.spare)? {
            return Ok(Some(&self.spare));
        }
        // Until the draft's inode is recorded, what has its name is a draft that is half built.
        if self.step.new_version.is_some() && self.has_other_than_new_version(live, &self.draft)? {
            return Ok(Some(&self.draft));
        }
        Ok(None)
    }

    fn has_other_than_new_version(&self, live: &Tree, path: &Path) -> io::Result<bool> {
        let Some(stat) = live.stat(path)? else { return Ok(false) };
        Ok(self.step.new_version.is_none_or(|new| new.inode != stat.inode))
    }

    /// Whether the path and the draft show that the step was carried out.
    ///
    /// This does not need the old version's temporary name, which `git clean` may have removed. But
    /// it misses a deletion whose path has been made anew, which [`Self::displaced`] shows.
    pub(super) fn looks_swapped(&self, live: &Tree) -> io::Result<bool> {
        let path = &self.step.path;
        if !self.step.has_new_version {
            return Ok(live.stat(path)?.is_none());
        }

        let is_as_before = if self.step.has_old_version() {
            self.is_old_version(live, path)?
        } else {
            live.stat(path)?.is_none()
        };
        if is_as_before || self.step.new_version.is_none() {
            return Ok(false);
        }

        // If the draft is still waiting, it is somebody else who has changed the path.
        Ok(!self.is_new_version(live, &self.draft)?)
    }

    /// Whether the path has the new version as it was built, so that removing it loses nobody's work.
    pub(super) fn has_unedited_new_version(&self, live: &Tree) -> io::Result<bool> {
        let Some(new_version) = self.step.new_version else { return Ok(false) };
        let path = &self.step.path;

        // `git status` writes the same index anew, as another inode. One that cannot be read is judged
        // by its `stat` like any other file.
        let is_refreshed_index = self.looks_swapped(live)?
            && is_named_as_index(path)
            && Digest::of_tree(live, path, path).is_ok_and(|now| now == new_version.content);
        Ok(is_refreshed_index || Digest::of_stats(live, path)? == new_version.stats)
    }
}
