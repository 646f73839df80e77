//! The file of a Unix socket, at a path that may be longer than a socket's address can be.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use hardpan_host::path_of;
use rustix::fs::{Mode, OFlags, fchmod};
use rustix::net::{
    AddressFamily, SocketAddrUnix, SocketFlags, SocketType, bind, listen, socket_with,
};

/// How many connections may wait. The kernel lowers this to its own limit, and further clients block.
const BACKLOG: i32 = 4096;

/// A name in an open folder. The file need not exist.
pub(crate) struct SocketFile {
    pub(crate) folder: OwnedFd,
    name: OsString,
}

impl SocketFile {
    /// Opens the folder of `path`.
    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Err(io::ErrorKind::InvalidInput.into());
        };
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self { folder: rustix::fs::open(folder, flags, Mode::empty())?, name: name.to_owned() })
    }

    /// A path through the folder's descriptor. With a stage's name, it fits an address's 108 bytes.
    pub(crate) fn short_path(&self) -> PathBuf {
        path_of(&self.folder).join(&self.name)
    }

    /// Makes the file, for the user alone, and listens there. Accepting does not block.
    pub(crate) fn listen(&self) -> io::Result<UnixListener> {
        let socket = new_socket(SocketFlags::NONBLOCK)?;
        // The file takes its mode from the socket, so it is never open to others.
        fchmod(&socket, Mode::RUSR | Mode::WUSR)?;
        bind(&socket, &SocketAddrUnix::new(self.short_path())?)?;
        listen(&socket, BACKLOG)?;
        Ok(socket.into())
    }
}

/// Makes a Unix stream socket that no command inherits.
pub(crate) fn new_socket(flags: SocketFlags) -> io::Result<OwnedFd> {
    Ok(socket_with(AddressFamily::UNIX, SocketType::STREAM, flags | SocketFlags::CLOEXEC, None)?)
}
