//! The output of `hardpan start`, `hardpan exec` and `hardpan stop`.

use serde::Serialize;

use crate::run::{End, PathWithReason};
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![
        Schema::of::<Started>("start"),
        Schema::of::<ExecReport>("exec"),
        Schema::of::<Stopped>("stop"),
    ]
}

/// A run that is ready for commands to join it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Started {
    /// The name of its stage.
    pub stage: String,
    /// The number of its first receipt.
    pub receipt: u64,
    /// The hardpan process that serves it.
    pub pid: u32,
}

/// What a joined command did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ExecReport {
    /// The exit code of hardpan itself.
    pub exit_code: u8,
    /// How the command ended.
    pub outcome: End,
    /// The number of the command's first receipt.
    pub receipt: u64,
    /// The number of its run's first receipt.
    pub during: u64,
    /// The name of its run's stage.
    pub stage: String,
}

/// A run that has been stopped.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stopped {
    /// The name of its stage.
    pub stage: String,
    /// The number of its first receipt.
    pub receipt: u64,
    /// How it ended: `stopped`, unless something else ended it first.
    pub outcome: End,
    /// How many changes wait in its stage.
    pub changes: usize,
    /// How many it has adopted, with `--sync`.
    pub adopted: usize,
    /// The permission sources that changed under a `write` grant.
    pub detected: Vec<PathWithReason>,
}
