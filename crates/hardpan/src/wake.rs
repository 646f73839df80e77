//! Waking the runs that can be joined, which look at the kill switch only now and then while idle.

use std::io;
use std::path::Path;

use hardpan_state::{WorkspaceState, children};
use rustix::net::{SocketAddrUnix, SocketFlags, connect};

use crate::socket_file::{SocketFile, new_socket};

/// Connects to the control socket of each of the workspace's runs, and hangs up.
///
/// Errors are dropped: a socket may be stale, and a run that is not woken sees the switch a moment later.
pub(crate) fn wake_runs(workspace: &WorkspaceState) {
    let Ok(sockets) = children(&workspace.control()) else { return };
    for socket in sockets {
        let _ = knock(&socket);
    }
}

fn knock(path: &Path) -> io::Result<()> {
    let file = SocketFile::at(path)?;
    // A run that is suspended accepts nothing, and a halt must not wait for it.
    let socket = new_socket(SocketFlags::NONBLOCK)?;
    connect(&socket, &SocketAddrUnix::new(file.short_path())?)?;
    Ok(())
}
