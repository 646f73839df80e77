//! Commands, with their input, output and signals.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::values::{Bytes, RequestId, Seconds};
use crate::run::End;

/// The parameters of `exec`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Exec {
    /// The sandbox.
    pub sandbox: u64,
    /// The program and its arguments. No shell reads them.
    pub command: Vec<String>,
    /// The folder to start in, if not the sandbox's.
    pub cwd: Option<PathBuf>,
    /// Variables to set, over the run's.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// How long it may take. Then it is killed, with every process of its session.
    pub timeout: Option<Seconds>,
    /// All of its input, unless it is streamed. By default it has none.
    pub input: Option<Bytes>,
    /// How many bytes of its output, and of its errors, are kept, unless it is streamed. By default 16 MiB,
    /// and at most 128 MiB.
    pub max_output: Option<usize>,
    /// Whether its input comes by `input`, and its output goes out as notifications.
    #[serde(default)]
    pub stream: bool,
}

/// The result of `exec`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Ended {
    /// Its exit code, or 128 and a signal's number, or 124 if it was cut short.
    pub exit_code: u8,
    /// How it ended.
    pub outcome: End,
    /// Whether its own `timeout` ended it. Otherwise an `outcome` other than `exited` or `signalled` is its run's.
    pub timed_out: bool,
    /// Its output, unless that was streamed.
    pub stdout: Bytes,
    /// Its errors, unless those were streamed.
    pub stderr: Bytes,
    /// Whether it printed more than `max_output` on either.
    pub truncated: bool,
    /// The number of its first receipt.
    pub receipt: u64,
}

/// Where a command prints.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    /// Its standard output.
    Stdout,
    /// Its standard error.
    Stderr,
}

/// The parameters of `input`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The id of its `exec`.
    pub request: RequestId,
    /// What to add.
    #[serde(default)]
    pub data: Bytes,
    /// Whether the input ends after that.
    #[serde(default)]
    pub close: bool,
}

/// The parameters of `ack`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Ack {
    /// The id of its `exec`.
    pub request: RequestId,
    /// The stream that the pieces were of.
    pub stream: Stream,
    /// How many `output` notifications have been dealt with since the last `ack`.
    pub count: usize,
}

/// The parameters of `signal`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Signal {
    /// The id of its `exec`.
    pub request: RequestId,
    /// The signal's number. 9 also reaches the other groups of the command's session.
    pub signal: u8,
}

/// The parameters of `cancel`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Cancel {
    /// The id of the request. It still gets an answer.
    pub request: RequestId,
}
