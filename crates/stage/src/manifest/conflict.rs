//! The reasons for which a change cannot simply be adopted.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Why adopting a change would lose live work, or cannot be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Conflict {
    /// The live path was changed or replaced.
    #[serde(rename = "changed")]
    Changed,
    /// The live path was deleted.
    #[serde(rename = "deleted")]
    Deleted,
    /// Something else was created at the live path.
    #[serde(rename = "created")]
    Created,
    /// A live folder above it was replaced or deleted.
    #[serde(rename = "folder")]
    Folder,
    /// The deletion would take a live file that the run did not see.
    #[serde(rename = "unseen")]
    Unseen,
    /// The live folder cannot be read.
    #[serde(rename = "unreadable")]
    Unreadable,
    /// The path is nested past the limit.
    #[serde(rename = "too-deep")]
    TooDeep,
    /// The machine stopped during the run, so the staged file may be incomplete.
    #[serde(rename = "torn")]
    Torn,
    /// A process has the live file open for writing.
    #[serde(rename = "open")]
    Open,
    /// The live file is a database, and the kernel does not say whether a process has it open.
    #[serde(rename = "may-be-open")]
    MayBeOpen,
    /// The live database has a log or journal that the run did not see.
    #[serde(rename = "live-log")]
    LiveLog,
    /// The staged log or journal was written beside another version of the database.
    #[serde(rename = "log-of-another")]
    LogOfAnother,
    /// A run that is going has the staged version open for writing, or has just changed it.
    #[serde(rename = "mid-write")]
    MidWrite,
}

impl Conflict {
    /// Whether `--force` takes the staged version in spite of this conflict.
    pub fn can_be_forced(self) -> bool {
        match self {
            Self::Changed
            | Self::Deleted
            | Self::Created
            | Self::Folder
            | Self::Torn
            | Self::Open
            | Self::MayBeOpen
            | Self::LiveLog => true,
            Self::Unseen
            | Self::Unreadable
            | Self::TooDeep
            | Self::LogOfAnother
            | Self::MidWrite => false,
        }
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Changed => "the live version has changed too",
            Self::Deleted => "the live version was deleted",
            Self::Created => "a live version was created too",
            Self::Folder => "a live folder above it was replaced or deleted",
            Self::Unseen => "it would delete live files that the run did not see",
            Self::Unreadable => "the live folder cannot be read",
            Self::TooDeep => "it is nested more than 256 folders or 3,700 bytes deep",
            Self::Torn => "the machine stopped during the run, so it may be incomplete",
            Self::Open => "a program has the live version open for writing",
            Self::MayBeOpen => {
                "it is a database, and hardpan cannot tell whether a program has it open"
            }
            Self::LiveLog => "the live database has changes in its log that the run did not see",
            Self::LogOfAnother => "the live database has changed, so this log no longer fits it",
            Self::MidWrite => "the run is still writing to it, so it waits for the next time",
        })
    }
}
