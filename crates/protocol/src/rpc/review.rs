//! Reviewing and deciding. Each method does what the command of its name does, with or without a run.

use serde::Deserialize;

use super::values::Paths;

/// The parameters of `stages`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Stages {
    /// Any sandbox of the workspace.
    pub sandbox: u64,
}

/// The parameters of `status`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// The sandbox.
    pub sandbox: u64,
    /// Only the changes at or below these.
    #[serde(default)]
    pub paths: Paths,
    /// Take the stage as it was at this checkpoint: a number or a label.
    pub at: Option<String>,
}

/// The parameters of `diff`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// The sandbox.
    pub sandbox: u64,
    /// Only the changes at or below these.
    #[serde(default)]
    pub paths: Paths,
    /// Take the stage as it was at this checkpoint: a number or a label.
    pub at: Option<String>,
    /// Show what has changed since this checkpoint.
    pub since: Option<String>,
    /// Show how the stage differs from this one, which is the old side.
    pub against: Option<String>,
}

/// The parameters of `adopt`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Adopt {
    /// The sandbox.
    pub sandbox: u64,
    /// Only the changes at or below these. A held change needs its own path.
    #[serde(default)]
    pub paths: Paths,
    /// Take the stage as it was at this checkpoint: a number or a label.
    pub at: Option<String>,
    /// Whether to take ignored trees too.
    #[serde(default)]
    pub ignored: bool,
    /// Whether the staged version wins a conflict.
    #[serde(default)]
    pub force: bool,
    /// A new branch to put the changes on, in place of the working tree.
    pub branch: Option<String>,
    /// The message of that branch's last commit.
    pub message: Option<String>,
    /// Whether only to say what would be done.
    #[serde(default)]
    pub dry_run: bool,
}

/// The parameters of `discard`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Discard {
    /// The sandbox.
    pub sandbox: u64,
    /// Only the changes at or below these.
    #[serde(default)]
    pub paths: Paths,
}

/// The parameters of `undo`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Undo {
    /// The sandbox.
    pub sandbox: u64,
    /// The decision's number, from `log` or from an adoption.
    pub number: u64,
}

/// The parameters of `checkpoint`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Checkpoint {
    /// The sandbox.
    pub sandbox: u64,
    /// A name for it.
    pub label: Option<String>,
}

/// The parameters of `log`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Log {
    /// The sandbox.
    pub sandbox: u64,
}

/// The parameters of `restore`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Restore {
    /// The sandbox.
    pub sandbox: u64,
    /// Its number or its label.
    pub checkpoint: String,
    /// Only what is at or below these.
    #[serde(default)]
    pub paths: Paths,
}

/// The parameters of `fork`.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Fork {
    /// The sandbox.
    pub sandbox: u64,
    /// The new stage's name. By default one is made up.
    pub name: Option<String>,
    /// Take the stage as it was at this checkpoint: a number or a label.
    pub at: Option<String>,
}
