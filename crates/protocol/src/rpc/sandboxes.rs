//! Opening, starting and ending sandboxes, and what they may reach.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::values::Seconds;

/// The parameters of `initialize`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Initialize {
    /// The version of the protocol that the client speaks.
    pub version: u32,
}

/// The result of `initialize`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Initialized {
    /// The version of the protocol.
    pub version: u32,
    /// The version of hardpan.
    pub hardpan: String,
}

/// The parameters of `open`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Open {
    /// A folder of the workspace. Commands and relative paths start from it.
    pub folder: PathBuf,
    /// The stage's name. By default a new one is made up.
    pub name: Option<String>,
}

/// The result of `open`.
#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Opened {
    /// The number that the other methods take.
    pub sandbox: u64,
    /// The stage's name.
    pub name: String,
    /// The workspace's top folder.
    pub workspace: String,
    /// The folder that was given, as an absolute path with no symlink.
    pub folder: String,
}

/// The parameters of `start`. Apart from the first, they are the flags of `hardpan start`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Start {
    /// The sandbox.
    pub sandbox: u64,
    /// Paths to show, read-only.
    #[serde(default)]
    pub read: Vec<PathBuf>,
    /// Further folders to show, with their writes staged.
    #[serde(default)]
    pub stage: Vec<PathBuf>,
    /// Paths to show, with their writes live at once.
    #[serde(default)]
    pub write: Vec<PathBuf>,
    /// Paths and globs that fail to open.
    #[serde(default)]
    pub hide: Vec<PathBuf>,
    /// Hosts that the run may reach, each as `HOST[:PORT]`.
    #[serde(default)]
    pub allow: Vec<String>,
    /// Variables of the server's that the run gets stand-ins for, each as `NAME[@HOST[:PORT]]`.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// Ports of the run's to make reachable on the host's loopback.
    #[serde(default)]
    pub publish: Vec<u16>,
    /// Profiles to add.
    #[serde(default)]
    pub profiles: Vec<String>,
    /// Variables to set. One that is null is passed on from the server's.
    #[serde(default)]
    pub env: BTreeMap<String, Option<String>>,
    /// A file to take grants from, in place of the workspace's.
    pub envelope: Option<PathBuf>,
    /// How the kernel enforces the envelope.
    pub floor: Option<Floor>,
    /// How to stage writes. By default it is by overlay wherever that works.
    pub staging: Option<Staging>,
    /// How long the whole run may last.
    pub timeout: Option<Seconds>,
    /// How long it stays up while no command is running.
    pub idle_timeout: Option<Seconds>,
    /// How long a connection to an unlisted host waits for `allow`.
    pub ask: Option<Seconds>,
    /// Whether to adopt its changes as it goes.
    #[serde(default)]
    pub sync: bool,
    /// Whether to keep live edits out.
    #[serde(default)]
    pub frozen: bool,
    /// Whether `hardpan call` and `hardpan mcp` inside the run reach the envelope's tools.
    #[serde(default)]
    pub tools: bool,
}

/// How the kernel enforces an envelope.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Floor {
    /// With namespaces, which is the default.
    Namespaces,
    /// Without them, which keeps fewer promises.
    Landlock,
}

/// How writes are staged.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Staging {
    /// By overlay.
    Overlay,
    /// By reflink or copy.
    Copy,
}

/// The parameters of `attach`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Attach {
    /// The sandbox.
    pub sandbox: u64,
}

/// The parameters of `stop`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// The sandbox.
    pub sandbox: u64,
}

/// The parameters of `remove`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Remove {
    /// The sandbox.
    pub sandbox: u64,
}

/// The parameters of `close`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Close {
    /// The sandbox.
    pub sandbox: u64,
}

/// The parameters of `allow`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Allow {
    /// The sandbox.
    pub sandbox: u64,
    /// The host, as `HOST[:PORT]`.
    pub host: String,
    /// Whether to take it back, and close its connections.
    #[serde(default)]
    pub revoke: bool,
}

/// The parameters of `call`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// The sandbox.
    pub sandbox: u64,
    /// A tool from `[tools]`.
    pub tool: String,
    /// Its parameters.
    #[serde(default)]
    pub params: Map<String, Value>,
    /// The one path that it may change, relative to the workspace.
    pub state: Option<PathBuf>,
}

/// The parameters of `receipts`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Receipts {
    /// The sandbox.
    pub sandbox: u64,
    /// The number of the first receipt to look at. By default it is that of the run which `start` or `attach`
    /// has last answered with, or else 1.
    pub from: Option<u64>,
}
