//! Putting off the signals that end a process, while it has work that must not be cut in two.
//!
//! This takes a handler and no thread, since a process with one thread starts its sandboxes sooner.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};

use rustix::process::{Pid, Signal, getpid, kill_process};

use super::signals::{is_ignored, set_ignored};
use crate::kill_switch::MemorySwitch;

const ENDING_SIGNALS: [Signal; 3] = [Signal::HUP, Signal::INT, Signal::TERM];

/// The process that has set the handler, and the switch that the handler throws.
static CATCHER: OnceLock<(Pid, MemorySwitch)> = OnceLock::new();
/// The signal that has come, or 0.
static CAUGHT: AtomicI32 = AtomicI32::new(0);
/// How many [`TerminationDelay`]s there are.
static DELAYS: AtomicUsize = AtomicUsize::new(0);

/// Lets a [`TerminationDelay`] put off SIGHUP, SIGINT and SIGTERM. While there is none, they end this
/// process at once. A signal that is ignored stays so.
pub fn catch_termination() -> io::Result<()> {
    let switch = MemorySwitch::new()?;
    CATCHER.get_or_init(|| (getpid(), switch));

    for signal in ENDING_SIGNALS.into_iter().filter(|&signal| !is_ignored(signal)) {
        let handler = on_signal as extern "C" fn(libc::c_int) as libc::sighandler_t;
        // SAFETY: the handler uses only atomics, and system calls that are safe in one.
        unsafe { libc::signal(signal.as_raw(), handler) };
    }
    Ok(())
}

extern "C" fn on_signal(signal: libc::c_int) {
    match CATCHER.get() {
        Some((catcher, switch)) if *catcher == getpid() => {
            // A delay that begins after the count is read finds the switch thrown already.
            CAUGHT.store(signal, SeqCst);
            switch.throw();
            if DELAYS.load(SeqCst) == 0 {
                die_of(signal);
            }
        }
        // A fork has the handler too, but none of the work.
        Some(_) | None => die_of(signal),
    }
}

/// Does what `signal` would have done without a handler, so that the parent sees the usual status.
fn die_of(signal: libc::c_int) {
    if let Some(signal) = Signal::from_named_raw(signal) {
        set_ignored(signal, false);
        // A process may always signal itself.
        let _ = kill_process(getpid(), signal);
    }
}

/// While any of these lives, a caught signal only throws [`Self::switch`]. It ends the process when the
/// last is dropped.
#[derive(Debug)]
#[must_use = "the delay ends when this is dropped"]
pub struct TerminationDelay(());

impl TerminationDelay {
    /// Begins a delay. It does nothing in a process that has not called [`catch_termination`].
    pub fn begin() -> Self {
        DELAYS.fetch_add(1, SeqCst);
        Self(())
    }

    /// The kill switch that a signal throws, if this process catches them.
    pub fn switch() -> Option<BorrowedFd<'static>> {
        CATCHER.get().map(|(_catcher, switch)| switch.as_fd())
    }
}

impl Drop for TerminationDelay {
    fn drop(&mut self) {
        let was_last = DELAYS.fetch_sub(1, SeqCst) == 1;
        if was_last {
            die_of(CAUGHT.load(SeqCst));
        }
    }
}
