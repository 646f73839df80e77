//! The output of `hardpan rebase`.

use serde::Serialize;

#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Rebase>("rebase")]
}

/// What a rebase did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rebase {
    /// The name of the stage.
    pub stage: String,
    /// How it came out.
    pub outcome: Outcome,
    /// The branch that both sides had committed on, if there was one.
    pub branch: Option<String>,
    /// The id of that branch's live commit.
    pub onto: Option<String>,
    /// How many commits the stage has on top of that one now.
    pub commits: usize,
    /// The files that are in conflict.
    pub conflicts: Vec<String>,
    /// What to do next, in order, if the rebase has stopped.
    pub steps: Vec<Step>,
}

/// How a rebase came out. Unless it is `rebased`, the stage is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The stage's commits now follow the live ones.
    Rebased,
    /// No branch has moved on both sides.
    NotNeeded,
    /// One of the stage's commits conflicts with the live ones.
    Conflict,
    /// Changes that the stage has not committed conflict with the live commits.
    UncommittedConflict,
    /// There is a merge among the stage's commits.
    HasMerges,
    /// The steps of an earlier rebase have been begun, and do not end on the live commit yet.
    Unresolved,
}

/// One step on the way out of a conflict.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Step {
    /// What it does.
    pub purpose: String,
    /// The command, for a shell in the folder that `hardpan rebase` was given in.
    pub command: String,
}
