//! The record at the head of a journal, which says what was decided.

use serde::{Deserialize, Serialize};

use crate::stage::Stage;

/// What was decided about some staged changes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action {
    /// The changes are made live.
    #[serde(rename = "adopt")]
    Adopt,
    /// The changes are dropped.
    #[serde(rename = "discard")]
    Discard,
    /// The decision whose journal has this number is taken back.
    #[serde(rename = "undo")]
    Undo(u64),
}

/// A summary of one decision, which can be read without the rest of its journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// What was decided.
    #[serde(rename = "action")]
    pub action: Action,
    /// The name of the stage that had the changes.
    #[serde(rename = "stage")]
    pub stage: String,
    /// The number of changes.
    #[serde(rename = "changes")]
    pub changes: usize,
    /// Roughly how much space the journal takes.
    #[serde(rename = "bytes")]
    pub bytes: u64,
    /// Whether it was made on the checkpoint of a run that was going, and not on the stage itself.
    #[serde(rename = "at_checkpoint", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_at_checkpoint: bool,
    /// Its part in a run that adopts as it goes.
    #[serde(rename = "sync", default, skip_serializing_if = "Option::is_none")]
    pub sync: Option<SyncPart>,
}

/// The part that an adoption has in a run that adopts as it goes. One undo takes back all of that run's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyncPart {
    /// A number that the run's adoptions share with no others.
    #[serde(rename = "run")]
    pub run: u64,
    /// Whether this is the adoption by which an undo takes back all the others.
    #[serde(rename = "reversal")]
    pub is_reversal: bool,
}

impl Decision {
    /// Describes a decision on this many `changes` of `stage`, whose journal takes `bytes`.
    pub(super) fn new(action: Action, stage: &Stage, changes: usize, bytes: u64) -> Self {
        let is_at_checkpoint = stage.is_checkpoint();
        Self { action, stage: stage.name(), changes, bytes, is_at_checkpoint, sync: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::assert_round_trip;

    #[test]
    fn a_decision_keeps_its_stored_names() {
        assert_round_trip::<Decision>(
            r#"{
                "action": {"undo": 3}, "stage": "default", "changes": 1, "bytes": 2
            }"#,
        );
    }
}
