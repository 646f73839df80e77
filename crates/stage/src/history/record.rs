//! One line of a workspace's history.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::clock;
use crate::files::Digest;
use crate::path_map::PathSet;

/// How many of the changed paths a line names.
const MOST_NAMED: usize = 8;
/// How much of a command a line keeps. A whole script can be one argument.
const LONGEST_COMMAND: usize = 400;

/// A checkpoint or a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Its number, which nothing else in the workspace has had or will have.
    #[serde(rename = "number")]
    pub number: u64,
    /// When it was made, in seconds since 1970.
    #[serde(rename = "time")]
    seconds: u64,
    /// The name of its stage.
    #[serde(rename = "stage")]
    pub stage: String,
    /// What it records.
    #[serde(rename = "event")]
    pub event: Event,
    /// What changed, and by which command.
    #[serde(rename = "summary")]
    pub summary: Summary,
}

/// What a [`Record`] records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Event {
    /// A checkpoint was taken.
    #[serde(rename = "checkpoint")]
    Checkpoint(Checkpoint),
    /// Changes were made live.
    #[serde(rename = "adopt")]
    Adopt {
        /// The checkpoint that they were taken from, if one was named.
        #[serde(rename = "at")]
        at: Option<u64>,
        /// The new branch that they were put on, if the working tree was left alone.
        #[serde(rename = "branch")]
        branch: Option<String>,
        /// Whether a run was adopting as it went.
        #[serde(rename = "synced")]
        is_synced: bool,
    },
    /// Changes were dropped.
    #[serde(rename = "discard")]
    Discard,
    /// The stage went back to a checkpoint.
    #[serde(rename = "restore")]
    Restore {
        /// The number of that checkpoint.
        #[serde(rename = "checkpoint")]
        checkpoint: u64,
        /// The checkpoint of the stage as it was before.
        #[serde(rename = "before")]
        before: u64,
    },
    /// Decisions were taken back.
    #[serde(rename = "undo")]
    Undo {
        /// Their numbers. There are several only for a run that adopted as it went.
        #[serde(rename = "of")]
        of: Vec<u64>,
    },
    /// The stage began as a copy of another.
    #[serde(rename = "fork")]
    Fork {
        /// The name of the other stage.
        #[serde(rename = "from")]
        from: String,
        /// The checkpoint that was copied, if one was named.
        #[serde(rename = "at")]
        at: Option<u64>,
    },
}

/// An unchangeable record of a stage at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Checkpoint {
    #[serde(rename = "digest")]
    pub(crate) root: Digest,
    /// The name that the user gave it.
    #[serde(rename = "label", default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Why it was taken.
    #[serde(rename = "cause")]
    pub cause: Cause,
}

/// Why a checkpoint was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Cause {
    /// The user asked for it.
    #[serde(rename = "asked")]
    Asked,
    /// A run was about to begin, or a fork had been made, and no checkpoint had the stage as it was.
    #[serde(rename = "before-run")]
    BeforeRun,
    /// A run had stopped writing for a moment.
    #[serde(rename = "pause")]
    Pause,
    /// A run had ended.
    #[serde(rename = "after-run")]
    AfterRun,
    /// Changes were about to be discarded.
    #[serde(rename = "before-discard")]
    BeforeDiscard,
    /// The stage was about to be rewritten, by a restore or by a decision at a checkpoint.
    #[serde(rename = "before-rewrite")]
    BeforeRewrite,
    /// The stage had just been restored.
    #[serde(rename = "after-restore")]
    AfterRestore,
}

/// What a checkpoint has that the one before it lacks, or what a decision concerned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The start of the command that made the changes, if that is known.
    #[serde(rename = "command", default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// How many paths changed. A repository counts as one.
    #[serde(rename = "changes")]
    pub changes: usize,
    #[serde(rename = "paths")]
    named: PathSet,
}

impl Record {
    pub(crate) fn new(number: u64, stage: &str, event: Event, summary: Summary) -> Self {
        let seconds = clock::since_1970().as_secs();
        Self { number, seconds, stage: stage.to_owned(), event, summary }
    }

    pub(crate) fn made_at(self, time: SystemTime) -> Self {
        let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self { seconds: since_1970.as_secs(), ..self }
    }

    /// When it was made.
    pub fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.seconds)
    }

    pub(super) fn seconds(&self) -> u64 {
        self.seconds
    }

    /// The checkpoint that it records, if it records one.
    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        match &self.event {
            Event::Checkpoint(checkpoint) => Some(checkpoint),
            _ => None,
        }
    }
}

impl Checkpoint {
    /// The SHA-256 that covers all of its paths, content and rules, in hex.
    pub fn digest(&self) -> String {
        self.root.into()
    }
}

impl Summary {
    /// Sums up changes to these paths.
    pub fn of<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Self {
        let mut summary = Self::default();
        for path in paths {
            summary.changes += 1;
            if summary.named.len() < MOST_NAMED {
                summary.named.insert(path, ());
            }
        }
        summary
    }

    /// Notes the command that made the changes.
    pub fn by(mut self, command: &[OsString]) -> Self {
        let mut room = LONGEST_COMMAND;
        for word in command {
            let word = word.to_string_lossy();
            if word.len() >= room {
                self.command.push(format!("{}…", &word[..word.floor_char_boundary(room)]));
                break;
            }
            room -= word.len() + 1;
            self.command.push(word.into_owned());
        }
        self
    }

    /// The first few of the changed paths.
    pub fn paths(&self) -> Vec<PathBuf> {
        self.named.paths().map(Path::to_owned).collect()
    }
}
