//! Deciding when to measure the folders on disk that take a run's writes.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::disk_usage::{ClosedFolders, measure};

/// After a walk, hardpan rests this many times as long as the walk took.
const REST_FACTOR: u32 = 10;
/// While the file system's free space shows that the run cannot be near its limit, hardpan rests this
/// many times as long instead. It still walks, since others may free as much as the run takes.
const IDLE_REST_FACTOR: u32 = 1000;
/// The run could notice that a folder of its own is open for a moment, so most walks leave them closed.
const BETWEEN_FULL_WALKS: Duration = Duration::from_millis(200);
/// A walk can fail because the run changes a mode under it. So many in a row are no accident.
const MOST_FAILED_WALKS: u32 = 5;

/// Measures how much a run has added to some folders.
pub(super) struct DiskWatch {
    folders: Vec<PathBuf>,
    /// The bytes that they held when the run started.
    at_start: u64,
    next_walk: Instant,
    /// When the next walk is due even if no space has been taken.
    next_idle_walk: Instant,
    /// The bytes that the last full walk found added.
    added: u64,
    /// The free bytes on the folders' file system at the last check, unless that could not be told.
    free: Option<u64>,
    /// How many bytes anyone has been seen to take on that file system since the last full walk began.
    taken: u64,
    /// When the next walk is due that opens closed folders too.
    next_full_walk: Instant,
    /// How many walks have failed since the last full one that did not.
    failed_walks: u32,
    /// Why they cannot be measured, until that has been reported.
    failure: Option<io::Error>,
}

impl DiskWatch {
    pub(super) fn new(folders: Vec<PathBuf>) -> io::Result<Self> {
        let free = free_space(&folders);
        let at_start = measure(&folders, ClosedFolders::Open)?;
        let now = Instant::now();
        Ok(Self {
            folders,
            at_start,
            next_walk: now,
            next_idle_walk: now,
            added: 0,
            free,
            taken: 0,
            next_full_walk: now + BETWEEN_FULL_WALKS,
            failed_walks: 0,
            failure: None,
        })
    }

    /// Whether the run is seen to have added more than `room` bytes, or cannot be measured.
    pub(super) fn exceeds(&mut self, room: u64, has_ended: bool) -> bool {
        if self.failed_walks >= MOST_FAILED_WALKS {
            return true;
        }
        let start = Instant::now();
        self.note_free_space();
        let is_urgent = self.failed_walks > 0 || self.taken >= room.saturating_sub(self.added) / 2;
        let due = if is_urgent { self.next_walk } else { self.next_idle_walk };
        if start < due && !has_ended {
            return false;
        }

        let is_full = has_ended || start >= self.next_full_walk;
        let closed = if is_full { ClosedFolders::Open } else { ClosedFolders::Skip };
        let stored = measure(&self.folders, closed);
        self.next_walk = Instant::now() + start.elapsed() * REST_FACTOR;
        self.next_idle_walk = Instant::now() + start.elapsed() * IDLE_REST_FACTOR;

        match stored {
            Ok(stored) => {
                let added = stored.saturating_sub(self.at_start);
                if is_full {
                    self.added = added;
                    self.taken = 0;
                    self.failed_walks = 0;
                    self.next_full_walk = Instant::now() + BETWEEN_FULL_WALKS;
                }
                added > room
            }
            Err(error) if has_ended || self.failed_walks + 1 == MOST_FAILED_WALKS => {
                self.failed_walks = MOST_FAILED_WALKS;
                self.failure = Some(error);
                true
            }
            // The next walk will tell.
            Err(_) => {
                self.failed_walks += 1;
                false
            }
        }
    }

    /// How many bytes the run has added at most, going by the last walk and by free space since.
    pub(super) fn estimate(&self) -> u64 {
        self.added.saturating_add(self.taken)
    }

    fn note_free_space(&mut self) {
        let free = free_space(&self.folders);
        let fall = match (self.free, free) {
            (Some(before), Some(now)) => before.saturating_sub(now),
            // What cannot be told counts as a reason to walk.
            _ => u64::MAX,
        };
        self.taken = self.taken.saturating_add(fall);
        self.free = free;
    }

    /// Why the folders cannot be measured. This returns it once.
    pub(super) fn take_failure(&mut self) -> Option<io::Error> {
        self.failure.take()
    }
}

/// The free bytes on the file system of `folders`, which are all in the state folder.
fn free_space(folders: &[PathBuf]) -> Option<u64> {
    let space = rustix::fs::statvfs(folders.first()?).ok()?;
    // A file system that does not count its blocks says that it has none.
    if space.f_blocks == 0 { None } else { Some(space.f_bfree * space.f_frsize) }
}
