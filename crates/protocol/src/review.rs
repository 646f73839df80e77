//! The output of `hardpan status`, `diff`, `adopt`, `discard` and `undo`.

use serde::Serialize;

use crate::change::Change;
use crate::network::{DeniedSoFar, WaitingHost};
use crate::path::PathFields;
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![
        Schema::of::<Status>("status"),
        Schema::of::<Diff>("diff"),
        Schema::of::<Adoption>("adopt"),
        Schema::of::<Discarded>("discard"),
        Schema::of::<Undone>("undo"),
    ]
}

/// What is staged.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Status {
    /// The stage's name.
    pub stage: String,
    /// Whether a run is still writing to the stage.
    pub running: bool,
    /// The changes that wait in it.
    pub changes: Vec<ReviewedChange>,
    /// The ways in which live edits do not reach the run that is going.
    pub flow_notes: Vec<FlowNote>,
    /// The tighter rules that reach that run only if it is started again.
    pub needs_restart: Vec<PendingRule>,
    /// What keeps that run from following its envelope's files, for a person.
    pub envelope_problems: Vec<String>,
    /// The hosts and requests that this run has been denied so far.
    pub denials: Vec<DeniedSoFar>,
    /// The hosts that its connections are waiting for.
    pub waiting: Vec<WaitingHost>,
    /// The names of the workspace's other stages that have changes or a run.
    pub other_stages: Vec<String>,
}

/// A tighter rule that cannot reach a run that is going.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PendingRule {
    /// Its key, such as `files.hide`.
    pub rule: String,
    /// Where it is written. For a grant that was removed, that is where it was at the run's start.
    pub origin: Option<String>,
    /// What has changed, for a person.
    pub message: String,
}

/// A way in which live edits do not reach a run as they should.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FlowNote {
    /// What it is about. For a note about the whole run, that is the workspace.
    #[serde(flatten)]
    pub path: PathFields,
    /// What is the matter, for a person.
    pub message: String,
}

/// What is staged, with a patch for each change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Diff {
    /// The stage's name.
    pub stage: String,
    /// The changes that wait in it.
    pub changes: Vec<PatchedChange>,
}

/// A change, with how it compares to the live files now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReviewedChange {
    /// The change itself.
    #[serde(flatten)]
    pub change: Change,
    /// How many lines it adds and removes, unless it is binary.
    pub lines: Option<LineCounts>,
    /// Up to 1,000 of a repository's new commits. Absent for any other kind of change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits: Option<Vec<Commit>>,
    /// Whether the live file has changed too, and adoption would merge the two.
    pub merges: bool,
    /// Why it cannot be adopted as it is, if it cannot.
    pub conflict: Option<Conflict>,
}

/// A change, with its patch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PatchedChange {
    /// The change, as `status` has it.
    #[serde(flatten)]
    pub change: ReviewedChange,
    /// The patch, as `hardpan diff` prints it.
    pub patch: String,
}

/// How many lines a change adds and removes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LineCounts {
    /// The number of added lines.
    pub added: usize,
    /// The number of removed lines.
    pub removed: usize,
}

/// A staged commit.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Commit {
    /// Its object ID, in hexadecimal.
    pub id: String,
    /// Its author.
    pub author: String,
    /// Its message.
    pub message: String,
}

/// Why a change cannot be adopted as it is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Conflict {
    /// The cause, for a person.
    pub reason: String,
    /// Whether `--force` would take the staged version.
    pub can_be_forced: bool,
}

/// What an adoption did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Adoption {
    /// The changes that are now live.
    pub adopted: Vec<Change>,
    /// The paths where a staged change was merged with a live one.
    pub merged: Vec<String>,
    /// The changes that were not adopted because of a conflict.
    pub conflicts: Vec<PathConflict>,
    /// The other changes that are still staged.
    pub remaining: Vec<Change>,
    /// The branches that were made to keep the commits of the side that gave way in a conflict.
    pub saved_branches: Vec<String>,
    /// For each saved branch, how to join the two sides.
    pub resolutions: Vec<Resolution>,
    /// The git operations that are now under way in a live repository.
    pub unfinished: Vec<Unfinished>,
    /// The old versions that had to be left beside the live files.
    pub left: Vec<String>,
    /// The new branch, if the changes went there. They are then still staged too.
    pub branch: Option<Branch>,
    /// The adoption's number in the log. It has none if it changed nothing, as in a dry run.
    pub number: Option<u64>,
}

/// A branch that an adoption has made.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Branch {
    /// Its name.
    pub name: String,
    /// The id of its last commit.
    pub commit: String,
    /// How many commits it has that the live `HEAD` lacks.
    pub commits: usize,
}

/// A path at which adoption met a conflict.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PathConflict {
    /// Where the conflict is.
    #[serde(flatten)]
    pub path: PathFields,
    /// What the conflict is.
    #[serde(flatten)]
    pub conflict: Option<Conflict>,
}

/// How to bring in the commits of a saved branch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Resolution {
    /// The saved branch.
    pub branch: String,
    /// A command line for a shell in the workspace.
    pub command: String,
}

/// A git operation that is under way in a live repository.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Unfinished {
    /// The repository's folder.
    #[serde(flatten)]
    pub path: PathFields,
    /// The operation, such as `rebase`.
    pub operation: String,
}

/// What a discard did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Discarded {
    /// The changes that left the stage.
    pub discarded: Vec<Change>,
}

/// What an undo did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Undone {
    /// What was taken back: `adoption`, `discard` or `restore`.
    pub undone: String,
    /// That decision's number in the log.
    pub number: u64,
    /// The name of the stage that the changes are back in.
    pub stage: String,
    /// How many changes are back in it.
    pub changes: usize,
    /// Of a run that adopted as it went, the changes that stay live because later work builds on them.
    pub kept: Vec<String>,
    /// The old versions that had to be left beside the live files.
    pub left: Vec<String>,
    /// If the change was a guarded call's: the number of that call's first receipt.
    pub call: Option<u64>,
}
