//! Who may use a control socket: its own user, from outside every run.
//!
//! No run can reach the state folder, so none should ever connect. These checks stand behind that, for
//! a kernel whose Landlock cannot forbid connecting, and for a run that has another state folder and
//! was granted this one.
//!
//! - The peer has this process's user id.
//! - It is in this process's user namespace, which no run with namespaces is.
//! - It holds the *key*: an empty file beside the sockets, open for writing. That takes a right which
//!   no run has, and unlike a look at `/proc` it does not rest on a pid, which can be reused.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};

use hardpan_floor::Peer;
use rustix::fs::{AtFlags, Mode, OFlags, Stat, fcntl_getfl, fstat, openat, stat, statat};
use rustix::process::geteuid;

use crate::error::Error;

/// No stage has a name that starts with a dot.
const KEY: &str = ".key";

/// Opens the key in the sockets' `folder`. The first client makes it, so a run that nobody joins does not.
pub(super) fn open_key(folder: BorrowedFd) -> io::Result<OwnedFd> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(openat(folder, KEY, flags, Mode::RUSR | Mode::WUSR)?)
}

/// Refuses another user's process, and one in another user namespace. This never waits for the peer.
pub(super) fn check_peer(connection: BorrowedFd) -> Result<(), Error> {
    // A peer that cannot be looked at is refused too.
    let peer = Peer::of(connection).map_err(|_| refusal())?;
    if is_own_user(peer) && is_in_own_namespace(peer) { Ok(()) } else { Err(refusal()) }
}

/// Refuses a client unless `given` is the key of `folder`.
pub(super) fn check_key(folder: BorrowedFd, given: Option<&OwnedFd>) -> Result<(), Error> {
    let Some(given) = given else { return Err(refusal()) };
    // Opening with O_PATH takes no right to the file, and reads as O_RDONLY here.
    let is_for_writing =
        fcntl_getfl(given).is_ok_and(|flags| flags & OFlags::RWMODE == OFlags::WRONLY);
    let is_key = is_same_file(fstat(given), statat(folder, KEY, AtFlags::SYMLINK_NOFOLLOW));
    if is_for_writing && is_key { Ok(()) } else { Err(refusal()) }
}

fn is_own_user(peer: Peer) -> bool {
    peer.user == geteuid().as_raw()
}

fn is_in_own_namespace(peer: Peer) -> bool {
    let Some(pid) = peer.pid else { return false };
    is_same_file(stat(format!("/proc/{pid}/ns/user")), stat("/proc/self/ns/user"))
}

fn is_same_file(one: rustix::io::Result<Stat>, other: rustix::io::Result<Stat>) -> bool {
    match (one, other) {
        (Ok(one), Ok(other)) => one.st_dev == other.st_dev && one.st_ino == other.st_ino,
        _ => false,
    }
}

fn refusal() -> Error {
    Error::refused(
        "a run takes requests only from its own user, outside every run",
        "type this as the user who began the run, in a shell outside any run or container",
    )
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn only_the_folders_own_key_opened_for_writing_is_taken() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = File::open(scratch.path()).unwrap();
        let check = |given: Option<OwnedFd>| check_key(folder.as_fd(), given.as_ref()).is_ok();

        assert!(check(Some(open_key(folder.as_fd()).unwrap())));
        assert!(!check(None));
        assert!(!check(Some(File::open(scratch.path().join(KEY)).unwrap().into())));
        assert!(!check(Some(File::create(scratch.path().join("other")).unwrap().into())));
    }

    #[test]
    fn another_user_is_not_taken_for_this_one() {
        let user = geteuid().as_raw();
        assert!(is_own_user(Peer { user, pid: None }));
        assert!(!is_own_user(Peer { user: user + 1, pid: None }));
    }
}
