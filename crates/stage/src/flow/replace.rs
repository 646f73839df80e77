//! Replaces a file in a run's view, while the run may read or write it at any moment.
//!
//! The new version is built under another name, and the two are exchanged. So the run never reads half a
//! file. What the exchange has displaced is then looked at, and put back if the run had written to it.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::fs::RenameFlags;

use super::staged::{RunsVersion, Staged};
use super::{Flow, Reach, Setback, Tried};
use crate::decide::is_temporary;
use crate::files::{Copier, FileStat, Tree, Unsynced};

/// What a path is to become.
pub(super) struct NewVersion<'a> {
    pub(super) source: Source<'a>,
    /// Its kind, mode and time.
    pub(super) stat: FileStat,
    /// Whether the live file was written in place, so that the run's should keep its inode too.
    pub(super) is_in_place: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    /// A regular file with this content.
    Content(&'a [u8]),
    /// A copy of the live path, which has the new version's `stat`.
    Live,
    /// A copy of the same path in this tree.
    Tree(&'a Tree),
}

impl Flow<'_> {
    /// Puts `new` in the place of what the `run` has at `path`. Returns the `stat` that it has in the
    /// stage's tree, unless the run has changed it already.
    pub(super) fn replace(
        &mut self,
        path: &Path,
        run: &RunsVersion,
        new: &NewVersion,
    ) -> Tried<Option<FileStat>> {
        self.check_not_being_written(path)?;
        let draft = self.draft_for(path);
        let is_lock = self.repository_of(path).is_some();
        if !is_lock {
            // An earlier try may have failed to remove it.
            self.view.remove(&draft)?;
        }

        let result = match self.build(path, &draft, new) {
            // The run's git holds the lock.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(Setback::Busy);
            }
            Err(error) => Err(error.into()),
            Ok(()) => self.swap_in(path, &draft, run, new),
        };
        // Once a lock has been renamed into place, its name is free for git again.
        let is_draft_spent = result.is_ok() && run.shown.is_none();
        if !is_draft_spent {
            self.view.remove(&draft)?;
        }
        if matches!(&result, Err(Setback::Io(error)) if error.kind() == io::ErrorKind::CrossesDevices)
        {
            self.builds_beside = true;
        }
        let built = result?;

        // A rename is all that the watchers have heard so far, and some wait for a file to be closed.
        if new.stat.is_file() && !is_lock {
            drop(self.view.open_for_writing(path));
        }
        Ok(self.tree.stat(path)?.filter(|now| now.is_same_version(&built)))
    }

    /// Checks that the run does not have its file at `path` open for writing.
    pub(super) fn check_not_being_written(&self, path: &Path) -> Tried {
        // Where the kernel will not say, the file's times have to do.
        let is_open = self.tree.open(path).and_then(self.project.has_writers).unwrap_or(false);
        if is_open { Err(Setback::Busy) } else { Ok(()) }
    }

    /// Returns where to build the next version of `path`, so that the run is least likely to come upon it.
    fn draft_for(&self, path: &Path) -> PathBuf {
        // Git keeps out of a file for as long as this name is taken.
        if self.repository_of(path).is_some() {
            return path.with_added_extension("lock");
        }
        let name = self.start().draft_name();
        if !self.has_overlay() {
            return Path::new("/").join(name);
        }
        if let Some((root, ())) = self.roots.enclosing(path)
            && let git = root.join(".git")
            && !self.builds_beside
            && self.run.reach(&git) == Reach::Staged
            && self.view.has_folder(&git)
        {
            return git.join(name);
        }
        path.with_file_name(name)
    }

    fn build(&self, path: &Path, draft: &Path, new: &NewVersion) -> io::Result<()> {
        let from = match new.source {
            Source::Content(content) => return fill(&self.view.create(draft)?, content, &new.stat),
            Source::Live => &self.live,
            Source::Tree(tree) => tree,
        };
        let before = from.stat(path)?;
        // Copies are not synced: those that the run leaves alone are dropped again.
        let mut unsynced = Unsynced::default();
        Copier { from, to: &self.view, unsynced: &mut unsynced }
            .copy_entry(path, &new.stat, draft)?;
        if from.stat(path)? != before {
            return Err(io::ErrorKind::Interrupted.into());
        }
        Ok(())
    }

    /// Moves the `draft` to `path`, and returns the `stat` that it had in the stage's tree.
    fn swap_in(
        &self,
        path: &Path,
        draft: &Path,
        run: &RunsVersion,
        new: &NewVersion,
    ) -> Tried<FileStat> {
        let built = self.tree.stat(draft)?.ok_or(Setback::Busy)?;
        let Some(shown) = run.shown else {
            return match self.rename(draft, path, RenameFlags::NOREPLACE) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(Setback::Busy),
                renamed => Ok(renamed.map(|()| built)?),
            };
        };
        self.exchange(path, draft, &shown, run.staged)?;

        // The old inode is out of the run's sight now, so it can be rewritten, and take its place again.
        // A program that has it open, or watches it, then follows the edit as it would outside.
        if let (true, Source::Content(content)) = (new.is_in_place, new.source)
            && let Ok(old) = self.view.open_for_writing(draft)
        {
            fill(&old, content, &new.stat)?;
            drop(old);
            let rewritten = self.tree.stat(draft)?.ok_or(Setback::Busy)?;
            return match self.exchange(path, draft, &built, Staged::Present(built)) {
                Ok(()) => Ok(rewritten),
                // The run has begun to edit the new version.
                Err(Setback::Busy) => Ok(built),
                Err(setback) => Err(setback),
            };
        }
        Ok(built)
    }

    /// Exchanges the `draft` with `path`, unless that is no longer as it was `shown`.
    fn exchange(&self, path: &Path, draft: &Path, shown: &FileStat, staged: Staged) -> Tried {
        let live = self.live.stat(path)?;
        let is_copied_up = self.tree.lower_showing(path).is_some();
        // The last event is then the one that says that something has been moved *to* `path`.
        self.rename(path, draft, RenameFlags::EXCHANGE)?;
        let Some(displaced) = self.tree.stat(draft)? else { return Ok(()) };

        let is_as_shown = match staged {
            Staged::Present(staged) if is_copied_up => staged.looks_like(&displaced),
            Staged::Present(staged) => staged.is_same_version(&displaced),
            // The exchange has copied the live file up, which the user may be writing again by now.
            Staged::Lower => {
                shown.looks_like(&displaced)
                    || self.live.stat(path)? != live
                    || live.is_some_and(|live| live.looks_like(&displaced))
            }
            Staged::Absent => false,
        };
        if is_as_shown && self.check_not_being_written(draft).is_ok() {
            return Ok(());
        }
        self.rename(path, draft, RenameFlags::EXCHANGE)?;
        Err(Setback::Busy)
    }

    /// Renames in the view. Where the file system lacks the flag, the draft simply replaces the file.
    fn rename(&self, from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
        match self.view.rename(from, &self.view, to, flags) {
            Err(error)
                if error.kind() == io::ErrorKind::InvalidInput
                    && flags == RenameFlags::EXCHANGE =>
            {
                self.view.rename(to, &self.view, from, RenameFlags::empty())
            }
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {
                self.view.rename(from, &self.view, to, RenameFlags::empty())
            }
            renamed => renamed,
        }
    }

    /// Tells the run's watchers that `path` is gone, which an overlay shows already, by making and removing it.
    pub(super) fn announce_removal(&self, path: &Path, is_folder: bool) {
        if self.repository_of(path).is_some() || is_temporary(path) {
            return;
        }
        // If either step fails, the run has just made something there, which must stay.
        if is_folder {
            let _ = self
                .view
                .make_folder(path, 0o700)
                .and_then(|()| self.view.remove_empty_folder(path));
        } else if self.view.create(path).is_ok() {
            let _ = self.view.unlink(path);
        }
    }
}

/// Gives `file` this content, and the mode and time of `stat`.
fn fill(file: &File, content: &[u8], stat: &FileStat) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.set_permissions(Permissions::from_mode(stat.mode))?;
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_nanos(stat.modified.max(0) as u64))
}
