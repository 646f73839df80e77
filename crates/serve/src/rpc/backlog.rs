//! How much may be unanswered. Past that the server stops reading, and so the client's writes wait.

use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

const MOST_REQUESTS: usize = 10_000;
const MOST_BYTES: usize = 256 << 20;

/// The requests that have been read, and not answered.
#[derive(Default)]
pub(super) struct Backlog {
    load: Mutex<Load>,
    eased: Condvar,
}

#[derive(Default)]
struct Load {
    requests: usize,
    bytes: usize,
}

/// One request's part of the backlog, until this is dropped.
pub(super) struct Share {
    backlog: Arc<Backlog>,
    bytes: usize,
}

impl Backlog {
    /// Counts a request that came in this many `bytes`.
    pub(super) fn add(self: &Arc<Self>, bytes: usize) -> Share {
        let mut load = self.lock();
        load.requests += 1;
        load.bytes += bytes;
        Share { backlog: self.clone(), bytes }
    }

    /// Returns whether there is room for another request, after waiting at most this long for that.
    pub(super) fn wait_for_room(&self, time: Duration) -> bool {
        let is_full = |load: &mut Load| load.requests >= MOST_REQUESTS || load.bytes >= MOST_BYTES;
        let waited = self.eased.wait_timeout_while(self.lock(), time, is_full);
        !waited.expect("no holder panics").1.timed_out()
    }

    pub(super) fn wait_until_empty(&self) {
        drop(self.eased.wait_while(self.lock(), |load| load.requests > 0));
    }

    fn lock(&self) -> MutexGuard<'_, Load> {
        self.load.lock().expect("no holder panics")
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let mut load = self.backlog.lock();
        load.requests -= 1;
        load.bytes -= self.bytes;
        self.backlog.eased.notify_all();
    }
}
