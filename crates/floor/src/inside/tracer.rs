//! Noting the paths and addresses that a command tries, for `--explain`.
//!
//! The tracer decides nothing, so a run that misleads it gains nothing.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::io::Errno;
use rustix::process::Pid;

use super::tracee::{self, PathArgument, Peer};
use crate::outcome::TracedAccess;
use crate::sys::seccomp::TrappedCall;

// These two bound the memory that a run can make the init process and the caller use.
const MOST_NOTED: usize = 20_000;
const LONGEST_PATH: usize = 2048;

/// Which paths a tracer reports.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TracedPaths {
    /// Only those that will fail. The init process can tell if it has the command's view and ids.
    Failing,
    /// Every path.
    All,
}

/// Remembers what has been reported, so that each access is reported once.
pub(super) struct Tracer {
    paths: TracedPaths,
    noted: HashSet<TracedAccess>,
}

/// What a call does with the path that it names.
#[derive(Clone, Copy, PartialEq)]
enum Intent {
    Read,
    Write,
}

impl Tracer {
    pub(super) fn new(paths: TracedPaths) -> Self {
        Self { paths, noted: HashSet::new() }
    }

    /// Returns what `call` tries, if that is new and worth reporting.
    pub(super) fn note(&mut self, call: &TrappedCall) -> Option<TracedAccess> {
        let access = self.access_of(call)?;
        if self.noted.len() >= MOST_NOTED {
            return None;
        }
        let is_new = self.noted.insert(access.clone());
        if is_new { Some(access) } else { None }
    }

    fn access_of(&self, call: &TrappedCall) -> Option<TracedAccess> {
        let thread = call.thread?;
        if call.number == libc::SYS_connect {
            let [_socket, address, ..] = call.arguments;
            return match tracee::read_peer(thread, address)? {
                Peer::Internet(address) => Some(TracedAccess::Connect(address)),
                Peer::Unix(path) => Some(TracedAccess::Read(path)),
            };
        }

        let (argument, intent) = path_and_intent(call);
        let path = absolute_path(thread, argument)?;
        let is_left_out = self.paths == TracedPaths::Failing && will_succeed(&path, intent);
        if is_left_out || path.as_os_str().len() > LONGEST_PATH {
            return None;
        }
        match intent {
            Intent::Read => Some(TracedAccess::Read(path)),
            Intent::Write => Some(TracedAccess::Write(path)),
        }
    }
}

/// Which arguments of a trapped call name its path, and what the call does with it.
fn path_and_intent(call: &TrappedCall) -> (PathArgument, Intent) {
    let [first, second, third, ..] = call.arguments;
    let with_folder = PathArgument::at(first, second);
    let alone = PathArgument::in_current_folder(first);

    match call.number {
        libc::SYS_openat => (with_folder, intent_of_open(third)),
        libc::SYS_mkdirat | libc::SYS_unlinkat | libc::SYS_renameat | libc::SYS_renameat2 => {
            (with_folder, Intent::Write)
        }
        libc::SYS_newfstatat
        | libc::SYS_statx
        | libc::SYS_faccessat
        | libc::SYS_faccessat2
        | libc::SYS_linkat => (with_folder, Intent::Read),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_open => (alone, intent_of_open(second)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_mkdir | libc::SYS_unlink | libc::SYS_rename => (alone, Intent::Write),
        // The rest are `stat`, `lstat`, `access`, `chdir` and `link`.
        _ => (alone, Intent::Read),
    }
}

fn intent_of_open(flags: u64) -> Intent {
    let changing = libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC;
    if flags as i32 & changing == 0 { Intent::Read } else { Intent::Write }
}

fn absolute_path(thread: Pid, argument: PathArgument) -> Option<PathBuf> {
    let text = argument.text(thread)?;
    // With AT_EMPTY_PATH, a call is about a file that is already open.
    if text.as_os_str().is_empty() {
        return None;
    }
    if text.is_absolute() {
        return Some(text);
    }
    // This fails for a descriptor that is not open, and then the call fails too.
    let folder = std::fs::read_link(argument.link_to_folder(thread)).ok()?;
    Some(folder.join(text))
}

fn will_succeed(path: &Path, intent: Intent) -> bool {
    match intent {
        Intent::Read => access(path, Access::READ_OK).is_ok(),
        Intent::Write => match (access(path, Access::WRITE_OK), path.parent()) {
            // Creating a file takes the right to write to its folder.
            (Err(Errno::NOENT), Some(parent)) => access(parent, Access::WRITE_OK).is_ok(),
            (result, _) => result.is_ok(),
        },
    }
}
