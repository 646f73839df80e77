//! Waits for the live git to let go of a lock file.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::files::Tree;

/// How long a decision waits for a lock. Git itself waits as long for that of `packed-refs`.
pub(crate) const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(2);

/// Returns whether `lock` was free within `limit`. `live` must have no cache of what it has found.
pub(crate) fn wait_for_lock(live: &Tree, lock: &Path, limit: Duration) -> io::Result<bool> {
    let start = Instant::now();
    while live.stat(lock)?.is_some() {
        if start.elapsed() >= limit {
            return Ok(false);
        }
        std::thread::sleep(PAUSE);
    }
    Ok(true)
}
