//! The receipts of a command that joins a run.

use serde::Serialize;

use super::bounded::{List, Text};
use super::{Kind, Outcome, Request};
use crate::run::End;

/// A request to start a command in a run that is going.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExecRequest {
    /// The number of the run's first receipt. That run's outcome has the protections of both.
    pub during: u64,
    /// The hash of the run's envelope.
    pub envelope: String,
    /// The command.
    pub asked: ExecAsked,
}

impl Request for ExecRequest {
    const KIND: Kind = Kind::Exec;
}

/// A command, and where to start it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExecAsked {
    /// The program and its arguments.
    pub command: List<Text>,
    /// The folder that it starts in.
    pub folder: Text,
    /// The stage of the run that it joins.
    pub stage: Text,
    /// The names of the variables that are set for it alone. Absent if there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<List<Text>>,
    /// Whether `command` is a file operation and its paths, and no program. Absent if it is not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub file_operation: bool,
}

/// What came of a joined command.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExecOutcome {
    /// The number of its run's first receipt.
    pub during: u64,
    /// How it ended.
    pub outcome: End,
}

impl Outcome for ExecOutcome {}
