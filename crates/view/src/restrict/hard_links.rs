//! Recognising hard links to files that a run must not change.
//!
//! A read-only mount protects a path, and not the inode. If a protected file has a second name under a
//! `write` grant, a run could change it through that.

use std::collections::HashSet;
use std::fs::{DirEntry, Metadata};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::Path;

use hardpan_host::{Unreadable, is_absent, walk};
use rustix::fs::{Access, access};
use rustix::io::Errno;

/// The folders in hardpan's state that hold the content of staged files. A hard link to one of those
/// files grants nothing.
const CONTENT_FOLDERS: [&str; 6] = ["tree", "work", "bases", "displaced", "homes", "throwaways"];

/// The protected files that have a second name somewhere.
#[derive(Default)]
pub(super) struct HardLinks {
    /// Their device and inode numbers.
    files: HashSet<(u64, u64)>,
    /// Their inode numbers alone, which is all that a folder's listing gives.
    inodes: HashSet<u64>,
    /// Whether a protected folder could not be searched. Any file with a second name may then be in it.
    is_incomplete: bool,
    /// Whether a run could write to one of the files, if it had a name for it.
    has_writable: bool,
}

impl HardLinks {
    /// Adds the file at `top`, or the files in that folder.
    pub(super) fn add(&mut self, top: &Path) {
        self.add_except(top, &[]);
    }

    /// Adds the files in one of hardpan's state folders, apart from staged content.
    pub(super) fn add_state_folder(&mut self, top: &Path) {
        self.add_except(top, &CONTENT_FOLDERS);
    }

    /// Adds hardpan's binary. While it runs, the kernel refuses writes to it (ETXTBSY).
    pub(super) fn add_running_program(&mut self, program: &Path) {
        let had_writable = self.has_writable;
        self.add(program);
        self.has_writable = had_writable;
    }

    fn add_except(&mut self, top: &Path, skipped_names: &[&str]) {
        let top = match top.canonicalize() {
            Ok(top) => top,
            // A loop of symlinks leads to no file.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::LOOP) => return,
            Err(error) => return self.note_failure(&Unreadable::new(top, error)),
        };
        if !top.is_dir() {
            return self.add_file(&top);
        }

        let mut entries = walk(&top);
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if skipped_names.iter().any(|name| entry.file_name() == *name) => {
                    entries.skip_contents(&entry);
                }
                Ok(entry) if entry.file_type().is_file() => self.add_file(entry.path()),
                Ok(_) => {}
                Err(unreadable) => self.note_failure(&unreadable),
            }
        }
    }

    fn add_file(&mut self, path: &Path) {
        let metadata = match path.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) => return self.note_failure(&Unreadable::new(path, error)),
        };
        if !has_second_name(&metadata) {
            return;
        }
        self.files.insert((metadata.dev(), metadata.ino()));
        self.inodes.insert(metadata.ino());

        // The owner of a file can make it writable with `chmod`.
        let is_own = metadata.uid() == rustix::process::geteuid().as_raw();
        if is_own || access(path, Access::WRITE_OK).is_ok() {
            self.has_writable = true;
        }
    }

    fn note_failure(&mut self, unreadable: &Unreadable) {
        if !is_absent(&unreadable.cause) && !unreadable.is_out_of_reach() {
            self.is_incomplete = true;
        }
    }

    /// Whether `path` may be another name of a protected file. A path that cannot be looked at is gone,
    /// or is in a folder for which [`Self::may_be_hidden_in`] holds.
    pub(super) fn may_include(&self, path: &Path) -> bool {
        let Ok(metadata) = path.symlink_metadata() else { return false };
        self.files.contains(&(metadata.dev(), metadata.ino()))
            || (self.is_incomplete && has_second_name(&metadata))
    }

    /// Whether a folder's entry may be another name of a protected file. For most entries this takes no
    /// system call.
    pub(super) fn may_include_entry(&self, entry: &DirEntry) -> bool {
        let is_candidate = self.is_incomplete || self.inodes.contains(&entry.ino());
        is_candidate && self.may_include(&entry.path())
    }

    /// Whether a run could find a name of a protected file in `folder`, where hardpan cannot look for it.
    pub(super) fn may_be_hidden_in(&self, folder: &Path) -> bool {
        (self.has_writable || self.is_incomplete)
            && folder.is_dir()
            && access(folder, Access::READ_OK | Access::EXEC_OK).is_err()
            && !Unreadable::keeps_out(folder)
    }
}

fn has_second_name(metadata: &Metadata) -> bool {
    metadata.is_file() && metadata.nlink() > 1
}
