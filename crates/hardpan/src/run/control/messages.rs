//! Every message on the control socket. Paths are `OsString`s, since JSON takes no others that are not UTF-8.

use std::ffi::OsString;

use hardpan_floor::End;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};

/// The version of these messages, and of the floor's for joined commands. A run can outlast an update
/// of hardpan, so raise this when either changes.
pub(crate) const VERSION: u32 = 2;

/// A client's first message. It comes with the key that `admission` describes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Greeting {
    pub(crate) version: u32,
    /// Another version may not send this, and has to be understood well enough to be refused.
    #[serde(default)]
    pub(crate) purpose: Purpose,
}

/// What a client has come for.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// To start a command. The run forks that command's parent while the client makes its streams.
    Exec,
    #[default]
    Other,
}

/// What a client asks of a run.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Start a command. This comes with the descriptor of the floor's client, and gets an [`ExecAnswer`].
    Exec(ExecRequest),
    /// Bring in the live edits so far, and what decisions have left. This gets an empty answer.
    CatchUp,
    /// End the run. This gets a [`StopAnswer`].
    Stop,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ExecRequest {
    pub(crate) command: Vec<OsString>,
    /// The folder to start in, as the host has it.
    pub(crate) folder: OsString,
}

/// How a joined command ended.
#[derive(Serialize, Deserialize)]
pub(crate) struct ExecAnswer {
    pub(crate) end: End,
    /// The number of its first receipt.
    pub(crate) receipt: u64,
    /// The number of the run's.
    pub(crate) during: u64,
}

/// What a run that has ended leaves.
#[derive(Serialize, Deserialize)]
pub(crate) struct StopAnswer {
    pub(crate) end: End,
    pub(crate) receipt: u64,
    pub(crate) changes: usize,
    pub(crate) adopted: usize,
    pub(crate) detected: Vec<(OsString, String)>,
}

/// An [`Error`], which can take the place of any answer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Refusal {
    kind: ErrorKind,
    message: String,
    hint: String,
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        Self { kind: error.kind(), message: error.to_string(), hint: error.hint().to_owned() }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.kind, refusal.message, refusal.hint)
    }
}
