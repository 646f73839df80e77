//! The receipts of what the user decides: to adopt, discard, restore, remove, undo, trust, revoke trust or
//! allow a host.

use serde::Serialize;

use super::bounded::{List, Text};
use super::{Kind, Outcome, Request};

/// The `asked` of one kind of decision.
pub trait Decision: Serialize {
    /// The `kind` of its receipts.
    const KIND: Kind;
    /// What its outcome says beside `"end": "done"`.
    type Done: Serialize;
}

/// A decision that is about to be carried out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Request{D}"))]
pub struct DecisionRequest<D> {
    /// What was decided.
    pub asked: D,
    /// The envelope's hash, unless it cannot be read.
    pub envelope: Option<String>,
}

impl<D: Decision> Request for DecisionRequest<D> {
    const KIND: Kind = D::KIND;
}

/// What came of a decision that was carried out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Outcome{T}"))]
pub struct DecisionOutcome<T> {
    /// What was done.
    pub outcome: DecisionEnd<T>,
}

impl<T: Serialize> Outcome for DecisionOutcome<T> {}

/// How a decision ended that was carried out.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "end", rename_all = "lowercase")]
#[cfg_attr(test, schemars(inline))]
pub enum DecisionEnd<T> {
    /// It was carried out.
    Done(T),
}

/// A decision to make staged changes live.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AdoptAsked {
    /// The stage's name.
    pub stage: String,
    /// The paths that were named. With none, the whole stage is meant.
    pub paths: List<Text>,
    /// Whether the staged version is to win a conflict.
    pub force: bool,
    /// The checkpoint that is adopted. Absent if it is the stage as it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<AtCheckpoint>,
    /// The new branch that the changes go to. Absent if they go to the live files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<Text>,
}

/// The checkpoint that a decision is about.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AtCheckpoint {
    /// Its number in the workspace's log.
    pub number: u64,
    /// The SHA-256 that covers its paths, content and rules.
    pub digest: String,
}

impl Decision for AdoptAsked {
    const KIND: Kind = Kind::Adopt;
    type Done = Adopted;
}

/// What an adoption did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Adopted {
    /// The paths that were changed.
    pub adopted: List<AdoptedPath>,
    /// The paths that were left staged because of a conflict.
    pub conflicts: List<Text>,
    /// The changes that were left staged because they are held or denied.
    pub withheld: List<Withheld>,
    /// The id of the new branch's last commit. Absent if the changes went to the live files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

/// A path that an adoption changed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum AdoptedPath {
    /// A file or symlink of up to 1 MiB, which was added or modified.
    Hashed {
        /// The live path.
        path: Text,
        /// The SHA-256 of what is there after the adoption, unless that could not be read.
        sha256: Option<String>,
    },
    /// Any other change.
    Unhashed {
        /// The live path.
        path: Text,
    },
}

/// A change that an adoption left staged because it is held or denied.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Withheld {
    /// Where the change is.
    pub path: Text,
    /// Why it is held or denied, for a person.
    pub reason: Option<String>,
}

/// A decision to drop staged changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DiscardAsked {
    /// The stage's name.
    pub stage: String,
    /// The paths that were named. With none, the whole stage is meant.
    pub paths: List<Text>,
}

impl Decision for DiscardAsked {
    const KIND: Kind = Kind::Discard;
    type Done = Discarded;
}

/// What a discard did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Discarded {
    /// The paths of the changes that were dropped.
    pub discarded: List<Text>,
}

/// A decision to take a stage back to a checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RestoreAsked {
    /// The stage's name.
    pub stage: String,
    /// The checkpoint.
    pub checkpoint: AtCheckpoint,
    /// The paths that were named. With none, the whole stage is meant.
    pub paths: List<Text>,
}

impl Decision for RestoreAsked {
    const KIND: Kind = Kind::Restore;
    type Done = Restored;
}

/// What a restore did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Restored {
    /// The paths that were changed in the stage.
    pub changed: List<Text>,
}

/// A decision to remove a stage, with its changes and its checkpoints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RemoveAsked {
    /// The stage's name.
    pub stage: String,
}

impl Decision for RemoveAsked {
    const KIND: Kind = Kind::Remove;
    type Done = Removed;
}

/// A removal has no details.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Removed {}

/// A decision to take back an adoption, a discard or a restore.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UndoAsked {
    /// The stage that gets the changes back.
    pub stage: String,
    /// What is taken back.
    pub undone: Undoable,
}

impl Decision for UndoAsked {
    const KIND: Kind = Kind::Undo;
    type Done = Undone;
}

/// A kind of decision that can be taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Undoable {
    /// An adoption.
    Adopt,
    /// A discard.
    Discard,
    /// A restore.
    Restore,
}

/// What an undo did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Undone {
    /// How many changes are back in the stage.
    pub changes: usize,
}

/// A decision to approve a file that grants. Its grants are left out, since `[env]` has values.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TrustAsked {
    /// The file's path.
    pub file: Text,
    /// The SHA-256 of the content that is approved.
    pub sha256: String,
}

impl Decision for TrustAsked {
    const KIND: Kind = Kind::Trust;
    type Done = Trusted;
}

/// An approval's outcome, which has no details.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Trusted {}

/// A decision to withdraw every approval of a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RevokeAsked {
    /// The file's path.
    pub file: Text,
}

impl Decision for RevokeAsked {
    const KIND: Kind = Kind::Revoke;
    type Done = Revoked;
}

/// A withdrawal's outcome, which has no details.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Revoked {}

/// A decision to allow a host, or to take one back.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AllowAsked {
    /// The host, as it was given.
    pub host: Text,
    /// The stage of the run that it is for.
    pub stage: Text,
    /// Whether it is taken back.
    pub revoke: bool,
    /// Whether the workspace's envelope is changed too.
    pub save: bool,
}

impl Decision for AllowAsked {
    const KIND: Kind = Kind::Allow;
    type Done = HostAllowed;
}

/// What allowing a host, or taking one back, did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HostAllowed {
    /// Whether it has reached a run.
    pub running: bool,
    /// How many of that run's connections were closed.
    pub closed: usize,
}
