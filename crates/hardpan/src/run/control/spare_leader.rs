//! Has the parent of a harness's next command forked while its last one is still running.
//!
//! That fork is a sixth of the time of a short command. The spare is one more process in the run, so there
//! is one only during a burst of commands, and never under a limit that it could count towards.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hardpan_floor::{Joiner, PreparedJoin};

/// A command that comes within this time of the last one's end is part of a burst.
const BURST: Duration = Duration::from_millis(1);
/// A spare that has not been taken within this time is let go.
const KEPT_FOR: Duration = Duration::from_millis(20);

pub(super) struct SpareLeader<'a> {
    joiner: &'a Joiner,
    state: Mutex<State<'a>>,
}

#[derive(Default)]
struct State<'a> {
    spare: Option<(PreparedJoin<'a>, Instant)>,
    last_end: Option<Instant>,
    is_in_burst: bool,
}

impl<'a> SpareLeader<'a> {
    pub(super) fn new(joiner: &'a Joiner) -> Self {
        Self { joiner, state: Mutex::default() }
    }

    /// The parent for a command that has just come.
    pub(super) fn take(&self) -> PreparedJoin<'a> {
        let mut state = self.lock();
        state.is_in_burst = state.last_end.is_some_and(|end| end.elapsed() < BURST);
        let spare = state.spare.take();
        drop(state);
        match spare {
            // The last command may have killed it, with every other process.
            Some((join, _)) if join.is_waiting() => join,
            _ => self.joiner.prepare(),
        }
    }

    /// Asks for a spare, if another command is likely to follow at once.
    pub(super) fn replenish(&self) {
        let mut state = self.lock();
        if state.is_in_burst && state.spare.is_none() {
            state.spare = Some((self.joiner.prepare(), Instant::now()));
        }
    }

    pub(super) fn note_end(&self) {
        self.lock().last_end = Some(Instant::now());
    }

    pub(super) fn drop_if_stale(&self) {
        self.lock().spare.take_if(|(_, made)| made.elapsed() > KEPT_FOR);
    }

    fn lock(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().expect("no holder panics")
    }
}
