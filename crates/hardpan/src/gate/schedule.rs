//! Runs a gate's legs, several at once where that is allowed.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use super::leg::{Fence, Leg};
use super::report::LegReport;
use super::rounds;
use super::setup::Setup;
use crate::{Error, Notice};

/// Runs these legs, and returns their reports in the same order. No further leg starts after a
/// refusal or an error.
pub(super) fn run_legs(setup: &Setup, legs: &[&Leg]) -> Result<Vec<LegReport>, Error> {
    let schedule =
        Schedule { setup, legs, is_stopped: AtomicBool::new(false), finished: Mutex::default() };

    // An unfenced leg runs alone, or the witness would blame its writes on the legs beside it.
    let can_run_together =
        |one: &&Leg, other: &&Leg| one.fence != Fence::Unfenced && other.fence != Fence::Unfenced;
    let mut start = 0;
    for batch in legs.chunk_by(can_run_together) {
        schedule.run_batch(start, batch.len());
        start += batch.len();
    }
    setup.workspace.notify(Notice::Progress(legs.len(), legs.len()));

    let mut finished = schedule.finished.into_inner().expect("no holder panics");
    finished.sort_by_key(|leg| leg.index);
    finished.into_iter().map(|leg| leg.result).collect()
}

/// What the threads that run legs share.
struct Schedule<'a> {
    setup: &'a Setup<'a>,
    legs: &'a [&'a Leg],
    is_stopped: AtomicBool,
    finished: Mutex<Vec<FinishedLeg>>,
}

struct FinishedLeg {
    /// Its place in [`Schedule::legs`].
    index: usize,
    result: Result<LegReport, Error>,
}

impl Schedule<'_> {
    /// Runs `count` legs from the one at `start` on, and waits for all of them.
    fn run_batch(&self, start: usize, count: usize) {
        let next = AtomicUsize::new(start);
        let worker = || {
            while !self.is_stopped.load(Ordering::SeqCst) {
                let index = next.fetch_add(1, Ordering::SeqCst);
                if index >= start + count {
                    break;
                }
                self.run_one(index);
            }
        };

        // This thread is one of the workers, so a single job starts no thread, and needs no `init`.
        let workers = self.setup.gate.jobs.get().min(count);
        std::thread::scope(|scope| {
            for _ in 1..workers {
                scope.spawn(worker);
            }
            worker();
        });
    }

    fn run_one(&self, index: usize) {
        let result = rounds::run_leg(self.setup, self.legs[index]);

        let may_go_on = result.as_ref().is_ok_and(|report| report.refusals.is_empty());
        if !may_go_on {
            self.is_stopped.store(true, Ordering::SeqCst);
        }

        // The lock is held over the notice, so that the listener never sees the count go down.
        let mut finished = self.finished.lock().expect("no holder panics");
        finished.push(FinishedLeg { index, result });
        self.setup.workspace.notify(Notice::Progress(finished.len(), self.legs.len()));
    }
}
