//! Tells whether a run is in the middle of writing a file or a repository.
//!
//! This is no boundary. Whatever a run does meanwhile, the private copy is what is judged and
//! adopted. It only keeps half a file, or half a commit, from going live.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::clock::{self, TICK};
use crate::files::{FileStat, Kind, Tree};
use crate::manifest::{Conflict, Entry};
use crate::project::Project;

/// Looks for writes to a run's tree since some moment.
pub(crate) struct WriteCheck<'a> {
    project: &'a Project,
    tree: &'a Tree,
    /// That moment, in nanoseconds since 1970.
    since: i64,
}

impl<'a> WriteCheck<'a> {
    /// Looks for writes from now on.
    pub(crate) fn from_now(project: &'a Project, tree: &'a Tree) -> Self {
        Self { project, tree, since: clock::now() }
    }

    /// Whether a file was changed so lately that a further write could leave its `stat` as it is.
    pub(crate) fn is_fresh(&self, stat: &FileStat) -> bool {
        // A time far ahead comes from a clock that has been set back since, and says nothing.
        let tick = TICK.as_nanos() as i64;
        (self.since - tick..clock::now() + tick).contains(&stat.changed)
    }

    /// Whether the run has something else at `path` than `entry` says, or may be about to.
    pub(crate) fn is_file_in_mid_write(&self, path: &Path, entry: &Entry) -> bool {
        self.has_file_moved(path, entry) || (entry.is_staged_file() && self.has_writers(path))
    }

    /// Whether the run has, or may have, something else at `path` than `entry` says.
    pub(crate) fn has_file_moved(&self, path: &Path, entry: &Entry) -> bool {
        // What is in such a folder has no entries, and so is not copied.
        if entry.base.conflict == Some(Conflict::TooDeep) {
            return true;
        }
        self.tree.forget();
        let Ok(now) = self.tree.stat(path) else { return true };
        match (entry.staged, now.filter(|now| now.kind != Kind::Special)) {
            (None, None) => false,
            // What is in a folder that the run has locked cannot be known until it ends.
            (Some(staged), Some(_)) if staged.is_folder() => self.tree.open_folder(path).is_err(),
            (Some(staged), Some(now)) => staged != now || self.is_fresh(&now),
            (None, Some(_)) | (Some(_), None) => true,
        }
    }

    fn has_writers(&self, path: &Path) -> bool {
        // Where the kernel will not say, the file's times have to do.
        self.tree.open(path).and_then(self.project.has_writers).unwrap_or(false)
    }

    /// Whether the run's git holds a lock in the git directory `folder`, or has changed anything there.
    pub(crate) fn is_repository_in_mid_write(&self, folder: &Path) -> bool {
        self.tree.forget();
        let walked = self.tree.walk(folder, &mut |path, stat| {
            let is_lock = stat.is_file() && path.as_os_str().as_bytes().ends_with(b".lock");
            if is_lock || self.is_fresh(stat) {
                return Err(io::ErrorKind::ResourceBusy.into());
            }
            Ok(())
        });
        walked.is_err()
    }
}
