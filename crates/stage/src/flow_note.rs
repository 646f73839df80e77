//! What the flow has to tell the user.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::record;

/// A way in which live edits do not reach a run as they should.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FlowNote {
    /// The path that it is about. For a note about the whole run, that is the workspace.
    #[serde(rename = "path", with = "record::path")]
    pub path: PathBuf,
    /// What is the matter, as a clause.
    #[serde(rename = "message")]
    pub message: String,
}
