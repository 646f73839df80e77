//! Gives a `chown` to another user or group the error that it has outside.
//!
//! Only the caller's own ids are mapped into the user namespace, so the kernel answers EINVAL to any
//! other. Programs expect EPERM: fakeroot, for one, carries on only after that.
//!
//! None of this is a boundary. The call fails either way.

use rustix::fs::{AtFlags, CWD, statat};
use rustix::io::Errno;
use rustix::process::Pid;

use crate::inside::tracee::PathArgument;
use crate::sys::seccomp::TrappedCall;

/// The file that a call of the `chown` family is about.
pub(super) enum Target {
    /// The one that is open as this descriptor.
    Open(i32),
    /// The one at this path, or the symlink itself with `SYMLINK_NOFOLLOW`.
    Named(PathArgument, AtFlags),
}

impl Target {
    /// Returns `None` for a call of another family.
    pub(super) fn of(call: &TrappedCall) -> Option<Self> {
        let [first, second, _, _, flags, _] = call.arguments;
        match call.number {
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => {
                Some(Self::Named(PathArgument::in_current_folder(first), AtFlags::empty()))
            }
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => {
                Some(Self::Named(PathArgument::in_current_folder(first), AtFlags::SYMLINK_NOFOLLOW))
            }
            libc::SYS_fchown => Some(Self::Open(first as i32)),
            libc::SYS_fchownat => {
                let flags = AtFlags::from_bits_retain(flags as u32);
                Some(Self::Named(PathArgument::at(first, second), flags))
            }
            _ => None,
        }
    }

    /// Whether the kernel will fail to find the file. A process that is closed to debuggers cannot be
    /// looked into, and its file counts as found.
    fn is_missing(&self, thread: Pid) -> bool {
        match *self {
            Self::Open(descriptor) => {
                let link = format!("/proc/{}/fd/{descriptor}", thread.as_raw_pid());
                statat(CWD, link, AtFlags::SYMLINK_NOFOLLOW).err() == Some(Errno::NOENT)
            }
            Self::Named(argument, flags) => {
                let Some(text) = argument.text(thread) else { return false };
                if text.as_os_str().is_empty() {
                    return !flags.contains(AtFlags::EMPTY_PATH);
                }
                // These lead through `/proc/self`, which is another folder for pid 1.
                if text.starts_with("/proc") || text.starts_with("/dev/fd") {
                    return false;
                }
                // Joining an absolute path replaces the folder, as it does in the kernel.
                let path = argument.link_to_folder(thread).join(text);
                statat(CWD, path, flags & AtFlags::SYMLINK_NOFOLLOW).is_err()
            }
        }
    }
}

/// Fails a trapped `chown` of `target` with EPERM. The filter traps only those that name another id.
pub(super) fn refuse(call: TrappedCall, target: &Target) {
    // The kernel looks the file up first, so for a missing one its own error is the right one.
    let is_missing = call.thread.is_some_and(|thread| target.is_missing(thread));
    if !is_missing {
        call.fail(Errno::PERM);
    }
}
