//! The output of `hardpan checkpoint`, `log`, `restore`, `fork` and `export`.

use serde::Serialize;

use crate::change::Change;
use crate::path::PathFields;
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![
        Schema::of::<Checkpointed>("checkpoint"),
        Schema::of::<Log>("log"),
        Schema::of::<Restored>("restore"),
        Schema::of::<Forked>("fork"),
        Schema::of::<Exported>("export"),
    ]
}

/// A checkpoint that has just been taken.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Checkpointed {
    /// Its entry in the log.
    #[serde(flatten)]
    pub entry: LogEntry,
    /// The staged paths that it lacks.
    pub left_out: Vec<LeftOut>,
}

/// A history of checkpoints and decisions.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Log {
    /// Its entries, the newest first.
    pub entries: Vec<LogEntry>,
}

/// A checkpoint or a decision.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LogEntry {
    /// Its number, which nothing else in the workspace has had or will have.
    pub number: u64,
    /// When it was made, in RFC 3339 format.
    pub time: String,
    /// The name of its stage.
    pub stage: String,
    /// What it records.
    #[serde(flatten)]
    pub event: Event,
    /// The first 400 bytes of the command that made the changes. It is empty if that is not known.
    pub command: Vec<String>,
    /// How many paths changed: since the checkpoint before, or by the decision. A repository counts as one.
    pub changes: usize,
    /// The first eight of them.
    pub paths: Vec<String>,
    /// Whether it is a decision of which all is still kept that `undo` needs.
    pub can_be_undone: bool,
    /// The number of the undo that has taken it back, if one has.
    pub undone_by: Option<u64>,
}

/// What an entry of the log records.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Event {
    /// A checkpoint.
    Checkpoint {
        /// The name that it was given.
        label: Option<String>,
        /// Why it was taken: `asked`, `before-run`, `pause`, `after-run`, `before-discard`, `before-rewrite`
        /// or `after-restore`.
        cause: String,
        /// The SHA-256 that covers its paths, content and rules.
        digest: String,
    },
    /// An adoption.
    Adopt {
        /// The checkpoint that was adopted, if one was named.
        at: Option<u64>,
        /// The new branch that the changes went to, if they did.
        branch: Option<String>,
        /// Whether a run was adopting as it went.
        synced: bool,
    },
    /// A discard.
    Discard,
    /// A restore.
    Restore {
        /// The checkpoint that the stage went back to.
        checkpoint: u64,
        /// The checkpoint of the stage as it was before.
        before: u64,
    },
    /// An undo.
    Undo {
        /// The decisions that it took back.
        of: Vec<u64>,
    },
    /// The start of a stage that is a copy of another.
    Fork {
        /// The other stage's name.
        from: String,
        /// The checkpoint that was copied, if one was named.
        at: Option<u64>,
    },
    /// Something that this format cannot describe.
    Other,
}

/// A path that a checkpoint lacks, or that a restore has left as it was, with all that is in it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LeftOut {
    /// Where it is.
    #[serde(flatten)]
    pub path: PathFields,
    /// Why: `ignored`, `too-large`, `mid-write`, `set-aside`, `not-staged` or `built-on`.
    pub reason: String,
}

/// What a restore did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Restored {
    /// The stage's name.
    pub stage: String,
    /// The checkpoint that it went back to.
    pub checkpoint: u64,
    /// The restore's own number, unless it had nothing to change.
    pub number: Option<u64>,
    /// The paths that it changed. A git directory stands for all of git's own files in it.
    pub changed: Vec<String>,
    /// The paths that it could not change.
    pub skipped: Vec<LeftOut>,
    /// The later adoptions that it could not take back in the stage, since their journals have been freed.
    pub still_adopted: Vec<u64>,
}

/// What a fork made.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Forked {
    /// The new stage's name.
    pub stage: String,
    /// The name of the stage that it is a copy of.
    pub from: String,
    /// The fork's number in the log.
    pub number: u64,
    /// The staged paths that the copy lacks.
    pub left_out: Vec<LeftOut>,
}

/// What an export wrote.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Exported {
    /// The folder, by its absolute path.
    pub folder: String,
    /// How many files and symlinks it has.
    pub files: usize,
    /// The held and denied changes, which it lacks.
    pub withheld: Vec<Change>,
    /// The paths that it lacks because they could not be read.
    pub unread: Vec<String>,
}
