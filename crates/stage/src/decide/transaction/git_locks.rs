//! Keeps a swap from being lost to a live git that is writing the same file.
//!
//! Git makes `FILE.lock`, reads `FILE`, and renames the lock over it. A swap between the last two is
//! overwritten by what git made of the old version. Even `git status` does that to the index.
//!
//! hardpan does not take the lock itself. An overlay would show it to the run's git, and a kill would
//! leave it in the user's way. It looks again after the swap: by then, a git that has read the old version
//! either still has its lock, or has replaced the file.

use super::StepFiles;
use crate::error::{At, Error, Result};
use crate::files::Tree;
use crate::git;

impl StepFiles<'_> {
    /// Whether git writes the step's path by way of a lock.
    pub(super) fn is_locked_by_git(&self, live: &Tree) -> bool {
        let path = &self.step.path;
        let mut folders = path.ancestors().skip(1);
        folders
            .any(|folder| git::has_lock_file(folder, path) && git::is_git_directory(live, folder))
    }

    /// Waits until git has no lock on the step's path.
    pub(super) fn wait_for_git(&self, live: &Tree) -> Result<()> {
        let lock = self.step.path.with_added_extension("lock");
        if !git::wait_for_lock(live, &lock, git::LONGEST_LOCK_WAIT).at("look at", &lock)? {
            return Err(Error::GitAtWork(lock));
        }
        Ok(())
    }

    /// Checks that the swap which has just been made has not been written over, and will not be.
    pub(super) fn check_kept_by_git(&self, live: &Tree) -> Result<()> {
        self.wait_for_git(live)?;

        let path = &self.step.path;
        let is_kept = if self.step.has_new_version {
            self.has_unedited_new_version(live).at("look at", path)?
        } else {
            live.stat(path).at("look at", path)?.is_none()
        };
        if !is_kept {
            return Err(Error::Moved(path.clone()));
        }
        Ok(())
    }
}
