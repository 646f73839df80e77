//! Every message on the control socket. Paths are `OsString`s, since JSON takes no others that are not UTF-8.

use std::ffi::OsString;
use std::time::Duration;

use hardpan_envelope::Origin;
use hardpan_floor::{End, FileOperation};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};

/// The version of these messages, and of the floor's for joined commands. A run can outlast an update
/// of hardpan, so raise this when either changes.
pub(crate) const VERSION: u32 = 4;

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
    /// Allow a host, or take it back. The answer is the number of connections that were closed.
    Allow { host: String, is_allowed: bool },
    /// Say what the network has been denied. This gets a [`HostsAnswer`].
    Hosts,
    /// Say which run this is. The answer is the number of its first receipt, and its hardpan's pid.
    Identify,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ExecRequest {
    pub(crate) command: Vec<OsString>,
    /// The folder to start in, as the host has it.
    pub(crate) folder: OsString,
    /// Whether that folder was asked for, and is not just where the client happens to be.
    pub(crate) is_folder_named: bool,
    /// The variables to set besides the run's.
    pub(crate) variables: Vec<(OsString, OsString)>,
    /// What to do in place of executing `command`.
    pub(crate) operation: Option<FileOperation>,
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

#[derive(Serialize, Deserialize)]
pub(crate) struct HostsAnswer {
    pub(crate) denied: Vec<DeniedHost>,
    pub(crate) waiting: Vec<WaitingHost>,
}

/// One kind of connection, lookup or request that a run has been denied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeniedHost {
    /// The host, as the run named it.
    pub host: String,
    /// The port, or `None` for a lookup.
    pub port: Option<u16>,
    /// The method and path, if single requests were denied.
    pub request: Option<String>,
    /// How often it was tried.
    pub count: u64,
    /// The key of the rule that denied it.
    pub rule: String,
    /// What that rule forbids.
    pub reason: String,
    /// What to do next.
    pub hint: String,
    /// Whether the user has allowed the host since.
    pub is_allowed_now: bool,
}

/// A host that a run's connection is waiting for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitingHost {
    /// The host, as the run named it.
    pub host: String,
    /// The port.
    pub port: u16,
    /// How much longer the connection waits.
    pub time_left: Duration,
}

/// An [`Error`], which can take the place of any answer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Refusal {
    kind: ErrorKind,
    message: String,
    hint: String,
    /// The key of the rule that denies it, and where that was written.
    rule: Option<(String, String)>,
    errno: Option<i32>,
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        Self {
            kind: error.kind(),
            message: error.to_string(),
            hint: error.hint().to_owned(),
            rule: error.rule().map(|(key, origin)| (key.to_owned(), origin.to_string())),
            errno: error.errno(),
        }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        let Refusal { kind, message, hint, rule, errno } = refusal;
        let mut error = Self::new(kind, message, hint);
        if let Some((key, origin)) = rule {
            error = error.with_rule(key, Origin::Outside(origin));
        }
        match errno {
            Some(errno) => error.with_errno(errno),
            None => error,
        }
    }
}
