//! The record at the head of a journal, which says what was decided.

use serde::{Deserialize, Serialize};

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
