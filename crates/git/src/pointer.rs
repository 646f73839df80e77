//! Judges a `.git` file or symlink whose git directory does not point back.
//!
//! `git init --separate-git-dir` leaves such a one. But so can a run or an unpacked archive, naming any
//! repository of the user's. What tells them apart is inodes and their times, which neither can choose.

use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use hardpan_host::Unreadable;

use crate::index::SeenFile;
use crate::layout::{has_git_shape, is_bare, named_git_folder, named_worktree};
use crate::{Index, Repository};

/// How many entries of the index are compared with the files.
const SAMPLES: usize = 64;
/// The longest that git is taken to need from writing the `.git` file to filling the git directory.
const LONGEST_INIT: Duration = Duration::from_secs(2);

impl Repository {
    /// The repository that the `.git` in `worktree` names, whether or not it belongs there.
    ///
    /// Nothing of it may be shown to a run on this evidence alone.
    pub fn named_at(worktree: &Path) -> Result<Option<Self>, Unreadable> {
        let Some(git_folder) = named_git_folder(worktree)? else { return Ok(None) };
        let is_git_folder = has_git_shape(|name| git_folder.join(name).exists());
        Ok(is_git_folder.then(|| Self::with_git_folder(worktree, git_folder)))
    }

    /// Whether the git directory may have this working tree, since it has no other and is not bare.
    pub fn is_unclaimed(&self) -> Result<bool, Unreadable> {
        if self.git_folder.ends_with(".git") || self.git_folder != self.common_folder {
            return Ok(false);
        }
        Ok(named_worktree(&self.git_folder)?.is_none() && !is_bare(&self.common_folder)?)
    }

    /// Whether there is proof that the user's git has had these files as the repository's own.
    pub fn is_proven(&self) -> Result<bool, Unreadable> {
        Ok(self.was_made_with_pointer() || self.has_index_of_these_files()?)
    }

    /// Git writes the `.git` file of a new repository just before it makes the `objects` folder. Whatever
    /// names a repository that was there already is newer than that.
    fn was_made_with_pointer(&self) -> bool {
        // What cannot be looked at proves nothing, and not every file system keeps times of birth.
        let Ok(pointer) = self.worktree.join(".git").symlink_metadata() else { return false };
        let objects = self.git_folder.join("objects").metadata();
        let Ok(born) = objects.and_then(|objects| objects.created()) else { return false };
        let delay = born.duration_since(SystemTime::UNIX_EPOCH + ctime_of(&pointer));
        pointer.is_file() && delay.is_ok_and(|delay| delay < LONGEST_INIT)
    }

    /// One file would not do. A shell's prompt runs `git status` in an unpacked archive too, and that
    /// notes the inode of any file with the right content, such as a licence.
    fn has_index_of_these_files(&self) -> Result<bool, Unreadable> {
        let Some(index) = Index::read_live(self)? else { return Ok(false) };
        let files: Vec<_> = index.seen_files().collect();
        let step = files.len().div_ceil(SAMPLES).max(1);
        let sample: Vec<_> = files.iter().step_by(step).collect();
        let found = sample.iter().filter(|file| self.has_very_file(file)).count();
        Ok(found > 0 && 2 * found >= sample.len())
    }

    fn has_very_file(&self, seen: &SeenFile) -> bool {
        let path = self.worktree.join(OsStr::from_bytes(seen.path));
        // A symlink in place of a folder could lead to the repository's true working tree.
        let Some(folder) = path.parent() else { return false };
        if !folder.canonicalize().is_ok_and(|real| real == folder) {
            return false;
        }
        let Ok(file) = path.symlink_metadata() else { return false };

        // An inode's number is used again once its file is deleted, but by a file that is born later.
        let is_as_old = match file.created() {
            Ok(born) => born <= SystemTime::UNIX_EPOCH + seen.changed,
            Err(_) => ctime_of(&file) == seen.changed,
        };
        // The index has only the low 32 bits of the number.
        file.ino() as u32 == seen.inode && is_as_old
    }
}

fn ctime_of(file: &Metadata) -> Duration {
    Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}
