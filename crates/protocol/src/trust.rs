//! The output of `hardpan init` and `hardpan trust`.

use serde::Serialize;

use crate::path::PathFields;
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Initialised>("init"), Schema::of::<Trust>("trust")]
}

/// The envelope that `hardpan init` wrote.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Initialised {
    /// The new file.
    #[serde(flatten)]
    pub path: PathFields,
}

/// What the workspace's files allow beyond the versions that were trusted before.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Trust {
    /// Whether all of those files are trusted now.
    pub trusted: bool,
    /// The grants that they add.
    pub grants: Vec<String>,
    /// The restrictions that they no longer have.
    pub lifts: Vec<String>,
}
