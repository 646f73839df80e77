//! The output of `hardpan status --all` and `hardpan clean`.

use serde::Serialize;

#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Stages>("status-all"), Schema::of::<Cleaned>("clean")]
}

/// A workspace's stages.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stages {
    /// Each stage that has changes or a run.
    pub stages: Vec<StageSummary>,
}

/// One stage, in brief.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StageSummary {
    /// The stage's name.
    pub name: String,
    /// Whether a run is writing to it.
    pub running: bool,
    /// How many changes wait in it.
    pub changes: usize,
    /// When it last changed, in RFC 3339 format.
    pub changed: Option<String>,
    /// The space that it takes, in bytes.
    pub bytes: u64,
}

/// What `hardpan clean` freed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cleaned {
    /// How many journals were freed.
    pub journals: usize,
    /// How many checkpoints were freed.
    pub checkpoints: usize,
    /// How many kept homes were freed.
    pub homes: usize,
    /// The names of the stages that were freed.
    pub stages: Vec<String>,
    /// The workspaces that no longer exist, whose state was freed.
    pub workspaces: Vec<String>,
    /// The workspaces that no longer exist, whose state was kept because it has staged changes.
    pub waiting: Vec<String>,
}
