//! The output of `hardpan call`.

use serde::Serialize;

#[cfg(test)]
use crate::error::Refusal;
use crate::path::PathFields;
use crate::run::End;
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![
        Schema::of::<Called>("call"),
        Schema::of::<DryRun>("call-dry-run"),
        Schema::of::<Refusal>("call-refusal"),
    ]
}

/// The verdict on a call that was not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Allowed {
    /// The envelope allows the call.
    Allowed,
}

/// A call that would be allowed, and was not carried out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DryRun {
    /// Always `allowed`.
    pub verdict: Allowed,
    /// Whether the tool has a command, which would run on the floor.
    pub isolated: bool,
}

/// A call that was allowed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Called {
    /// Always `allowed`, even if the tool's command then failed.
    pub verdict: Allowed,
    /// The number of the call's first receipt.
    pub receipt: u64,
    /// Whether a command ran on the floor. Otherwise only the arguments were checked.
    pub isolated: bool,
    /// The state path, if the call has one.
    pub state: Option<State>,
    /// What the tool's command did, if it has one.
    pub action: Option<Action>,
    /// For a call from inside a run: the paths that it has changed, and that the run does not see yet.
    pub unseen: Vec<String>,
}

/// A call's state path, before and after the call.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct State {
    /// The path, with links followed.
    #[serde(flatten)]
    pub path: PathFields,
    /// The SHA-256 of what was there before, if anything was.
    pub before: Option<String>,
    /// The SHA-256 of what is there after, if anything is.
    pub after: Option<String>,
}

/// What a tool's command did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Action {
    /// How the command ended.
    pub outcome: End,
    /// Its standard output, up to 4 MiB.
    pub stdout: String,
    /// Its standard error, up to 4 MiB.
    pub stderr: String,
    /// Whether either of those was longer.
    pub cut: bool,
    /// What it changed besides its state path.
    pub strays: Vec<String>,
    /// The work that ended with its sandbox, in sentences: writes in home, and background processes.
    pub dropped: Vec<String>,
    /// Why the call failed, if it did. Then nothing live has changed.
    pub failure: Option<String>,
}
