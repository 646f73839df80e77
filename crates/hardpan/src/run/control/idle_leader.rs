//! Keeps the parent of a harness's last command for its next. Forking and ending one is a quarter of the
//! processor time of a short command.
//!
//! It is one more process in the run, so it is kept only for a moment.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hardpan_floor::{Joiner, PreparedJoin};

/// With the time between two checks, this is less than a run waits for its other processes at its end.
const KEPT_FOR: Duration = Duration::from_millis(50);

/// The place where one session leader can wait, and since when it has.
#[derive(Default)]
pub(super) struct IdleLeader<'a>(Mutex<Option<(PreparedJoin<'a>, Instant)>>);

impl<'a> IdleLeader<'a> {
    /// The parent for a command that has just come.
    pub(super) fn take_or_fork(&self, joiner: &'a Joiner) -> PreparedJoin<'a> {
        let kept = self.lock().take();
        match kept {
            Some((join, _)) if join.is_free_again() => join,
            _ => joiner.prepare(),
        }
    }

    pub(super) fn keep(&self, join: PreparedJoin<'a>) {
        *self.lock() = Some((join, Instant::now()));
    }

    pub(super) fn release_if_stale(&self) {
        self.lock().take_if(|(_, since)| since.elapsed() > KEPT_FOR);
    }

    fn lock(&self) -> MutexGuard<'_, Option<(PreparedJoin<'a>, Instant)>> {
        self.0.lock().expect("no holder panics")
    }
}
