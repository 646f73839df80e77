//! Keeps a swap from being lost to a live git that is writing the same file.
//!
//! Git makes `FILE.lock`, reads `FILE`, and renames the lock over it. A swap between the last two is
//! overwritten by what git made of the old version. Even `git status` does that to the index.
//!
//! hardpan does not take the lock itself. An overlay would show it to the run's git, and a kill would
//! leave it in the user's way. It looks again after the swap: by then, a git that has read the old version
//! either still has its lock, or has replaced the file.

use std::path::Path;
use std::time::{Duration, Instant};

use super::StepFiles;
use crate::error::{At, Error, Result};
use crate::files::{Digest, Tree, is_named_as_index};
use crate::git;

/// How long git may keep a lock before the transaction gives up. Git waits as long for `packed-refs`.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(2);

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
        let start = Instant::now();
        while live.stat(&lock).at("look at", &lock)?.is_some() {
            if start.elapsed() > LONGEST_WAIT {
                return Err(Error::GitAtWork(lock));
            }
            std::thread::sleep(PAUSE);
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

    /// Whether git has written the `displaced` index back to the step's path, with the same entries.
    pub(super) fn has_old_index_again(&self, live: &Tree, displaced: &Path) -> bool {
        let path = &self.step.path;
        if !is_named_as_index(path) || !self.is_locked_by_git(live) {
            return false;
        }
        // One that cannot be read counts as edited, and so keeps its old version beside it.
        match (Digest::of_tree(live, path, path), Digest::of_tree(live, displaced, path)) {
            (Ok(now), Ok(old)) => now == old,
            (Err(_), _) | (_, Err(_)) => false,
        }
    }
}
