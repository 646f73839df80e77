//! Threads that are started as work comes, and a queue for what they cannot take yet.

use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

/// A thread ends once it has had nothing to do for this long.
const TIME_TO_IDLE: Duration = Duration::from_secs(2);
/// A review recurses into folders, as deep as a stage's limit on nesting. This is what a main thread has.
const STACK_SIZE: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

/// Does each job on another thread, in the order in which they came.
pub(super) struct Workers {
    most_threads: usize,
    state: Mutex<State>,
    has_job: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    /// How many of those threads are in a job.
    busy: usize,
    /// Whether a job is about to come, so that no thread may end.
    is_reserved: bool,
}

impl Workers {
    pub(super) fn new(most_threads: usize) -> Arc<Self> {
        Arc::new(Self { most_threads, state: Mutex::default(), has_job: Condvar::new() })
    }

    /// Whether a job that came now would have to wait for another.
    pub(super) fn is_full(&self) -> bool {
        let state = self.lock();
        state.busy + state.jobs.len() >= self.most_threads
    }

    /// Starts a thread for the next job, if none is free and there may be more.
    pub(super) fn reserve(self: &Arc<Self>) -> io::Result<()> {
        let mut state = self.lock();
        let is_short = state.busy + state.jobs.len() >= state.threads;
        if is_short && state.threads < self.most_threads {
            let workers = self.clone();
            thread::Builder::new().stack_size(STACK_SIZE).spawn(move || workers.work())?;
            state.threads += 1;
        }
        state.is_reserved = true;
        Ok(())
    }

    /// Queues the job that [`Self::reserve`] was called for.
    pub(super) fn add(&self, job: impl FnOnce() + Send + 'static) {
        let mut state = self.lock();
        state.is_reserved = false;
        state.jobs.push_back(Box::new(job));
        drop(state);
        self.has_job.notify_one();
    }

    fn work(&self) {
        let mut state = self.lock();
        loop {
            let waited =
                self.has_job.wait_timeout_while(state, TIME_TO_IDLE, |state| state.jobs.is_empty());
            state = waited.expect("no holder panics").0;
            let job = match state.jobs.pop_front() {
                Some(job) => job,
                None if state.is_reserved => continue,
                None => break,
            };
            state.busy += 1;
            drop(state);
            // A panic has been printed, and the job's reply has told the client as it was dropped.
            let _ = catch_unwind(AssertUnwindSafe(job));
            state = self.lock();
            state.busy -= 1;
        }
        state.threads -= 1;
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}
