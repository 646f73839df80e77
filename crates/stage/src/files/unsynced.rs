//! Makes written files durable, with as few waits for the disk as is reasonable.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{fstat, fsync, syncfs};

/// Up to this many files are synced one by one. Syncing a whole file system costs only one wait, but
/// also writes out every other program's data.
const MOST_ONE_BY_ONE: usize = 24;

/// The files and folders that have yet to reach the disk.
#[derive(Default)]
pub(crate) struct Unsynced {
    /// Every file, as long as there are few.
    files: Vec<OwnedFd>,
    /// Once there are many, one file on each file system, by device number.
    file_systems: HashMap<u64, OwnedFd>,
}

impl Unsynced {
    pub(crate) fn add(&mut self, file: impl Into<OwnedFd>) -> io::Result<()> {
        self.files.push(file.into());
        if self.files.len() > MOST_ONE_BY_ONE || self.covers_file_systems() {
            for file in self.files.drain(..) {
                let device = fstat(&file)?.st_dev;
                self.file_systems.entry(device).or_insert(file);
            }
        }
        Ok(())
    }

    /// Whether whole file systems will be synced, so that more files on them add nothing.
    pub(crate) fn covers_file_systems(&self) -> bool {
        !self.file_systems.is_empty()
    }

    /// Waits until all that was added is on disk.
    pub(crate) fn sync(self) -> io::Result<()> {
        for file in &self.files {
            fsync(file)?;
        }
        for file in self.file_systems.values() {
            syncfs(file)?;
        }
        Ok(())
    }
}
