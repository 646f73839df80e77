//! The record of a run's start.

use std::fs::File;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::git::StartingRefs;
use crate::path_map::PathSet;
use crate::rules::Rules;
use crate::staging_method::StagingMethod;

/// The beginning of a run. A live path that changes after it is a conflict.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub(crate) roots: PathSet,
    pub(crate) envelopes: PathSet,
    #[serde(default)]
    pub(crate) rules: Rules,
    #[serde(rename = "way")]
    pub(crate) method: StagingMethod,
    /// In nanoseconds since 1970.
    pub(crate) time: i64,
    pub(crate) boot: String,
    #[serde(default)]
    #[serde(rename = "pins")]
    pub(crate) starting_refs: StartingRefs,
    /// The files that are set aside, and that the run's index is told to skip.
    #[serde(default)]
    pub(crate) skipped: PathSet,
    /// Whether its writes are kept. If they are not, nothing needs to know its refs.
    #[serde(skip)]
    pub(crate) is_kept: bool,
    /// Git replaces its index by rename, so this keeps the version that the run starts from.
    #[serde(skip)]
    pub(crate) index: Option<(PathBuf, File)>,
}
