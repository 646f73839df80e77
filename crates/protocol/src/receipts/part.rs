//! The receipts of a part, and of its denials.

use serde::Serialize;

use super::bounded::{List, Text};
use super::{Kind, Outcome, Request};

/// A request to start a part.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartRequest {
    /// The part, and what it may do.
    pub asked: PartAsked,
    /// The envelope's hash. Absent if the part was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<String>,
}

impl Request for PartRequest {
    const KIND: Kind = Kind::Part;
}

/// A part, and what it may do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartAsked {
    /// The part's name.
    pub part: Text,
    /// The SHA-256 of its code.
    pub sha256: String,
    /// What the envelope lets it do. Absent if it was refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Capabilities>,
}

/// What the envelope lets a part do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Capabilities {
    /// Whether it has an entry in the envelope. Without one it can only compute, log and return.
    pub listed: bool,
    /// The keys of its state.
    pub keys: List<Text>,
    /// The tools that it may call.
    pub tools: List<Text>,
}

/// Something that a running part asked for. Only a denial has a receipt, whose message says what it was.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CapabilityRequest {
    /// The number of the part's first receipt.
    pub during: u64,
}

impl Request for CapabilityRequest {
    const KIND: Kind = Kind::Part;
}

/// What came of a part.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartOutcome {
    /// How it ended.
    pub outcome: PartEnd,
    /// What confined it, unless its engine never started.
    pub protections: Option<PartProtections>,
    /// The hashes of its state.
    pub state: StateHashes,
}

impl Outcome for PartOutcome {}

/// How a part ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartEnd {
    /// Whether it failed.
    pub end: PartResult,
    /// Why it failed, if it did. The message of an error that it threw is left out.
    pub failure: Option<Text>,
}

/// Whether a part failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum PartResult {
    /// It finished, or was ended while it waited for events.
    Done,
    /// It threw an error, reached a limit or was halted.
    Failed,
}

/// What confined a part's process.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartProtections {
    /// Always true.
    pub isolated: bool,
    /// Always `cell`: a process with no files and one socket.
    pub floor: String,
    /// The version of Landlock that was enforced.
    pub landlock_abi: u8,
    /// Always true: its system calls were filtered.
    pub seccomp: bool,
}

/// The SHA-256 of a part's state, as JSON with sorted keys.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StateHashes {
    /// The hash from before the part started.
    pub before: String,
    /// The hash from when it ended, unless its engine never started.
    pub after: Option<String>,
}
