//! Signals as events to poll for, and the few other things that the floor does with signals.

use std::io;
use std::marker::PhantomData;
use std::mem::{MaybeUninit, offset_of};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;

use rustix::process::{Pid, Signal, getpid, kill_current_process_group, kill_process};

use super::{F_SETSIG, checked};

/// The signals that a caller passes on to the command, if it shares its streams with it.
pub(crate) const FORWARDED_SIGNALS: [Signal; 10] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::TSTP,
    Signal::CONT,
    Signal::WINCH,
];

pub(super) fn set_of(signals: &[Signal]) -> libc::sigset_t {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before anything else uses it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        for signal in signals {
            libc::sigaddset(set.as_mut_ptr(), signal.as_raw());
        }
        set.assume_init()
    }
}

/// Changes this thread's signal mask until it is dropped.
struct MaskGuard {
    before: libc::sigset_t,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl MaskGuard {
    /// `how` is `SIG_BLOCK` or `SIG_UNBLOCK`, with which the call cannot fail.
    fn new(how: libc::c_int, signals: &[Signal]) -> Self {
        let mut before = set_of(&[]);
        // SAFETY: both pointers are to initialised sets.
        unsafe { libc::pthread_sigmask(how, &set_of(signals), &mut before) };
        Self { before, stays_on_its_thread: PhantomData }
    }
}

impl Drop for MaskGuard {
    fn drop(&mut self) {
        // SAFETY: `before` is an initialised set, and the other pointer may be null.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }
}

/// A signalfd. While it lives, its signals queue up here and have no other effect on this thread.
pub(crate) struct SignalQueue {
    signalfd: OwnedFd,
    _blocked: MaskGuard,
}

impl SignalQueue {
    pub(crate) fn new(signals: &[Signal]) -> io::Result<Self> {
        // A signal that is not blocked is delivered as usual, and never reaches the signalfd.
        let blocked = MaskGuard::new(libc::SIG_BLOCK, signals);

        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the set is initialised.
        let descriptor = checked(unsafe { libc::signalfd(-1, &set_of(signals), flags) })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        let signalfd = unsafe { OwnedFd::from_raw_fd(descriptor) };
        Ok(Self { signalfd, _blocked: blocked })
    }

    /// Takes the next signal, without waiting.
    pub(crate) fn next(&self) -> Option<Signal> {
        let (signal, _sender) = self.next_with_sender()?;
        Some(signal)
    }

    /// Takes the next signal, without waiting. It has no sender if the kernel sent it, or a process
    /// outside this pid namespace.
    pub(crate) fn next_with_sender(&self) -> Option<(Signal, Option<Pid>)> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        // With room for a record, the only error is EAGAIN, for an empty queue.
        rustix::io::read(&self.signalfd, &mut record).ok()?;

        let field = |offset: usize| Some(i32::from_ne_bytes(*record[offset..].first_chunk()?));
        let signal = Signal::from_named_raw(field(offset_of!(libc::signalfd_siginfo, ssi_signo))?)?;
        // With `sigqueue`, a sender chooses the number here, so it may be negative.
        let sender = field(offset_of!(libc::signalfd_siginfo, ssi_pid))?.max(0);
        Some((signal, Pid::from_raw(sender)))
    }

    /// Discards the signals that are queued.
    pub(crate) fn clear(&self) {
        while self.next().is_some() {}
    }
}

impl AsFd for SignalQueue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.signalfd.as_fd()
    }
}

impl Drop for SignalQueue {
    fn drop(&mut self) {
        // A signal meant for a command that has just ended must not hit this process when unblocked.
        self.clear();
    }
}

/// Which processes [`stop`] stops.
#[derive(Clone, Copy)]
pub(crate) enum StopTarget {
    /// Only this process stops.
    Process,
    /// This process's whole group stops, which is its shell's job.
    ProcessGroup,
}

/// Stops with `signal`, and returns once continued. It returns at once in an orphaned process group,
/// where the kernel discards the signal because no shell could continue the job.
pub(crate) fn stop(target: StopTarget, signal: Signal) {
    let _unblocked = MaskGuard::new(libc::SIG_UNBLOCK, &[signal]);
    // A process may always signal itself, and it is a member of its own group.
    let _ = match target {
        StopTarget::Process => kill_process(getpid(), signal),
        StopTarget::ProcessGroup => kill_current_process_group(signal),
    };
}

/// Lets this process wait for its children even if it was started with SIGCHLD ignored. The kernel
/// would then reap them itself, and their exit codes would be lost.
pub(crate) fn stop_ignoring_children() {
    if is_ignored(Signal::CHILD) {
        set_ignored(Signal::CHILD, false);
    }
}

/// Whether this process ignores `signal`, as a program that it executes then would.
pub(crate) fn is_ignored(signal: Signal) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: the kernel fills in `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(signal.as_raw(), ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Ignores `signal`, or gives it its default action. This cannot fail for one that can be caught.
pub(crate) fn set_ignored(signal: Signal, is_ignored: bool) {
    let action = if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL };
    // SAFETY: neither action runs any code of ours.
    unsafe { libc::signal(signal.as_raw(), action) };
}

/// Has the kernel kill this process when the pipe's last writer is gone, even while it only computes.
/// A parent-death signal would not do, since it is sent when the parent's thread ends.
pub(crate) fn die_with_writer(pipe: BorrowedFd) -> io::Result<()> {
    let fcntl = |command, argument: libc::c_int| {
        // SAFETY: each of the commands below takes a number.
        checked(unsafe { libc::fcntl(pipe.as_raw_fd(), command, argument) })
    };
    // With O_ASYNC, the kernel sends the chosen signal to the owner when the pipe becomes readable.
    fcntl(libc::F_SETOWN, getpid().as_raw_pid())?;
    fcntl(F_SETSIG, libc::SIGKILL)?;
    fcntl(libc::F_SETFL, libc::O_ASYNC)?;
    Ok(())
}
