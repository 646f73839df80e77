//! Asking the kernel who is at the other end of a Unix socket.
//!
//! rustix has this call too, but its type cannot hold the pid 0 of a peer in another pid namespace.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use super::checked;

/// The process at the other end of a Unix socket, as it was when it connected or began to listen.
#[derive(Clone, Copy, Debug)]
pub struct Peer {
    /// Its effective user id.
    pub user: u32,
    /// Its pid, unless it is outside this process's pid namespace.
    pub pid: Option<u32>,
}

impl Peer {
    /// Reads `SO_PEERCRED` of a connected socket.
    pub fn of(socket: BorrowedFd) -> io::Result<Self> {
        let mut peer = libc::ucred { pid: 0, uid: libc::uid_t::MAX, gid: libc::gid_t::MAX };
        let mut length = size_of::<libc::ucred>() as libc::socklen_t;
        // SAFETY: the kernel writes at most `length` bytes to `peer`, and any bytes are valid there.
        checked(unsafe {
            let place = (&raw mut peer).cast();
            libc::getsockopt(
                socket.as_raw_fd(),
                libc::SOL_SOCKET,
                libc::SO_PEERCRED,
                place,
                &mut length,
            )
        })?;
        let pid = if peer.pid > 0 { Some(peer.pid.unsigned_abs()) } else { None };
        Ok(Self { user: peer.uid, pid })
    }
}
