//! A record of a run's rules, as it is on disk. Sets keep equal runs' records equal.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) const VERSION: u32 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Record {
    pub(super) version: u32,
    pub(super) caller: Option<Caller>,
    pub(super) rules: BTreeSet<Rule>,
    pub(super) own_files: BTreeSet<Written>,
    pub(super) tools: BTreeSet<Written>,
    pub(super) settings: BTreeSet<Written>,
    pub(super) agent_files: BTreeSet<Written>,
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
pub(super) enum Written {
    Text(String),
    Bytes(Vec<u8>),
}

impl Written {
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

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Caller {
    pub(super) folder: Written,
    pub(super) home: Written,
    pub(super) variables: BTreeMap<String, Written>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) key: Key,
    /// The folder that `glob` starts from. No character in it is a wildcard.
    pub(super) base: Written,
    pub(super) glob: Written,
    /// A rule from a flag has none.
    pub(super) written_at: Option<Line>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Key {
    Hide,
    DenyWrite,
    Hold,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Line {
    pub(super) file: Written,
    pub(super) number: usize,
}

/// A permission source that a file or variable of the host led to.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FoundSource {
    /// In lower case. One that is not absolute matches at any depth.
    pub(super) pattern: Written,
    pub(super) covers: Covers,
    pub(super) is_set_aside: bool,
    pub(super) reader: String,
    pub(super) reason: String,
    pub(super) through: Written,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Covers {
    File,
    Folder,
    Tree,
    Name,
    Whole,
}
