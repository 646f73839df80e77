//! Deciding when a run's envelope is read again, and letting its clients wait for that.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use hardpan_envelope::{Envelope, Flags};

use super::reading::Reading;
use super::stamps::Stamps;
use crate::workspace::Workspace;

/// How often the files are looked at. It is a little less than the rest between a quiet run's checks,
/// so that each of those looks. A run that is over sooner never does.
const LOOK_INTERVAL: Duration = Duration::from_millis(180);
/// The files are read once they have stayed the same for this long, so that a save is taken whole.
const TIME_TO_SETTLE: Duration = Duration::from_millis(250);
/// Files that never settle are read after this long, but nothing lasting is taken from them.
const LONGEST_WAIT: Duration = Duration::from_millis(750);
/// A problem can end with no change to a stamp, as when a file is closed. So it is read again this often.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

/// The files of one run's envelope. The floor's thread applies their changes, and clients wait for that.
pub(crate) struct EnvelopeWatch<'a> {
    workspace: &'a Workspace,
    flags: &'a Flags,
    started: &'a Envelope,
    state: Mutex<State>,
    applied: Condvar,
}

struct State {
    /// The lasting envelope of the last reading, once there has been one.
    last: Option<Envelope>,
    /// The stamps at the last look, once there has been one.
    stamps: Option<Stamps>,
    next_look: Instant,
    /// When to read the files even if their stamps stay the same.
    next_reading: Option<Instant>,
    /// A change that has been seen, and not applied yet.
    change: Option<Change>,
    /// How many readings have been applied.
    readings: u64,
    has_ended: bool,
}

#[derive(Clone, Copy)]
struct Change {
    first_seen: Instant,
    last_seen: Instant,
}

impl<'a> EnvelopeWatch<'a> {
    /// Looks at nothing yet. `started` is the envelope that the run was given, with these `flags`.
    pub(super) fn new(workspace: &'a Workspace, flags: &'a Flags, started: &'a Envelope) -> Self {
        let state = State {
            last: None,
            stamps: None,
            next_look: Instant::now() + LOOK_INTERVAL,
            next_reading: None,
            change: None,
            readings: 0,
            has_ended: false,
        };
        Self { workspace, flags, started, state: Mutex::new(state), applied: Condvar::new() }
    }

    /// Waits until each edit that was saved before this call has reached the run, or the run has ended.
    pub(crate) fn catch_up(&self) {
        let mut state = self.lock();
        self.look(&mut state);
        if state.change.is_some() {
            let seen = state.readings;
            let is_waiting = |state: &mut State| state.readings == seen && !state.has_ended;
            drop(self.applied.wait_while(state, is_waiting).expect("no holder panics"));
        }
    }

    /// Ends every wait.
    pub(crate) fn end(&self) {
        self.lock().has_ended = true;
        self.applied.notify_all();
    }

    /// Whether no change is waiting to be read.
    pub(super) fn is_quiet(&self) -> bool {
        self.lock().change.is_none()
    }

    /// Looks at the files if that is due, and calls `apply` if it is time to read them.
    pub(super) fn poll(&self, apply: impl FnOnce(&Reading)) {
        let mut state = self.lock();
        if state.change.is_some() || state.next_look <= Instant::now() {
            self.look(&mut state);
        }
        let is_due = match state.change {
            Some(change) => change.has_settled() || change.is_overdue(),
            None => state.next_reading.is_some_and(|time| time <= Instant::now()),
        };
        if !is_due {
            return;
        }

        let mut reading = self.read(&state);
        // A save may have begun during the reading.
        self.look(&mut state);
        match state.change {
            Some(change) if change.has_settled() => state.change = None,
            Some(change) if change.is_overdue() => {
                reading.lasting = self.last(&state).clone();
                state.change = Some(Change { first_seen: Instant::now(), ..change });
            }
            Some(_) => return,
            None => {}
        }

        apply(&reading);
        let has_problems = !reading.problems.is_empty();
        state.next_reading = has_problems.then(|| Instant::now() + RETRY_INTERVAL);
        // If the envelope now names other profiles, the next look takes their files for a change.
        state.last = Some(reading.lasting);
        state.readings += 1;
        self.applied.notify_all();
    }

    /// Reads the files without waiting for them to settle, for a run that has ended.
    pub(super) fn read_at_once(&self) -> Reading {
        self.read(&self.lock())
    }

    /// Notes whether the files have changed since the last look.
    fn look(&self, state: &mut State) {
        let now = Instant::now();
        let stamps = Stamps::of(self.last(state));
        let has_changed = match &state.stamps {
            Some(known) => *known != stamps,
            // The run's start took no stamps, so the first look compares the texts. File times can be
            // too coarse to show an edit that comes just after it, so they are read once more.
            None => {
                state.next_reading = Some(now + TIME_TO_SETTLE);
                !self.read(state).is_same_as(self.started)
            }
        };
        if has_changed {
            let first_seen = state.change.map_or(now, |change| change.first_seen);
            state.change = Some(Change { first_seen, last_seen: now });
        }
        state.stamps = Some(stamps);
        state.next_look = now + LOOK_INTERVAL;
    }

    fn read(&self, state: &State) -> Reading {
        Reading::take(self.workspace, self.flags, self.last(state))
    }

    fn last<'s>(&'s self, state: &'s State) -> &'s Envelope {
        state.last.as_ref().unwrap_or(self.started)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

impl Change {
    fn has_settled(self) -> bool {
        self.last_seen.elapsed() >= TIME_TO_SETTLE
    }

    fn is_overdue(self) -> bool {
        self.first_seen.elapsed() >= LONGEST_WAIT
    }
}
