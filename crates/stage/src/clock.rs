//! The present time, and the present boot of the machine.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// A little more than the longest tick of the clock that file times come from. Before Linux 6.13, two
/// writes within one tick can leave a file with the same times.
pub(crate) const TICK: Duration = Duration::from_millis(12);

/// Returns the time since 1970. A clock that is set earlier than that gives zero.
pub(crate) fn since_1970() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or(Duration::ZERO)
}

/// Returns the time since 1970, but never the same one twice. Two threads can read the clock in one instant.
pub(crate) fn unique_since_1970() -> Duration {
    static LAST: Mutex<Duration> = Mutex::new(Duration::ZERO);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    *last = since_1970().max(*last + Duration::from_nanos(1));
    *last
}

/// Returns the present in nanoseconds since 1970, as a file's times are counted.
pub(crate) fn now() -> i64 {
    since_1970().as_nanos() as i64
}

/// Whether a file that changed at this `time` could be written again, and keep its `stat`.
pub(crate) fn is_within_tick(time: i64) -> bool {
    (now() - time).unsigned_abs() < TICK.as_nanos() as u64
}

/// Returns a name that differs after each start of the machine.
pub(crate) fn boot_id() -> String {
    static BOOT_ID: LazyLock<String> = LazyLock::new(|| {
        // A host that hides this can still stage. It only cannot tell a power failure from a kill.
        let id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        id.trim().to_owned()
    });
    BOOT_ID.clone()
}
