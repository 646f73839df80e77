//! The receipts of a run, and of its contacts with the network.

use std::collections::BTreeMap;

use serde::Serialize;

use super::bounded::{List, Text};
use super::{Kind, Outcome, Request};
use crate::error::Rule;
use crate::run::End;

/// A request to run a command.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunRequest {
    /// The command, and how to run it.
    pub asked: RunAsked,
    /// The envelope's hash. Absent if the run was refused before it had a trusted envelope.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<String>,
}

impl Request for RunRequest {
    const KIND: Kind = Kind::Run;
}

/// A command, and how to run it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunAsked {
    /// The program and its arguments.
    pub command: List<Text>,
    /// The folder that it starts in.
    pub folder: Text,
    /// What the caller adds to the envelope.
    pub flags: Flags,
    /// The stage that its writes go to, unless they are dropped.
    pub stage: Option<Text>,
    /// Whether its writes are adopted when it ends. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// Whether it has no command of its own, as after `hardpan start`. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub start: bool,
    /// Whether its writes are adopted as it goes. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sync: bool,
    /// Whether live edits are kept out of it. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub frozen: bool,
    /// Whether its commands can make guarded calls. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tools: bool,
}

/// What a caller adds to the envelope.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Flags {
    /// Each rule for files, as its key and its path.
    pub files: List<(String, Text)>,
    /// The names of the environment variables that are passed on or set.
    pub variables: List<Text>,
    /// The hosts that are allowed.
    pub hosts: List<Text>,
    /// The ports that are published.
    pub publish: List<u16>,
    /// The profiles that are used.
    pub profiles: List<Text>,
    /// The secrets, each as `NAME` or `NAME@HOST`. Absent if there are none, or if the envelope was refused,
    /// since a value may have been given by mistake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secrets: Option<List<Text>>,
    /// The time limit, such as `1m 30s`.
    pub timeout: Option<String>,
    /// The floor that was asked for: `namespaces` or `landlock`.
    pub floor: Option<String>,
    /// The file that was given as `--envelope`.
    pub envelope: Option<Text>,
}

/// What came of a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunOutcome {
    /// How it ended, and what it left.
    pub outcome: RunEnd,
    /// What really confined it.
    pub protections: Protections,
}

impl Outcome for RunOutcome {}

/// How a run ended, and what it left.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunEnd {
    /// How its command ended.
    #[serde(flatten)]
    pub end: End,
    /// How many changes wait in its stage.
    pub staged: usize,
    /// Its contacts with the network.
    pub network: List<ContactTotals>,
    /// The paths of the staged changes that are held or denied.
    pub withheld: List<Text>,
    /// The permission sources that changed under a `write` grant.
    pub detected: List<Text>,
}

/// What the kernel enforced on a command, and what it did not.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Protections {
    /// Always true: the command ran on the floor.
    pub isolated: bool,
    /// The floor that it ran on: `namespaces` or `landlock`.
    pub floor: String,
    /// What that floor cannot keep a command from.
    pub open: Vec<String>,
    /// Its limits other than time, by their keys.
    pub limits: BTreeMap<String, Limit>,
    /// The version of Landlock that was enforced.
    pub landlock_abi: u8,
    /// Always true: its system calls were filtered.
    pub seccomp: bool,
    /// How its writes were staged: `overlay` or `copy`.
    pub staging: String,
    /// The paths where its writes were live at once.
    pub write_grants: List<Text>,
}

/// A limit that applied to a command.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Limit {
    /// The most that it could use, in bytes or in processes.
    pub most: u64,
    /// The mechanism that enforced the limit.
    pub kept_by: String,
}

/// A run's first attempt at one contact. It has no outcome of its own: the run's has the totals.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ConnectRequest {
    /// The number of the first receipt of the run or call that made it.
    pub during: u64,
    /// The envelope's hash.
    pub envelope: String,
    /// The other side.
    pub asked: Contact,
    /// The rule that allows it. A denial has the rule that forbids it in its place.
    #[serde(flatten)]
    pub allowed_by: Option<Rule>,
}

impl Request for ConnectRequest {
    const KIND: Kind = Kind::Connect;
}

/// The other side of a connection or a lookup.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Contact {
    /// The host's name or address.
    pub host: String,
    /// The port, unless only the name was looked up.
    pub port: Option<u16>,
    /// Whether the connection came in through a published port.
    pub inbound: bool,
    /// The method and path of a request that was denied, without its query. Absent otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The name of the secret that requests were given. Absent otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// All of a run's attempts at one contact.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ContactTotals {
    /// The other side.
    #[serde(flatten)]
    pub contact: Contact,
    /// Whether the envelope allowed it.
    pub allowed: bool,
    /// How many attempts there were.
    pub count: u64,
    /// How many bytes the run sent.
    pub sent: u64,
    /// How many bytes the run received.
    pub received: u64,
}
