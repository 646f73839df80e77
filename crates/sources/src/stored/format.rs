//! A record of a run's rules, as it is on disk. A change to these types needs a new [`VERSION`].
//!
//! The lists are sorted sets, so that equal runs give equal records.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) const VERSION: u32 = 1;

/// One record. What a run was given and what it found each fill only their own fields.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    pub(super) version: u32,
    pub(super) caller: Option<Caller>,
    /// The envelope's `hide`, `deny_write` and `hold`.
    pub(super) rules: BTreeSet<Rule>,
    /// The envelope's files, and hardpan's binary.
    pub(super) own_files: BTreeSet<OsText>,
    /// The tools' code. These paths may have wildcards.
    pub(super) tools: BTreeSet<OsText>,
    /// The `settings` of the run's profiles.
    pub(super) settings: BTreeSet<OsText>,
    /// What else the profiles' agents load.
    pub(super) agent_files: BTreeSet<OsText>,
    pub(super) found: BTreeSet<FoundSource>,
}

impl Record {
    pub(super) fn new() -> Self {
        Self { version: VERSION, ..Self::default() }
    }

    pub(super) fn to_value(&self) -> Value {
        serde_json::to_value(self).expect("every key of a record is text")
    }
}

/// A path or a variable's value: a string if it is UTF-8, and otherwise an array of bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum OsText {
    Text(String),
    Bytes(Vec<u8>),
}

impl OsText {
    pub(super) fn of(value: impl AsRef<OsStr>) -> Self {
        let value = value.as_ref();
        match value.to_str() {
            Some(text) => Self::Text(text.to_owned()),
            None => Self::Bytes(value.as_bytes().to_vec()),
        }
    }

    pub(super) fn path(&self) -> PathBuf {
        match self {
            Self::Text(text) => text.into(),
            Self::Bytes(bytes) => OsStr::from_bytes(bytes).into(),
        }
    }
}

/// Who started a run, with only the variables that say where things are.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Caller {
    pub(super) folder: OsText,
    pub(super) home: OsText,
    pub(super) variables: BTreeMap<String, OsText>,
}

/// One entry of `hide`, `deny_write` or `hold`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) key: Key,
    /// The folder that `glob` starts from. No character in it is a wildcard.
    pub(super) base: OsText,
    pub(super) glob: OsText,
    /// Where the rule was written, or `None` if it came from a flag.
    pub(super) written_at: Option<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Key {
    Hide,
    DenyWrite,
    Hold,
}

/// A line of an envelope's file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Line {
    pub(super) file: OsText,
    pub(super) number: usize,
}

/// A permission source that a file or variable of the host led to.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FoundSource {
    /// The source's pattern, in lower case. One that is not absolute matches at any depth.
    pub(super) pattern: OsText,
    pub(super) covers: Covers,
    pub(super) is_set_aside: bool,
    pub(super) reader: String,
    pub(super) reason: String,
    pub(super) through: OsText,
}

/// The stored form of [`Coverage`](crate::entry::Coverage).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Covers {
    File,
    Folder,
    Tree,
    Name,
    Whole,
}
