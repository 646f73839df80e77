//! The two methods of staging.

use serde::{Deserialize, Serialize};

/// How a run's writes are kept from the live files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StagingMethod {
    /// The stage's tree is the upper layer of an overlay.
    Overlay,
    /// The stage's tree is filled in with a copy of the live files, and shown in their place.
    Copy,
}

impl StagingMethod {
    /// As `--staging` has it.
    pub fn name(self) -> &'static str {
        if self == Self::Copy { "copy" } else { "overlay" }
    }
}
