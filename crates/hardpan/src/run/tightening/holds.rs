//! Storing the rules that a run comes under with its stage, so that removing them releases nothing.

use std::path::PathBuf;

use hardpan_envelope::Envelope;
use hardpan_stage::{Listing, RunningStage};
use serde_json::Value;

use crate::error::Error;
use crate::workspace::Workspace;

/// The rules that a run has come under since its start.
pub(super) struct AddedRules {
    /// The folder of the run's stage.
    stage: PathBuf,
    /// Each different record, the oldest first.
    records: Vec<Value>,
    /// How many of them the stage has.
    stored: usize,
}

impl AddedRules {
    pub(super) fn new(stage: PathBuf) -> Self {
        Self { stage, records: Vec::new(), stored: 0 }
    }

    /// Notes the rules of `envelope`, for [`Self::try_store`].
    pub(super) fn add(&mut self, workspace: &Workspace, envelope: &Envelope) {
        let record = workspace.rules_at_start(envelope);
        if !self.records.contains(&record) {
            self.records.push(record);
        }
    }

    /// Stores what is new, unless another command has the stage. That may be waiting for a person.
    pub(super) fn try_store(&mut self, workspace: &Workspace) -> Result<(), Error> {
        if self.are_stored() {
            return Ok(());
        }
        let Some(mut stage) =
            RunningStage::try_open(&self.stage, workspace.project.clone(), Listing::NONE)?
        else {
            return Ok(());
        };
        while let Some(record) = self.records.get(self.stored) {
            stage.add_rules(record.clone())?;
            self.stored += 1;
        }
        Ok(())
    }

    pub(super) fn are_stored(&self) -> bool {
        self.stored == self.records.len()
    }

    pub(super) fn into_records(self) -> Vec<Value> {
        self.records
    }
}
