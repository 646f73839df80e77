//! Reaching a descriptor that this process has inherited, and that is known only by its number.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};

use super::checked;

/// Returns a copy of descriptor `number`, or `None` if that is closed, a standard stream, or not inherited.
///
/// What came through `exec` cannot have been marked close-on-exec, and all that hardpan or the standard
/// library opens is. So that mark tells the two apart.
pub(crate) fn duplicate(number: RawFd) -> io::Result<Option<OwnedFd>> {
    if number <= libc::STDERR_FILENO {
        return Ok(None);
    }
    // SAFETY: this takes only numbers, and changes nothing. It fails only if the descriptor is closed.
    let Ok(flags) = checked(unsafe { libc::fcntl(number, libc::F_GETFD) }) else { return Ok(None) };
    if flags & libc::FD_CLOEXEC != 0 {
        return Ok(None);
    }

    // SAFETY: this takes only numbers, and leaves the descriptor to whoever owns it.
    let copy = checked(unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 0) })?;
    // SAFETY: the copy is new, so nothing else owns it.
    Ok(Some(unsafe { OwnedFd::from_raw_fd(copy) }))
}
