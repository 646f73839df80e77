//! Taking back the last adoption or discard.

use std::path::PathBuf;

use hardpan_protocol::receipts::decision::{self as receipt, UndoAsked, Undoable};
use hardpan_stage::Action as Decision;

use crate::error::Error;
use crate::json::Converter;
use crate::notice::Notice;
use crate::workspace::Workspace;

/// What an undo took back. It serialises as `hardpan undo --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Undone {
    /// Whether it was an adoption or a discard.
    pub action: Decision,
    /// The name of the stage that has the changes again.
    pub stage: String,
    /// How many changes are back in that stage.
    pub changes: usize,
    /// The old versions that had to be left beside the live files.
    pub left: Vec<PathBuf>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Takes back the last adoption or discard, and puts its changes back in their stage.
    pub fn undo(&self) -> Result<Undone, Error> {
        let _journals_lock = self.lock_journals()?;
        let Some((number, last)) = self.journals().last()? else {
            let hint = "`undo` takes back an adoption or a discard";
            return Err(Error::refused("there is nothing to undo", hint));
        };
        let (stage, _stage_lock) = self.lock_stage(&last.stage)?;

        let action = last.action;
        let name = last.stage.clone();
        let changes = last.changes;
        let undone = if action == Decision::Discard { Undoable::Discard } else { Undoable::Adopt };
        let asked = UndoAsked { stage: name.clone(), undone };

        let progress = |done, all| self.notify(Notice::Progress(done, all));
        let undo = || Ok(self.journals().undo_journal(number, last, stage, &progress)?);
        let left = self.with_decision_receipts(asked, undo, |_| receipt::Undone { changes })?;

        Ok(Undone { action, stage: name, changes, left, json: self.json() })
    }
}
