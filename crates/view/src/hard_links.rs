//! Finding the other names of files that a run must not change.

use std::collections::HashSet;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};

use hardpan_host::{Unreadable, if_present};
use rustix::fs::{Access, access};

/// The folders of the state that hold files' content. A link to one of those grants nothing.
const CONTENT: [&str; 6] = ["tree", "work", "bases", "displaced", "homes", "throwaways"];

/// The protected files that have a second name somewhere.
#[derive(Default)]
pub(super) struct HardLinks {
    /// By device and inode.
    files: HashSet<(u64, u64)>,
    /// The same without the device, which a listing does not give.
    inodes: HashSet<u64>,
    /// A protected folder could not be searched, so any file with a second name may be in it.
    is_incomplete: bool,
    /// A run could write to one of the files, if it had a name for it.
    has_writable: bool,
}

impl HardLinks {
    /// Adds the file at `top`, or those in that folder.
    pub(super) fn add(&mut self, top: &Path) {
        self.add_except(top, &[]);
    }

    /// The same for a state folder.
    pub(super) fn add_state(&mut self, top: &Path) {
        self.add_except(top, &CONTENT);
    }

    /// The same for the program that is running. The kernel refuses writes to it.
    pub(super) fn add_running(&mut self, program: &Path) {
        let had_writable = self.has_writable;
        self.add(program);
        self.has_writable = had_writable;
    }

    fn add_except(&mut self, top: &Path, skipped: &[&str]) {
        let mut waiting = match top.canonicalize() {
            Ok(top) => vec![top],
            // A ring of links leads to no file.
            Err(error) if is_loop(&error) => return,
            Err(error) => return self.note_failure(top, error),
        };
        while let Some(path) = waiting.pop() {
            match self.look_at(&path, skipped) {
                Ok(children) => waiting.extend(children),
                Err(error) => self.note_failure(&path, error),
            }
        }
    }

    fn note_failure(&mut self, path: &Path, error: io::Error) {
        let found: Result<Option<()>, Unreadable> = if_present(path, Err(error));
        self.is_incomplete |= found.is_err();
    }

    /// Notes a file, or returns a folder's children.
    fn look_at(&mut self, path: &Path, skipped: &[&str]) -> io::Result<Vec<PathBuf>> {
        let found = path.symlink_metadata()?;
        if has_second_name(&found) {
            self.files.insert((found.dev(), found.ino()));
            self.inodes.insert(found.ino());
            let is_own = found.uid() == rustix::process::geteuid().as_raw();
            self.has_writable |= is_own || access(path, Access::WRITE_OK).is_ok();
        }
        let mut children = Vec::new();
        if found.is_dir() {
            for child in fs::read_dir(path)? {
                let child = child?;
                if !skipped.iter().any(|name| child.file_name() == *name) {
                    children.push(child.path());
                }
            }
        }
        Ok(children)
    }

    /// Whether `path` may be another name of a protected file. One that cannot be looked at is gone,
    /// or in a folder for which [`Self::may_hide_in`] holds.
    pub(super) fn may_include(&self, path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|found| {
            self.files.contains(&(found.dev(), found.ino()))
                || self.is_incomplete && has_second_name(&found)
        })
    }

    /// The same, which for most entries takes no system call.
    pub(super) fn may_include_entry(&self, entry: &DirEntry) -> bool {
        (self.is_incomplete || self.inodes.contains(&entry.ino()))
            && self.may_include(&entry.path())
    }

    /// Whether a run could find such a name in `folder`, where hardpan cannot look for it.
    pub(super) fn may_hide_in(&self, folder: &Path) -> bool {
        (self.has_writable || self.is_incomplete)
            && folder.is_dir()
            && access(folder, Access::READ_OK | Access::EXEC_OK).is_err()
            && !Unreadable::keeps_out(folder)
    }
}

fn has_second_name(found: &Metadata) -> bool {
    found.is_file() && found.nlink() > 1
}

fn is_loop(error: &io::Error) -> bool {
    rustix::io::Errno::from_io_error(error) == Some(rustix::io::Errno::LOOP)
}
