//! A run's listening socket. It is bound once the run has its stage, and lasts until the last receipt.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Mutex;

use hardpan_host::remove_if_present;
use hardpan_state::WorkspaceState;

use super::connection::Connection;
use super::last_end::LastEnd;
use super::messages::StopAnswer;
use crate::error::Error;
use crate::run::envelope_notes::{EnvelopeNotes, NotesFile};
use crate::run::report::Report;
use crate::socket_file::SocketFile;

/// The control socket of one run. Dropping this hangs up on the clients that were never accepted.
pub(crate) struct ControlSocket {
    /// The name of the run's stage.
    pub(super) stage: String,
    file: SocketFile,
    notes: NotesFile,
    pub(super) last_end: LastEnd,
    listener: UnixListener,
    /// The clients that have asked the run to stop.
    stoppers: Mutex<Vec<Connection>>,
}

impl ControlSocket {
    /// Binds the socket of `stage`, whose lock the caller holds.
    pub(crate) fn bind(workspace: &WorkspaceState, stage: &str) -> Result<Self, Error> {
        let folder = workspace.control();
        Self::bind_in(&folder, stage).map_err(|error| {
            let message = format!("cannot make a socket in {}: {error}", folder.display());
            Error::refused(message, "set XDG_STATE_HOME to a folder that can hold sockets")
        })
    }

    fn bind_in(folder: &Path, stage: &str) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let file = SocketFile::at(&folder.join(stage))?;
        // The caller has the stage, so a socket that is there already is a killed run's.
        remove_if_present(&file.short_path())?;
        let notes = NotesFile::of(folder, stage);
        notes.remove()?;
        let last_end = LastEnd::of(folder, stage);
        last_end.remove()?;

        let listener = file.listen()?;
        Ok(Self {
            stage: stage.to_owned(),
            file,
            notes,
            last_end,
            listener,
            stoppers: Mutex::default(),
        })
    }

    /// The folder that the socket is in.
    pub(super) fn folder(&self) -> BorrowedFd<'_> {
        self.file.folder.as_fd()
    }

    /// Takes a connection that is waiting. This does not block, though the connection does.
    pub(super) fn accept(&self) -> io::Result<Connection> {
        let (socket, _address) = self.listener.accept()?;
        Ok(Connection::new(socket))
    }

    /// Keeps a client that has asked the run to stop, until [`Self::answer_stops`].
    pub(super) fn keep_stopper(&self, connection: Connection) {
        self.stoppers.lock().expect("no holder panics").push(connection);
    }

    /// Leaves the run's notes on its envelope beside the socket, where `status` finds them.
    pub(crate) fn publish_notes(&self, notes: &EnvelopeNotes) -> Result<(), Error> {
        self.notes.write(notes).map_err(|error| {
            let message =
                format!("cannot note which edits to the envelope need a restart: {error}");
            Error::refused(message, "start the run again, so that they all apply")
        })
    }

    /// Removes the socket's name and the notes. Call this while the stage is still locked.
    pub(crate) fn unlink(&self) {
        // A name that stays is harmless, as it is after a kill.
        let _ = fs::remove_file(self.file.short_path());
        let _ = self.notes.remove();
    }

    /// Tells each client that asked the run to stop how it has ended.
    pub(crate) fn answer_stops(self, result: Result<&Report, &Error>) {
        for connection in self.stoppers.into_inner().expect("no holder panics") {
            connection.answer(result.map(answer_for));
        }
    }
}

impl AsFd for ControlSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

fn answer_for(report: &Report) -> StopAnswer {
    let detected = report.detected.iter().map(|(path, reason)| (path.into(), reason.clone()));
    StopAnswer {
        end: report.end,
        receipt: report.receipt,
        changes: report.staged.len(),
        adopted: report.adoption.as_ref().map_or(0, |adoption| adoption.adopted.len()),
        detected: detected.collect(),
    }
}
