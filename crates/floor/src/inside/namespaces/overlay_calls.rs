//! Helps the renames and links that an unprivileged overlay would get wrong.
//!
//! None of this is a boundary. A call that is not helped only fails, or behaves as it would on any overlay.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::io::Errno;
use rustix::process::Pid;

use crate::inside::renames;
use crate::inside::tracee::PathArgument;
use crate::sys::seccomp::TrappedCall;

/// How far up from a file a git repository's `objects` folder is looked for.
const MOST_ANCESTORS: usize = 5;

/// Prepares for a trapped call and lets it go on, or makes it fail.
pub(super) fn help(call: TrappedCall) {
    let Some(thread) = call.thread else { return };
    let [first, second, third, fourth, flags, _] = call.arguments;

    match call.number {
        #[cfg(target_arch = "x86_64")]
        libc::SYS_rename => help_rename(thread, PathArgument::in_current_folder(first)),
        libc::SYS_renameat => help_rename(thread, PathArgument::at(first, second)),
        libc::SYS_renameat2 => {
            help_rename(thread, PathArgument::at(first, second));
            // An exchange moves the target too.
            if flags as u32 & libc::RENAME_EXCHANGE != 0 {
                help_rename(thread, PathArgument::at(third, fourth));
            }
        }
        #[cfg(target_arch = "x86_64")]
        libc::SYS_link => help_link(call, thread, PathArgument::in_current_folder(first)),
        libc::SYS_linkat => help_link(call, thread, PathArgument::at(first, second)),
        // Any other call was trapped only to be traced.
        _ => {}
    }
}

fn help_rename(thread: Pid, moved: PathArgument) {
    let Some(path) = moved.reachable_path(thread) else { return };
    // If this fails, the kernel gives the rename the error that it would have had anyway.
    let _ = renames::make_renamable(&path);
}

/// Linking a live file copies it up, which changes its inode. `git clone` takes that for an attack and
/// stops, whereas it copies a repository's objects if it cannot link them.
fn help_link(call: TrappedCall, thread: Pid, source: PathArgument) {
    let Some(source) = source.reachable_path(thread) else { return };
    if is_finished_git_object(&source) && is_git(thread) {
        call.fail(Errno::XDEV);
    }
}

fn is_finished_git_object(path: &Path) -> bool {
    let Some(name) = path.file_name() else { return false };
    // git writes a new object under such a name, and then links it into place. That has to work.
    let is_temporary = name.as_bytes().starts_with(b"tmp");
    !is_temporary && path.ancestors().take(MOST_ANCESTORS).any(|above| above.ends_with("objects"))
}

fn is_git(thread: Pid) -> bool {
    let name = std::fs::read(format!("/proc/{}/comm", thread.as_raw_pid()));
    name.is_ok_and(|name| name == b"git\n")
}
