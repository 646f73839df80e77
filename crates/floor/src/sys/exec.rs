//! Executing a program in a new process.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::ptr;

use rustix::process::Pid;

use super::affinity::SavedAffinity;
use super::checked;
use super::signals::set_of;

/// The size of the child's stack, in 16-byte words, besides one word for each argument.
///
/// That is 64 KiB, or twice what glibc's `posix_spawn` takes. From 128 KiB on, `malloc` would map the
/// memory for this one use, and unmap it while the command starts.
const STACK_WORDS: usize = 4 * 1024;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// A program to execute.
pub(crate) struct Program {
    /// The program's name, and then its arguments.
    pub(crate) argv: Vec<CString>,
    /// The whole environment, as `NAME=value`.
    pub(crate) env: Vec<CString>,
    /// The folder to enter first, if it is not this process's own.
    pub(crate) folder: Option<CString>,
    /// Whether it leads a session of its own, and not only a process group.
    pub(crate) leads_session: bool,
}

/// Why a program did not start.
pub(crate) enum SpawnError {
    /// The program's folder could not be entered.
    Folder(io::Error),
    /// A pipe could not be given its number, which is past the limit on open files.
    PipeNumber,
    /// No process could be made, or the program could not be executed in it.
    Execute(io::Error),
}

/// What the child works from. It is in the parent's memory, which the child shares.
struct ChildState<'a> {
    argv: Vec<*const c_char>,
    env: Vec<*const c_char>,
    folder: Option<&'a CStr>,
    leads_session: bool,
    terminal: Option<RawFd>,
    pipes: &'a [(RawFd, OwnedFd)],
    affinity: SavedAffinity,
    /// The child sets this before it exits, if it could not execute the program.
    failure: Option<SpawnError>,
}

impl Program {
    /// Starts the program as `execvp` would, in a process group of its own. That group becomes the
    /// foreground job of `terminal`, if one is given. The program has each of `pipes` under the number
    /// beside it. None of their own descriptors may have one of those numbers.
    ///
    /// The child borrows this process's memory until it executes, which spares copying page tables. So
    /// this is only for the init process and its forks, which have no signal handlers, and no other
    /// thread that is not waiting for this one.
    pub(crate) fn spawn(
        &self,
        terminal: Option<BorrowedFd>,
        pipes: &[(RawFd, OwnedFd)],
    ) -> Result<Pid, SpawnError> {
        assert!(!self.argv.is_empty(), "a program has a name");
        let mut state = ChildState {
            argv: null_terminated(&self.argv),
            env: null_terminated(&self.env),
            folder: self.folder.as_deref(),
            leads_session: self.leads_session,
            terminal: terminal.map(|terminal| terminal.as_raw_fd()),
            pipes,
            affinity: SavedAffinity::save(),
            failure: None,
        };

        // `execvp` copies a path and, for a script without `#!`, the argument list onto the stack.
        // The stack grows down, and `u128` gives it the alignment that both architectures require.
        let mut stack = Vec::<u128>::with_capacity(STACK_WORDS + self.argv.len());
        let stack_top = stack.spare_capacity_mut().as_mut_ptr_range().end.cast();
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;

        state.affinity.pin_to_current_processor();
        // SAFETY: CLONE_VFORK suspends this thread until the child executes or exits, so `stack` and
        // `state` outlive its use of them, and nothing reads `environ` while the child has replaced it.
        let cloned = checked(unsafe {
            let own_environment = environ;
            let pid = libc::clone(child_main, stack_top, flags, (&raw mut state).cast());
            environ = own_environment;
            pid
        });
        state.affinity.restore();

        if let Some(failure) = state.failure {
            return Err(failure);
        }
        let pid = cloned.map_err(SpawnError::Execute)?;
        Ok(Pid::from_raw(pid).expect("a child's pid is positive"))
    }
}

fn null_terminated(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

/// The child's life until it executes. Nothing here may allocate or take a lock.
extern "C" fn child_main(state: *mut c_void) -> c_int {
    // SAFETY: `state` is the `ChildState` of the parent, which is suspended and does not touch it.
    let state = unsafe { &mut *state.cast::<ChildState>() };
    state.affinity.restore();

    // Without CLONE_FS the child has its own current folder, so the parent's stays as it is.
    if let Some(folder) = state.folder
        && let Err(errno) = rustix::process::chdir(folder)
    {
        state.failure = Some(SpawnError::Folder(errno.into()));
        return 1;
    }

    // SAFETY: both lists end in a null pointer, and `argv` has a name before that. The other
    // arguments are numbers or initialised sets.
    unsafe {
        // Neither can fail in a child that has not executed, and leads nothing yet.
        if state.leads_session {
            libc::setsid();
        } else {
            libc::setpgid(0, 0);
        }
        if let Some(terminal) = state.terminal {
            // If this fails, the program starts as a background job, and asks for the terminal later.
            libc::tcsetpgrp(terminal, libc::getpid());
        }

        // This comes after the last use of the terminal, whose descriptor it may replace. Without
        // CLONE_FILES the parent keeps its own. The copy is not closed on `exec`.
        for (number, pipe) in state.pipes {
            if libc::dup2(pipe.as_raw_fd(), *number) < 0 {
                state.failure = Some(SpawnError::PipeNumber);
                return 1;
            }
        }

        // An ignored signal and the signal mask both survive `exec`. Rust programs ignore SIGPIPE.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &set_of(&[]), ptr::null_mut());

        // `execvpe` would search this process's PATH, and not the program's.
        environ = state.env.as_ptr();
        libc::execvp(state.argv[0], state.argv.as_ptr());
    }
    state.failure = Some(SpawnError::Execute(io::Error::last_os_error()));
    1
}
