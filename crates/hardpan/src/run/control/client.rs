//! Reaching the run that has a stage, from any process of its user's.

use std::io::{self, ErrorKind as IoErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use hardpan_floor::{Peer, ProcessStat};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::process::Pid;
use serde::de::DeserializeOwned;

use super::admission::open_key;
use super::connection::Connection;
use super::last_end::LastEnd;
use super::messages::{Greeting, Purpose, Refusal, Request, VERSION};
use crate::error::{Error, ErrorKind};
use crate::run::envelope_notes::{EnvelopeNotes, NotesFile};
use crate::socket_file::SocketFile;
use crate::text::name_flag;
use crate::workspace::Workspace;

/// How often a client that waits looks whether the run has been suspended meanwhile.
const SUSPENSION_CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

/// A connection to a run, on which one request can be made.
pub(crate) struct Reached {
    pub(crate) connection: Connection,
}

impl Workspace {
    /// Connects to the run that has `stage`. Returns `None` if there is none.
    pub(crate) fn connect(&self, stage: &str, purpose: Purpose) -> Result<Option<Reached>, Error> {
        // This refuses a name that could lead out of the sockets' folder.
        self.stage_folder(stage)?;
        match connect_and_greet(&self.own_state.control().join(stage), purpose) {
            Ok(connection) => Ok(Some(Reached { connection })),
            // The socket of a run that was killed stays, and refuses.
            Err(error)
                if matches!(
                    error.kind(),
                    IoErrorKind::NotFound | IoErrorKind::ConnectionRefused
                ) =>
            {
                Ok(None)
            }
            Err(error) => Err(unreachable(&error)),
        }
    }

    /// The error for a request to a `stage` that no run has, and whose name has been checked.
    pub(crate) fn no_run(&self, stage: &str) -> Error {
        let mut message = format!("no sandbox is running on the stage `{stage}`");
        let control = self.own_state.control();
        if let Some(cause) = LastEnd::of(&control, stage).read() {
            message += &format!(": the last one ended at {cause}");
        } else if is_abandoned(&control.join(stage)) {
            message += ": the last one was killed";
        }
        let hint = format!(
            "`hardpan start{}` begins one, and `hardpan status --all` shows which stages have one",
            name_flag(stage)
        );
        Error::new(ErrorKind::NoRun, message, hint)
    }

    /// Returns the edits to its envelope that have not reached the run that has `stage`, as far as it
    /// has read them. [`Workspace::review`] waits for it to do so. With no such run, there are none.
    pub fn envelope_notes(&self, stage: &str) -> EnvelopeNotes {
        self.read_envelope_notes(stage).unwrap_or_else(|error| EnvelopeNotes {
            problems: vec![format!("cannot tell whether the run follows its envelope: {error}")],
            ..EnvelopeNotes::default()
        })
    }

    fn read_envelope_notes(&self, stage: &str) -> Result<EnvelopeNotes, Error> {
        // No run can have a stage whose name is not allowed.
        if self.stage_folder(stage).is_err() {
            return Ok(EnvelopeNotes::default());
        }
        // Without a run, any notes are those of one that was killed.
        let Some(reached) = self.connect(stage, Purpose::Other)? else {
            return Ok(EnvelopeNotes::default());
        };
        let file = NotesFile::of(&self.own_state.control(), stage);
        let mut notes = file.read().map_err(|error| unreachable(&error))?;
        if reached.suspended_process().is_some() {
            let problem =
                "the run is suspended, and reads edits to its envelope only once it goes on";
            notes.problems.push(problem.to_owned());
        }
        Ok(notes)
    }

    /// Waits for the run that has `stage` to take in live edits and decisions, unless it is suspended.
    /// Returns whether it is awake, or `None` if there is no such run.
    pub(crate) fn let_run_catch_up(&self, stage: &str) -> Result<Option<bool>, Error> {
        let Some(reached) = self.connect(stage, Purpose::Other)? else { return Ok(None) };
        reached.ask(&Request::CatchUp, None)?;
        if !reached.wait_while_awake()? {
            return Ok(Some(false));
        }
        Ok(reached.answer::<()>()?.map(|()| true))
    }
}

fn connect_and_greet(path: &Path, purpose: Purpose) -> io::Result<Connection> {
    let file = SocketFile::at(path)?;
    let connection = Connection::new(UnixStream::connect(file.short_path())?);
    let key = open_key(file.folder.as_fd())?;
    connection.send(&Greeting { version: VERSION, purpose }, Some(key.as_fd()))?;
    Ok(connection)
}

/// Whether a socket is there on which nobody listens. Only a run that was killed leaves one.
fn is_abandoned(path: &Path) -> bool {
    let connected = connect_and_greet(path, Purpose::Other);
    connected.is_err_and(|error| error.kind() == IoErrorKind::ConnectionRefused)
}

impl Reached {
    /// Sends the request. A run that is still starting reads it once it is ready.
    pub(crate) fn ask(
        &self,
        request: &Request,
        descriptor: Option<BorrowedFd>,
    ) -> Result<(), Error> {
        self.connection.send(request, descriptor).map_err(|error| unreachable(&error))
    }

    /// Waits until the answer can be read. Returns false if the run is suspended, and so will give none.
    pub(crate) fn wait_while_awake(&self) -> Result<bool, Error> {
        while self.suspended_process().is_none() {
            let mut polled = [PollFd::new(&self.connection, PollFlags::IN)];
            let ready = retry_on_intr(|| poll(&mut polled, Some(&SUSPENSION_CHECK_INTERVAL)));
            if ready.map_err(|errno| unreachable(&errno.into()))? > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Waits for the answer. Returns `None` if the run has ended without one.
    pub(crate) fn answer<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        match self.connection.receive::<Result<T, Refusal>>() {
            Ok(Some((answer, _))) => Ok(Some(answer?)),
            Ok(None) => Ok(None),
            Err(error) => Err(unreachable(&error)),
        }
    }

    /// The run's hardpan process, if that is seen to be suspended, as after Ctrl-Z.
    pub(crate) fn suspended_process(&self) -> Option<Pid> {
        // A process that cannot be looked at is simply waited for.
        let pid = Peer::of(self.connection.as_fd()).ok()?.pid?;
        if pid == std::process::id() {
            return None;
        }
        let stat = ProcessStat::read(pid).ok()??;
        if stat.state == 'T' { Pid::from_raw(pid.cast_signed()) } else { None }
    }
}

fn unreachable(error: &io::Error) -> Error {
    Error::refused(format!("cannot talk to the run: {error}"), "remove the cause and try again")
}
