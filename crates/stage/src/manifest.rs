//! What a stage holds.
//!
//! Between runs the manifest is the truth. The stage's tree only supplies content: it has no
//! deletion marks, and nothing in it shuts out its owner. That makes it the same for both ways of
//! staging, and lets a review read it without walking or changing anything.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::files::{Digest, FileStat};
use crate::git::{Discarded, RepositoryRecord, StoredId};
use crate::path_map::{PathMap, PathSet};
use crate::rules::Rules;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The folders that runs were given. Every entry is at or in one.
    pub(crate) roots: PathSet,
    /// The files that runs were given as `--envelope`. Their rules still apply at adoption.
    pub(crate) envelopes: PathSet,
    /// The rules that its changes were made under.
    #[serde(default)]
    pub(crate) rules: Rules,
    /// Each change, and each folder between it and its root.
    pub(crate) entries: PathMap<Entry>,
    /// What the entries do to the refs of live repositories, by the path that each has as a file.
    pub(crate) refs: PathMap<RefChange>,
    /// What else is known of those repositories, by git directory.
    #[serde(default)]
    #[serde(rename = "notes")]
    pub(crate) repositories: PathMap<RepositoryRecord>,
    /// The files whose change was discarded while staged commits or an index still had it.
    #[serde(default)]
    pub(crate) discarded: PathMap<Discarded>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// `None` if it is deleted.
    pub(crate) staged: Option<FileStat>,
    pub(crate) base: Base,
}

/// The live side of a path, as the run that first staged it found it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Base {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "facts")]
    pub(crate) stat: Option<FileStat>,
    /// The identity of the folder that it was in, unless a run made that folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) parent: Option<u64>,
    /// Of its content, where that was worth reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) digest: Option<Digest>,
    /// Set if the above cannot be relied on, which makes the change a conflict from the start.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "doubt")]
    pub(crate) conflict: Option<Conflict>,
    /// The commit that its working tree had checked out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) commit: Option<StoredId>,
}

/// Why adopting a change would lose live work, or cannot be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conflict {
    /// The live path was changed or replaced.
    Changed,
    /// The live path was deleted.
    Deleted,
    /// Something else was created at the live path.
    Created,
    /// A live folder above it was replaced or deleted.
    Folder,
    /// The deletion would take a live file that the run did not see.
    Unseen,
    /// The live folder cannot be read.
    Unreadable,
    /// It is nested past the limit.
    TooDeep,
    /// The machine stopped during the run, so the staged file may be incomplete.
    Torn,
    /// A process has the live file open for writing.
    Open,
    /// The live file is a database, and the kernel does not say whether a process has it open.
    MayBeOpen,
    /// The live database has a log or journal that the run did not see.
    LiveLog,
    /// The staged log or journal was written beside another version of the database.
    LogOfAnother,
}

impl Conflict {
    /// Whether `--force` takes the staged version in spite of it.
    pub fn can_be_forced(self) -> bool {
        !matches!(self, Self::Unseen | Self::Unreadable | Self::TooDeep | Self::LogOfAnother)
    }
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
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
        })
    }
}

/// Each value is the content that the ref has as a file, or `None` if there is no such ref.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RefChange {
    /// What the run started from.
    pub(crate) base: Option<Vec<u8>>,
    /// The run may not have known of `base`, so only a branch that builds on it can replace it.
    #[serde(rename = "doubted")]
    pub(crate) is_base_uncertain: bool,
    pub(crate) staged: Option<Vec<u8>>,
}

impl Entry {
    pub(crate) fn is_staged_folder(&self) -> bool {
        self.staged.is_some_and(|staged| staged.is_folder())
    }

    pub(crate) fn was_folder(&self) -> bool {
        self.base.stat.is_some_and(|base| base.is_folder())
    }

    /// Whether it is an unchanged folder, listed only for what is in it.
    pub(crate) fn is_unchanged_folder(&self) -> bool {
        let modes = self.staged.zip(self.base.stat).map(|(staged, base)| (staged.mode, base.mode));
        self.is_staged_folder()
            && self.was_folder()
            && modes.is_some_and(|(staged, base)| staged == base)
            && self.base.conflict != Some(Conflict::TooDeep)
    }

    /// The entry for a live folder that is to stay as it is.
    pub(crate) fn unchanged_folder(live: FileStat) -> Self {
        Self { staged: Some(live), base: Base { stat: Some(live), ..Base::default() } }
    }
}

impl Manifest {
    /// Drops the folders that lead to no change, and the roots that hold none.
    pub(crate) fn drop_dead_ends(&mut self) {
        let mut dead = Vec::new();
        let mut next_kept: Option<&Path> = None;
        for (path, entry) in self.entries.iter().rev() {
            if entry.is_unchanged_folder() && next_kept.and_then(Path::parent) != Some(path) {
                dead.push(path.to_owned());
            } else {
                next_kept = Some(path);
            }
        }
        for path in dead {
            self.entries.remove(&path);
        }
        self.roots.retain(|root, ()| self.entries.contains(root));
    }
}
