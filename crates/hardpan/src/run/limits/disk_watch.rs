//! Deciding when to measure the folders on disk that take a run's writes.

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::disk_usage::{ClosedFolders, measure};

/// After a walk, hardpan rests this many times as long as the walk took.
const REST_FACTOR: u32 = 10;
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
    /// When the next walk is due that opens closed folders too.
    next_full_walk: Instant,
    /// How many walks have failed since the last full one that did not.
    failed_walks: u32,
    /// Why they cannot be measured, until that has been reported.
    failure: Option<io::Error>,
}

impl DiskWatch {
    pub(super) fn new(folders: Vec<PathBuf>) -> io::Result<Self> {
        let at_start = measure(&folders, ClosedFolders::Open)?;
        let now = Instant::now();
        Ok(Self {
            folders,
            at_start,
            next_walk: now,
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
        if start < self.next_walk && !has_ended {
            return false;
        }

        let is_full = has_ended || start >= self.next_full_walk;
        let closed = if is_full { ClosedFolders::Open } else { ClosedFolders::Skip };
        let stored = measure(&self.folders, closed);
        self.next_walk = Instant::now() + start.elapsed() * REST_FACTOR;

        match stored {
            Ok(stored) => {
                if is_full {
                    self.failed_walks = 0;
                    self.next_full_walk = Instant::now() + BETWEEN_FULL_WALKS;
                }
                stored.saturating_sub(self.at_start) > room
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

    /// Why the folders cannot be measured. This returns it once.
    pub(super) fn take_failure(&mut self) -> Option<io::Error> {
        self.failure.take()
    }
}
