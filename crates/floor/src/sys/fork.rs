//! Forking this process, and closing the descriptors that a child inherits.

use std::ffi::{c_int, c_ulong};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rustix::process::Pid;

use super::affinity::SavedAffinity;
use super::checked;

/// The lowest descriptor that is not a standard stream.
const FIRST_AFTER_STDIO: u32 = 3;

/// Proof that the process has one thread, so that a fork of it may allocate and lock freely. It
/// stays true because only that thread could start another.
pub(crate) struct SingleThreaded(());

impl SingleThreaded {
    /// Returns `None` if the process has several threads, or if `/proc` does not say.
    pub(crate) fn check() -> Option<Self> {
        // A folder has two links, and this one gets another for each thread.
        let tasks = rustix::fs::stat("/proc/self/task").ok()?;
        if tasks.st_nlink == 3 { Some(Self(())) } else { None }
    }
}

/// Whose child a new process is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Parent {
    Forker,
    ForkersParent,
}

/// Which namespaces a new process starts in.
#[derive(Clone, Copy)]
pub(crate) enum ChildNamespaces {
    /// The child is in the forker's namespaces.
    Inherited,
    /// The child is pid 1 of a new pid namespace, with every capability in a new user namespace.
    NewUserAndPid,
}

/// Runs `body` in a fork of this process, with only `keep` and the standard streams open. Returns a
/// pidfd for the child.
///
/// The child may start on fewer processors than its parent has, so `body` gets the affinity to
/// restore. If the other descriptors could not be closed, it gets that error, and must only report it.
pub(crate) fn fork(
    _proof: SingleThreaded,
    parent: Parent,
    namespaces: ChildNamespaces,
    keep: BorrowedFd,
    body: impl FnOnce(io::Result<SavedAffinity>),
) -> io::Result<OwnedFd> {
    let flags = clone_flags(parent, namespaces) as c_ulong;
    let affinity = SavedAffinity::save();
    let mut pidfd: RawFd = -1;

    // SAFETY: without CLONE_VM or a stack this is `fork`, and there is no other thread whose locks
    // the child could inherit. The kernel writes one descriptor to `pidfd`.
    let pid = checked(unsafe {
        libc::syscall(libc::SYS_clone, flags, 0usize, &mut pidfd, 0usize, 0usize)
    })?;
    // In the child, the call returns 0.
    let Some(child) = Pid::from_raw(pid as i32) else {
        run_child(keep, |closed| body(closed.map(|()| affinity)))
    };

    // A forker that is not the parent is about to exit, which frees its processor.
    if parent == Parent::Forker {
        affinity.move_to_another_processor(child);
    }
    // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(pidfd) })
}

/// Runs `body` in a plain fork of this process, with only `keep` and the standard streams open. If
/// the other descriptors cannot be closed, the child exits without running it.
///
/// This is only for a process whose other threads, if it has any, are all waiting for this one.
pub(crate) fn fork_helper(keep: BorrowedFd, body: impl FnOnce()) -> io::Result<Pid> {
    // SAFETY: the C library takes the allocator's locks around its `fork`, and a thread that is
    // waiting for this one holds no other lock.
    let pid = checked(unsafe { libc::fork() })?;
    // In the child, the call returns 0.
    let Some(child) = Pid::from_raw(pid) else {
        run_child(keep, |closed| {
            if closed.is_ok() {
                body();
            }
        })
    };
    Ok(child)
}

fn clone_flags(parent: Parent, namespaces: ChildNamespaces) -> c_int {
    let for_parent = match parent {
        Parent::Forker => 0,
        Parent::ForkersParent => libc::CLONE_PARENT,
    };
    let for_namespaces = match namespaces {
        ChildNamespaces::Inherited => 0,
        ChildNamespaces::NewUserAndPid => libc::CLONE_NEWUSER | libc::CLONE_NEWPID,
    };
    for_parent | for_namespaces | libc::CLONE_PIDFD | libc::SIGCHLD
}

fn run_child(keep: BorrowedFd, body: impl FnOnce(io::Result<()>)) -> ! {
    // SAFETY: the owners of the other descriptors are in frames that the child never returns to.
    let closed = unsafe { close_others(keep) };
    // A panic must not unwind into the parent's frames, and run their destructors here.
    let finished = catch_unwind(AssertUnwindSafe(|| body(closed))).is_ok();
    exit_at_once(if finished { 0 } else { 1 })
}

/// Ends a forked child with `code`.
pub(crate) fn exit_at_once(code: i32) -> ! {
    // SAFETY: `_exit` runs none of the parent's destructors or exit handlers.
    unsafe { libc::_exit(code) }
}

/// Closes what a worker has inherited. This is only for the start of its `main`.
pub(crate) fn close_inherited(socket: BorrowedFd) -> io::Result<()> {
    // SAFETY: the program has only just begun, so the socket is the one descriptor that has an owner.
    unsafe { close_others(socket) }
}

/// Closes every descriptor but `keep` and the standard streams.
///
/// # Safety
///
/// Nothing may use or close the other descriptors afterwards.
unsafe fn close_others(keep: BorrowedFd) -> io::Result<()> {
    let keep = keep.as_raw_fd().unsigned_abs();
    let below = FIRST_AFTER_STDIO..keep;
    let above = FIRST_AFTER_STDIO.max(keep + 1)..u32::MAX;
    for range in [below, above] {
        if !range.is_empty() {
            // SAFETY: the caller has given these descriptors up.
            checked(unsafe {
                libc::syscall(libc::SYS_close_range, range.start, range.end - 1, 0)
            })?;
        }
    }
    Ok(())
}
