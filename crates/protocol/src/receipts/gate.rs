//! The receipts of a gate, and of each run of its legs.

use serde::Serialize;

use super::bounded::{List, Text};
use super::run::{ContactTotals, Protections};
use super::{Kind, Outcome, Request};
use crate::run::End;

/// A request to run a gate. The default is that of a gate which could not be set up.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GateRequest {
    /// What the gate tests and protects. Absent if it could not be set up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<GateAsked>,
    /// The envelope's hash. Absent if the gate could not be set up, and for a restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<String>,
}

impl Request for GateRequest {
    const KIND: Kind = Kind::Gate;
}

/// What a gate tests and protects.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GateAsked {
    /// The gate's file, if it has one.
    pub gate: Option<HashedFile>,
    /// The program under test, if there is one.
    pub subject: Option<HashedFile>,
    /// The protected paths, with links followed.
    pub protect: List<Text>,
}

/// A file as it was when the gate began.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HashedFile {
    /// The file's path.
    pub path: Text,
    /// The SHA-256 of its content.
    pub sha256: String,
}

/// What came of a gate.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GateOutcome {
    /// Its verdict, and what led to a refusal.
    pub outcome: GateEnd,
}

impl Outcome for GateOutcome {}

/// A gate's verdict, and what led to a refusal.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GateEnd {
    /// `passed`, `failed` or `refused`. It is `restored` for putting back what a killed gate had written.
    pub end: String,
    /// Why the gate was refused, if it was.
    pub refusals: List<Text>,
    /// The live paths that the witness saw change.
    pub live_delta: List<Text>,
}

/// A request to run a leg's command once.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LegRequest {
    /// The leg and its command.
    pub asked: LegAsked,
    /// The envelope's hash.
    pub envelope: String,
}

impl Request for LegRequest {
    const KIND: Kind = Kind::Run;
}

/// A leg and its command.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LegAsked {
    /// The leg's name.
    pub leg: Text,
    /// The program and its arguments.
    pub command: List<Text>,
    /// The folder that it starts in.
    pub folder: Text,
}

/// What came of one run of a leg.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LegOutcome {
    /// How it ended, and what it did.
    pub outcome: LegEnd,
    /// What really confined it.
    pub protections: Protections,
}

impl Outcome for LegOutcome {}

/// How one run of a leg ended, and what it did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LegEnd {
    /// How its command ended.
    #[serde(flatten)]
    pub end: End,
    /// How many paths it wrote.
    pub written: usize,
    /// Its contacts with the network.
    pub network: List<ContactTotals>,
}
