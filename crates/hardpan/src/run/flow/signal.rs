//! How other threads wake the flow's, wait for it, and tell it that the run has ended.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, eventfd};

/// How long a request waits for the live edits before it to flow in.
const FLOW_PATIENCE: Duration = Duration::from_secs(10);
/// How long it waits if a decision is holding them up. That may be waiting for a person.
const PATIENCE_FOR_DECISIONS: Duration = Duration::from_millis(500);

/// The flow hears of a joined command's last writes within this time of its end.
const LAST_WRITES: Duration = Duration::from_millis(500);

/// A live path that a call has replaced, and the SHA-256 that it had.
type Replaced = (PathBuf, Option<String>);

/// What the flow's thread shares with the others.
#[derive(Default)]
pub(crate) struct FlowSignal {
    /// An eventfd that wakes the thread. A run that is over before the flow begins makes none.
    waker: OnceLock<OwnedFd>,
    has_ended: AtomicBool,
    rounds: Mutex<Rounds>,
    changed: Condvar,
    commands: Mutex<Commands>,
}

/// The commands that may be writing in the run.
#[derive(Default)]
struct Commands {
    /// The run's own.
    first: Vec<OsString>,
    /// The one that joined last, and when it ended.
    joined: Option<(Vec<OsString>, Option<Instant>)>,
}

/// Counts the requests to catch up.
#[derive(Default)]
struct Rounds {
    asked: u64,
    /// The last request that a step has answered.
    done: u64,
    /// The last that a step has tried to, though another command may have had the stage.
    tried: u64,
    /// The live paths that a call has replaced, and that the flow has yet to hear of.
    replaced: Vec<Replaced>,
    /// Those for which a call is waiting, and that the run does not have yet.
    unshown: BTreeSet<PathBuf>,
}

impl FlowSignal {
    /// Makes the signal of a run that begins with this command.
    pub(super) fn new(first: Vec<OsString>) -> Self {
        Self { commands: Mutex::new(Commands { first, joined: None }), ..Self::default() }
    }

    /// Notes that a command has joined the run, or with `ended`, that it has left.
    pub(crate) fn note_joined(&self, command: &[OsString], ended: Option<Instant>) {
        self.commands.lock().expect("no holder panics").joined = Some((command.to_vec(), ended));
    }

    /// The command that has most likely made the latest writes. This is only for the log.
    pub(super) fn likely_writer(&self) -> Vec<OsString> {
        let Commands { first, joined } = &*self.commands.lock().expect("no holder panics");
        match joined {
            Some((command, ended))
                if first.is_empty() || ended.is_none_or(|time| time.elapsed() < LAST_WRITES) =>
            {
                command.clone()
            }
            Some(_) | None => first.clone(),
        }
    }

    /// Makes the descriptor that wakes the flow's thread.
    pub(super) fn open(&self) -> io::Result<()> {
        let waker = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        self.waker.get_or_init(|| waker);
        Ok(())
    }

    pub(super) fn waker(&self) -> BorrowedFd<'_> {
        self.waker.get().expect("the signal is opened before the thread starts").as_fd()
    }

    /// Catches up on behalf of a command that has reached the run through its control socket.
    pub(crate) fn catch_up_for_client(&self) {
        self.catch_up(FLOW_PATIENCE, PATIENCE_FOR_DECISIONS);
    }

    /// Gives the run the paths that one of its calls has `replaced`. Returns those that it cannot be given now.
    pub(crate) fn bring_in(&self, replaced: Vec<Replaced>) -> Vec<PathBuf> {
        let mut paths: Vec<_> = replaced.iter().map(|(path, _)| path.clone()).collect();
        let mut rounds = self.lock();
        rounds.unshown.extend(paths.iter().cloned());
        rounds.replaced.extend(replaced);
        self.changed.notify_all();
        // The flow of a run that can make calls begins at once, if it has not yet.
        self.ask_and_wait(rounds, FLOW_PATIENCE, PATIENCE_FOR_DECISIONS);

        let mut rounds = self.lock();
        paths.retain(|path| rounds.unshown.remove(path));
        paths
    }

    pub(super) fn take_replaced(&self) -> Vec<Replaced> {
        std::mem::take(&mut self.lock().replaced)
    }

    pub(super) fn confirm_shown(&self, paths: &[PathBuf]) {
        let mut rounds = self.lock();
        for path in paths {
            rounds.unshown.remove(path);
        }
    }

    /// Sleeps for this long, unless a call is waiting for the flow.
    pub(super) fn pause(&self, time: Duration) {
        drop(
            self.changed.wait_timeout_while(self.lock(), time, |rounds| rounds.replaced.is_empty()),
        );
    }

    /// Waits until all that has happened so far has reached the run, but no longer than `patience`. If
    /// another command has the stage, it waits only for `patience_for_others` more.
    pub(super) fn catch_up(&self, patience: Duration, patience_for_others: Duration) {
        if self.waker.get().is_some() {
            self.ask_and_wait(self.lock(), patience, patience_for_others);
        }
    }

    fn ask_and_wait(
        &self,
        mut rounds: MutexGuard<Rounds>,
        patience: Duration,
        patience_for_others: Duration,
    ) {
        rounds.asked += 1;
        let asked = rounds.asked;
        self.wake();

        let is_untried = |rounds: &mut Rounds| rounds.tried < asked && !self.has_ended();
        let waited = self.changed.wait_timeout_while(rounds, patience, is_untried);
        let (rounds, timeout) = waited.expect("no holder panics");
        if !timeout.timed_out() {
            let is_undone = |rounds: &mut Rounds| rounds.done < asked && !self.has_ended();
            drop(self.changed.wait_timeout_while(rounds, patience_for_others, is_undone));
        }
    }

    /// Whether a request is waiting for a step.
    pub(super) fn is_awaited(&self) -> bool {
        let rounds = self.lock();
        rounds.tried < rounds.asked
    }

    /// Returns the number of the last request, which the step that follows will answer.
    pub(super) fn begin_step(&self) -> u64 {
        // An eventfd that nobody has written gives EAGAIN.
        let _ = rustix::io::read(self.waker(), &mut [0; 8]);
        self.lock().asked
    }

    pub(super) fn end_step(&self, asked: u64, is_done: bool) {
        let mut rounds = self.lock();
        rounds.tried = asked;
        if is_done {
            rounds.done = asked;
        }
        self.changed.notify_all();
    }

    /// Ends the flow, and every wait for it.
    pub(super) fn end(&self) {
        // With the lock held, no waiter can miss this between its check and its wait.
        let _rounds = self.lock();
        self.has_ended.store(true, Ordering::Relaxed);
        self.changed.notify_all();
        self.wake();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Relaxed)
    }

    fn wake(&self) {
        if let Some(waker) = self.waker.get() {
            // Writing to an eventfd fails only if its 64-bit counter would overflow.
            let _ = rustix::io::write(waker, &1u64.to_ne_bytes());
        }
    }

    fn lock(&self) -> MutexGuard<'_, Rounds> {
        self.rounds.lock().expect("no holder panics")
    }
}
