//! A staged change, and an entry of a run's census, as several commands print them.

use serde::Serialize;

use crate::path::PathFields;

/// A difference between the stage and the live files that it was made from.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    /// Where the change is.
    #[serde(flatten)]
    pub path: PathFields,
    /// What happened there.
    #[serde(flatten)]
    pub kind: ChangeKind,
    /// Whether the live ignore rules cover the path.
    pub ignored: bool,
    /// Why the change is flagged, held or denied, if it is.
    pub mark: Option<Mark>,
}

/// What happened at a path.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "change", rename_all = "lowercase")]
pub enum ChangeKind {
    /// The path is new.
    Added {
        /// The staged version.
        after: FileStat,
    },
    /// The path is gone.
    Deleted {
        /// The live version.
        before: FileStat,
    },
    /// The path's content, mode or type differs.
    Modified {
        /// The live version.
        before: FileStat,
        /// The staged version.
        after: FileStat,
    },
    /// The content was moved here.
    Renamed {
        /// The path that it was moved from.
        from: String,
        /// The exact bytes of `from`. Absent if it is UTF-8.
        #[serde(skip_serializing_if = "Option::is_none")]
        from_bytes: Option<Vec<u8>>,
    },
    /// A whole folder's changes, folded into one.
    Tree {
        /// How many files were written in it.
        written: u64,
        /// How many files were deleted from it.
        deleted: u64,
        /// The size of the written files.
        bytes: u64,
    },
    /// The changes to a git repository's history, refs and index.
    Repository {
        /// What happened, as sentences for a person.
        events: Vec<String>,
    },
    /// A change that this format cannot describe.
    Other,
}

/// The type, mode and size of one version of a path.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FileStat {
    /// The file's type.
    pub kind: FileKind,
    /// Its permission bits, in octal.
    pub mode: String,
    /// Its length in bytes.
    pub size: u64,
}

/// A file's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symlink.
    Link,
    /// A named pipe.
    Fifo,
    /// A socket or a device.
    Special,
}

impl FileKind {
    /// Returns the word that JSON has for this type.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Folder => "folder",
            Self::Link => "link",
            Self::Fifo => "fifo",
            Self::Special => "special",
        }
    }
}

/// The envelope's verdict on a change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Mark {
    /// `flagged` (adopted, and pointed out), `held` (adopted only when named) or `denied` (never adopted).
    pub level: String,
    /// Why the change has this mark, for a person.
    pub reason: String,
}

/// A path that a run wrote in a staged folder, whether or not that left a change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CensusEntry {
    /// The path that was written.
    #[serde(flatten)]
    pub path: PathFields,
    /// What the run did to it.
    pub action: CensusAction,
    /// The type of what is there now, unless it was deleted.
    pub kind: Option<FileKind>,
}

/// What a run did to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum CensusAction {
    /// The run made it.
    Created,
    /// It existed, and the run wrote to it.
    Written,
    /// The run removed it.
    Deleted,
}

impl CensusAction {
    /// Returns the word that JSON has for this action.
    pub fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Written => "written",
            Self::Deleted => "deleted",
        }
    }
}
