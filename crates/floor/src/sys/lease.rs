//! Asking the kernel whether a file is open for writing. It refuses a read lease on just such a file.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use rustix::fs::fstatfs;

use super::{F_SETSIG, checked};

/// The magic numbers of NFS, CIFS and SMB2. They refuse a lease that the server has not delegated,
/// whoever has the file open.
const REMOTE_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

/// Whether any process has this file open for writing. `file` has to be open only for reading, and is
/// used up. It is an error if the kernel will not say, as for another user's file.
pub fn has_writers(file: File) -> io::Result<bool> {
    let fcntl = |command, argument: libc::c_int| {
        // SAFETY: both commands take a plain integer, and `file` keeps the descriptor open.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), command, argument) })
    };

    // A writer that comes while the lease is held has this process signalled. The default signal,
    // SIGIO, would kill it, whereas SIGURG is ignored.
    fcntl(F_SETSIG, libc::SIGURG)?;

    match fcntl(libc::F_SETLEASE, libc::F_RDLCK) {
        Ok(_) => {
            // Closing would not do: a process that another thread is starting has a copy for a moment.
            fcntl(libc::F_SETLEASE, libc::F_UNLCK)?;
            Ok(false)
        }
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
            let is_remote = REMOTE_FILE_SYSTEMS.contains(&(fstatfs(&file)?.f_type as u32));
            drop(file);
            if is_remote { Err(io::ErrorKind::Unsupported.into()) } else { Ok(true) }
        }
        Err(error) => Err(error),
    }
}
