//! What the threads that serve a run's clients have to know of the run, and it of them.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hardpan_floor::End;

pub(super) struct Progress {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// How many joined commands are running.
    commands: usize,
    /// When the last of them ended, or else when the run was ready.
    idle_since: Instant,
    /// How many checks have found the run within its limits.
    passed_checks: u64,
    /// How the sandbox has ended.
    end: Option<End>,
}

/// Counts as a running command until it is dropped.
pub(super) struct Busy<'a>(&'a Progress);

impl Progress {
    pub(super) fn new() -> Self {
        let state = State { commands: 0, idle_since: Instant::now(), passed_checks: 0, end: None };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub(super) fn begin_command(&self) -> Busy<'_> {
        self.lock().commands += 1;
        Busy(self)
    }

    /// For how long no joined command has been running. It is `None` while one is.
    pub(super) fn idle_time(&self) -> Option<Duration> {
        let state = self.lock();
        if state.commands == 0 { Some(state.idle_since.elapsed()) } else { None }
    }

    pub(super) fn note_passed_check(&self) {
        self.lock().passed_checks += 1;
        self.changed.notify_all();
    }

    pub(super) fn note_end(&self, end: End) {
        self.lock().end = Some(end);
        self.changed.notify_all();
    }

    /// Waits for the sandbox's end.
    pub(super) fn wait_for_end(&self) -> End {
        let waited = self.changed.wait_while(self.lock(), |state| state.end.is_none());
        waited.expect("no holder panics").end.expect("the sandbox has ended")
    }

    /// Waits for a check of the limits that begins after this call. Returns the sandbox's end if that
    /// comes first.
    pub(super) fn wait_for_check(&self) -> Option<End> {
        let state = self.lock();
        // The next check to pass may have begun already.
        let wanted = state.passed_checks + 2;
        let is_waiting = |state: &mut State| state.passed_checks < wanted && state.end.is_none();
        self.changed.wait_while(state, is_waiting).expect("no holder panics").end
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.commands -= 1;
        state.idle_since = Instant::now();
    }
}
