//! The record at the head of a journal, which says what was decided.

use serde::{Deserialize, Serialize};

use crate::history::{Event, Record, Summary};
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
    /// Whether it was made on the private copy of a run that was going, and not on the stage itself.
    #[serde(rename = "at_checkpoint", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_at_private_copy: bool,
    /// Its part in a run that adopts as it goes.
    #[serde(rename = "sync", default, skip_serializing_if = "Option::is_none")]
    pub sync: Option<SyncPart>,
    /// Its number in the workspace's history, which its journal has too. Format 1 has none.
    #[serde(rename = "number", default, skip_serializing_if = "Option::is_none")]
    pub(super) number: Option<u64>,
    /// The checkpoint that was adopted, if that was not the stage as it stood.
    #[serde(rename = "at", default, skip_serializing_if = "Option::is_none")]
    pub at: Option<u64>,
    /// The new branch, if the adoption went there.
    #[serde(rename = "branch", default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// What the history says of it.
    #[serde(rename = "summary", default)]
    pub(super) summary: Summary,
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
        let is_at_private_copy = stage.is_private_copy();
        Self {
            action,
            stage: stage.name(),
            changes,
            bytes,
            is_at_private_copy,
            sync: None,
            number: None,
            at: None,
            branch: None,
            summary: Summary::default(),
        }
    }

    /// Returns the history's line for it. An adoption that takes others back is part of an undo, and has none.
    pub(super) fn to_record(&self, number: u64) -> Option<Record> {
        let event = match self.action {
            Action::Adopt if self.sync.is_some_and(|part| part.is_reversal) => return None,
            Action::Adopt => Event::Adopt {
                at: self.at,
                branch: self.branch.clone(),
                is_synced: self.sync.is_some(),
            },
            Action::Discard => Event::Discard,
            Action::Undo(undone) => Event::Undo { of: vec![undone] },
        };
        let mut summary = self.summary.clone();
        summary.changes = self.changes;
        Some(Record::new(number, &self.stage, event, summary))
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
                "action": {"undo": 3}, "stage": "default", "changes": 1, "bytes": 2,
                "number": 4, "at": 2, "branch": "try", "summary": {"changes": 0, "paths": []}
            }"#,
        );
    }
}
