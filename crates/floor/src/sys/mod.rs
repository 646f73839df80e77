//! Safe wrappers for the system calls that rustix does not wrap safely.
//!
//! No other module of hardpan may use `unsafe`. Each block here says why it is sound.

pub(crate) mod affinity;
pub(crate) mod exec;
pub(crate) mod fork;
pub(crate) mod glibc;
pub(crate) mod inherited;
pub(crate) mod landlock;
pub(crate) mod lease;
pub(crate) mod memory;
pub(crate) mod namespaces;
pub(crate) mod peer;
pub(crate) mod seccomp;
pub(crate) mod signals;
pub(crate) mod termination;

use std::io;

/// The `fcntl` command that chooses the signal for a file's events. Not every target's `libc` has it.
const F_SETSIG: libc::c_int = 10;

/// Turns a system call's result into the error in `errno` if it is negative.
fn checked<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
