//! A lock on an open file, and a wait for one that says what it is for.

use std::fs::{File, TryLockError};
use std::io;
use std::time::{Duration, Instant};

/// A shorter wait is not worth a word.
const SILENT_WAIT: Duration = Duration::from_millis(300);
const RETRY_INTERVAL: Duration = Duration::from_millis(2);
/// The interval once the wait has been announced.
const SLOW_RETRY_INTERVAL: Duration = Duration::from_millis(20);

/// Calls `try_lock` until it gives a lock. If that takes more than a moment, this calls `announce`, once.
pub fn wait_for<L, E>(
    mut try_lock: impl FnMut() -> Result<Option<L>, E>,
    announce: &dyn Fn(),
) -> Result<L, E> {
    let began = Instant::now();
    let mut interval = RETRY_INTERVAL;
    loop {
        if let Some(lock) = try_lock()? {
            return Ok(lock);
        }
        if interval == RETRY_INTERVAL && began.elapsed() > SILENT_WAIT {
            announce();
            interval = SLOW_RETRY_INTERVAL;
        }
        std::thread::sleep(interval);
    }
}

/// A file whose lock is held until this is dropped.
pub(crate) struct HeldLock(File);

impl HeldLock {
    /// Takes the exclusive lock, if it is free.
    pub(crate) fn try_on(file: File) -> Result<Self, TryLockError> {
        file.try_lock()?;
        Ok(Self(file))
    }

    /// Waits, as [`wait_for`] does, until `try_lock` succeeds on the file.
    pub(crate) fn wait(
        file: File,
        try_lock: fn(&File) -> Result<(), TryLockError>,
        announce: &dyn Fn(),
    ) -> io::Result<Self> {
        let try_once = || match try_lock(&file) {
            Ok(()) => Ok(Some(())),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        };
        wait_for(try_once, announce)?;
        Ok(Self(file))
    }
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        // A process that another thread is starting has a copy of the descriptor for a moment. If this
        // fails, the lock still ends when the last copy is closed.
        let _ = self.0.unlock();
    }
}
