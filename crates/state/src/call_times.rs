//! When a tool has been called, which is what its `max_calls` is checked against.
//!
//! The file is a row of slots of eight bytes. The first is a header, and each of the others is the time
//! of an allowed call, the oldest first. A limit of N calls needs only the Nth time from the end, so a
//! check costs the same however many there are.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::error::{Error, failed};
use crate::files::{hashed_name, make_folders};
use crate::folder::WorkspaceState;

const SLOT_BYTES: u64 = 8;
const HEADER: [u8; SLOT_BYTES as usize] = *b"rate 1\n\0";
/// How many times are kept beyond what the limits need, in case they are raised.
const SPARE_TIMES: u64 = 4096;

/// The times of one tool's calls, locked against other callers until dropped.
pub struct CallTimes {
    path: PathBuf,
    file: File,
    /// How many times the file has.
    count: u64,
}

impl WorkspaceState {
    /// Opens and locks the times of a tool's calls, waiting for any other caller.
    pub fn call_times(&self, tool: &str) -> Result<CallTimes, Error> {
        let folder = self.folder().join("rates");
        let path = folder.join(hashed_name(tool));
        let file = open_locked(&folder, &path).map_err(failed("lock", &path))?;

        let length = file.metadata().map_err(failed("read", &path))?.len();
        if length < SLOT_BYTES {
            file.write_all_at(&HEADER, 0).map_err(failed("write", &path))?;
            return Ok(CallTimes { path, file, count: 0 });
        }

        let header = read_slot(&file, 0).map_err(failed("read", &path))?;
        if header != HEADER {
            return Err(Error::Format { path, found: header.escape_ascii().to_string() });
        }
        Ok(CallTimes { path, file, count: length / SLOT_BYTES - 1 })
    }
}

impl CallTimes {
    /// The time of the `n`th latest call, counted from 1, or `None` if there were fewer.
    pub fn nth_latest(&self, n: u64) -> Result<Option<SystemTime>, Error> {
        let Some(index) = self.count.checked_sub(n) else { return Ok(None) };
        let slot = read_slot(&self.file, offset_of(index)).map_err(failed("read", &self.path))?;
        Ok(Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(u64::from_le_bytes(slot))))
    }

    /// Counts a call, and forgets those that no limit of up to `most` calls needs.
    pub fn add(mut self, most: u64, now: SystemTime) -> Result<(), Error> {
        // A clock that is set to before 1970 counts as 1970.
        let since_1970 = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let slot = (since_1970.as_nanos() as u64).to_le_bytes();
        self.file
            .write_all_at(&slot, offset_of(self.count))
            .map_err(failed("write", &self.path))?;
        self.count += 1;

        let kept = most + SPARE_TIMES;
        if self.count > 2 * kept {
            self.keep_latest(kept).map_err(failed("write", &self.path))?;
        }
        Ok(())
    }

    /// Moves the latest `kept` times to the front, and cuts off the rest. There must be at least twice
    /// as many.
    fn keep_latest(&self, kept: u64) -> io::Result<()> {
        // The two ranges do not overlap, so a kill in between leaves the latest times in place.
        let mut latest = vec![0; (kept * SLOT_BYTES) as usize];
        self.file.read_exact_at(&mut latest, offset_of(self.count - kept))?;
        self.file.write_all_at(&latest, offset_of(0))?;
        self.file.set_len(offset_of(kept))
    }
}

fn open_locked(folder: &Path, path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).truncate(false);

    let file = match options.open(path) {
        Ok(file) => file,
        // The folder is made at the first call. Any other cause fails again, and is reported then.
        Err(_) => {
            make_folders(folder).map_err(io::Error::other)?;
            options.open(path)?
        }
    };
    file.lock()?;
    Ok(file)
}

/// Where in the file the time with this index is. The oldest has index 0.
fn offset_of(index: u64) -> u64 {
    (index + 1) * SLOT_BYTES
}

fn read_slot(file: &File, offset: u64) -> io::Result<[u8; SLOT_BYTES as usize]> {
    let mut slot = [0; SLOT_BYTES as usize];
    file.read_exact_at(&mut slot, offset)?;
    Ok(slot)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::folder::State;

    #[test]
    fn the_latest_times_are_kept_and_the_file_stays_small() {
        let scratch = tempfile::tempdir().unwrap();
        let workspace = State::open(scratch.path()).unwrap().workspace("/project".as_ref());
        let at = |seconds| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);

        for second in 100..100 + 3 * SPARE_TIMES {
            let times = workspace.call_times("assign").unwrap();
            let expected = (second >= 103).then(|| at(second - 3));
            assert_eq!(times.nth_latest(3).unwrap(), expected, "at {second}");
            assert!(times.count <= 2 * (3 + SPARE_TIMES));
            times.add(3, at(second)).unwrap();
        }
    }
}
