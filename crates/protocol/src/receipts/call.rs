//! The receipts of a guarded tool call.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::bounded::{List, Text};
use super::run::{ContactTotals, Protections};
use super::{Kind, Outcome, Request};
use crate::error::Rule;
use crate::run::End;

/// A request to use a tool. A call that is refused has only these fields and the cause.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallRequest {
    /// The front end that it came through, such as `call`, `mcp`, `hook` or `broker`.
    pub via: String,
    /// The envelope's hash, unless the envelope cannot be used.
    pub envelope: Option<String>,
    /// The tool and its arguments. Absent if the request was too malformed to have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked: Option<CallAsked>,
    /// The receipt of the run that the call came from, if it came through that run's broker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub during: Option<u64>,
    /// Whether only the verdict was asked for. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dry_run: bool,
    /// Whether somebody else is to carry the call out. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delegated: bool,
}

impl Request for CallRequest {
    const KIND: Kind = Kind::Call;
}

/// A tool and its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallAsked {
    /// The tool's name.
    pub tool: Text,
    /// The parameters whose values may be logged.
    pub params: Map<String, Value>,
    /// The names of the other parameters, which are secret or too long. Absent if there are none.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub unseen: List<Text>,
    /// The one path that the call may change. Absent if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Text>,
    /// Where a relative path among the parameters starts from. Absent if that is the workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<Text>,
    /// Whether the parameters were typed as text. Absent if not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub text: bool,
    /// What an agent's own tool would touch. Absent if there is nothing.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub targets: List<Target>,
}

/// Something that an agent's own tool would touch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// It would read this path.
    Read(Text),
    /// It would change this live file.
    Write(Text),
    /// It would connect to this `HOST:PORT`.
    Fetch(String),
}

/// A request to use a tool, which has been allowed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AllowedCall {
    /// What was asked.
    #[serde(flatten)]
    pub request: CallRequest,
    /// The rule that allows it.
    #[serde(flatten)]
    pub allowed_by: Rule,
    /// The state path before the call, or null if it has none. Absent in a dry run and a delegated call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Option<StateBefore>>,
    /// A note that nothing confines the call. Absent in a dry run, and if hardpan runs a command for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protections: Option<NotIsolated>,
    /// The stage that the tool's command writes to. Absent if hardpan runs no command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
}

impl AllowedCall {
    /// A request that this rule allows, with none of the fields that may be absent.
    pub fn new(request: CallRequest, allowed_by: Rule) -> Self {
        Self { request, allowed_by, state: None, protections: None, stage: None }
    }
}

impl Request for AllowedCall {
    const KIND: Kind = Kind::Call;
}

/// The protections of a call that hardpan runs no command for.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NotIsolated {
    /// Always false.
    pub isolated: bool,
    /// Says that only the call's arguments were checked.
    pub note: String,
}

impl Default for NotIsolated {
    fn default() -> Self {
        Self { isolated: false, note: "only its arguments were checked".to_owned() }
    }
}

/// A call's state path before the call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StateBefore {
    /// The path, with links followed.
    pub path: Text,
    /// What was there, if anything was.
    pub before: Option<Witness>,
}

/// A call's state path after the call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StateAfter {
    /// The path, with links followed.
    pub path: Text,
    /// What is there, if anything is.
    pub after: Option<Witness>,
}

/// A live path's hash and times. The large numbers are strings, which no reader of JSON rounds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Witness {
    /// The SHA-256 of its content.
    pub sha256: Option<String>,
    /// Its size in bytes.
    pub size: u64,
    /// Its inode's number.
    pub inode: String,
    /// When its content was last modified, in nanoseconds since 1970.
    pub mtime: String,
    /// When its inode last changed, in nanoseconds since 1970.
    pub ctime: String,
}

/// What came of a call whose command hardpan ran.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallOutcome {
    /// How the command ended, and whether the call succeeded.
    pub outcome: CallEnd,
    /// What really confined the command.
    pub protections: Protections,
    /// The state path after the call, if it has one.
    pub state: Option<StateAfter>,
}

impl Outcome for CallOutcome {}

/// How a tool's command ended, and whether the call succeeded.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CallEnd {
    /// How the command ended.
    #[serde(flatten)]
    pub end: End,
    /// Why the call failed, if it did. Then nothing live has changed.
    pub failure: Option<Text>,
    /// What the command changed besides its state path.
    pub strays: List<Text>,
    /// The work that ended with the command's sandbox, in sentences. Absent if there was none.
    #[serde(default, skip_serializing_if = "List::is_empty")]
    pub dropped: List<Text>,
    /// The command's contacts with the network.
    pub network: List<ContactTotals>,
}

/// What came of a call whose hardpan was killed, as a later one has found it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecoveredOutcome {
    /// Whether the call's change is live.
    pub outcome: RecoveredEnd,
    /// The state path when that was found, if the call has one.
    pub state: Option<StateAfter>,
}

impl Outcome for RecoveredOutcome {}

/// How a call ended whose hardpan was killed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecoveredEnd {
    /// `exited` with 0 if the call's change was adopted, and otherwise `stopped`.
    #[serde(flatten)]
    pub end: End,
    /// Why the call failed, if it did. Then nothing live has changed, but for the paths that this names.
    pub failure: Option<Text>,
    /// Always true.
    pub recovered: bool,
}

/// What came of a call that somebody else carried out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DelegatedOutcome {
    /// How it ended.
    pub outcome: DelegatedEnd,
}

impl Outcome for DelegatedOutcome {}

/// How a call ended that somebody else carried out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DelegatedEnd {
    /// The front end's word for how it ended.
    pub end: String,
}
