//! Removing one stage for good, for a harness that makes a stage for each task.

use hardpan_protocol::receipts::decision::{RemoveAsked, Removed};

use super::removal::remove_locked;
use crate::error::Error;
use crate::run::control::last_end::LastEnd;
use crate::workspace::Workspace;

impl Workspace {
    /// Removes a stage with its changes and its checkpoints. Unlike a discard, this cannot be undone.
    ///
    /// If a run has the stage, the error's kind is [`Busy`](crate::ErrorKind::Busy).
    pub fn remove_stage(&self, stage: &str) -> Result<(), Error> {
        let folder = self.existing_stage(stage)?;
        let _turn = self.wait_for_turn(stage)?;
        // A `clean` has this while it locks each stage in turn, which would make this one look busy.
        let journals_lock = self.lock_journals()?;
        let _lock = self.stage_lock(stage)?;
        drop(journals_lock);

        let remove = || {
            // It only words a later error, which would be about a stage that is gone.
            let _ = LastEnd::of(&self.own_state.control(), stage).remove();
            remove_locked(&folder)?;
            Ok(self.timeline().forget(stage)?)
        };
        let asked = RemoveAsked { stage: stage.to_owned() };
        self.with_decision_receipts(asked, remove, |()| Removed {})
    }
}
