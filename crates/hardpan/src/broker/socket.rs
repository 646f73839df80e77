//! The broker's listening socket. It has a name outside only until the run has mounted it.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use hardpan_state::WorkspaceState;

use crate::Error;
use crate::socket_file::SocketFile;

/// The socket of one run's broker.
pub(crate) struct BrokerSocket {
    path: PathBuf,
    pub(super) listener: UnixListener,
}

impl BrokerSocket {
    /// Binds a socket for the run that has been given `name`.
    pub(crate) fn bind(workspace: &WorkspaceState, name: &str) -> Result<Self, Error> {
        workspace.make()?;
        let folder = workspace.control();
        // No stage's name starts with a dot, so nothing takes this for a control socket.
        Self::bind_at(&folder, format!(".{name}")).map_err(|error| {
            let message = format!("cannot make a socket in {}: {error}", folder.display());
            Error::refused(message, "set XDG_STATE_HOME to a folder that can hold sockets")
        })
    }

    fn bind_at(folder: &Path, name: String) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let path = folder.join(name);
        let listener = SocketFile::at(&path)?.listen()?;
        Ok(Self { path, listener })
    }

    /// Where the socket is on the host, until [`Self::unlink`].
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the socket's name. A mount of it keeps working, so from here on only the run can connect.
    pub(super) fn unlink(&self) {
        // A name that stays is in a folder that only the user can enter, and no run.
        let _ = fs::remove_file(&self.path);
    }
}

impl Drop for BrokerSocket {
    fn drop(&mut self) {
        self.unlink();
    }
}
