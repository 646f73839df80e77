//! Finishes or rolls back a decision whose hardpan was killed, or could not go on.

use std::path::PathBuf;

use super::changeset::{CHANGESET, Changeset};
use super::decision::Action;
use super::journal::{Journal, Phase, UNDONE};
use super::journals::{DECISION, Journals};
use super::transaction::Leftovers;
use crate::error::{At, Result};
use crate::files::may_exist;
use crate::record;
use crate::stage::Stage;

/// What was done about a decision that had been interrupted.
#[derive(Debug)]
pub struct Recovery {
    /// What had been decided.
    pub action: Action,
    /// Whether it was finished, rather than rolled back.
    pub is_finished: bool,
    /// Old versions that had to be left beside the live files.
    pub left: Vec<PathBuf>,
}

/// A [`Recovery`], with what else the user has to know of it.
#[derive(Debug)]
pub struct Recovered {
    /// What was done about the decision.
    pub recovery: Recovery,
    /// After a rollback, the paths that keep the new version, because they were edited or opened meanwhile.
    pub stayed: Vec<PathBuf>,
    /// Whether the disk was too full to keep what `undo` would need.
    pub is_forfeited: bool,
}

impl Journals {
    /// Finishes an interrupted decision if all its drafts were built and nothing stands in its way,
    /// and otherwise rolls it back. Returns `None` if no decision had begun.
    pub fn recover(&self) -> Result<Option<Recovered>> {
        let pending = self.pending();
        let Some(mut journal) = self.load_pending()? else {
            // The workspace is not touched until a phase's file exists.
            self.remove(&pending)?;
            return Ok(None);
        };

        if journal.phase == Phase::Swapping {
            // If this fails, the phase stays short of the commit point, and the rollback follows.
            let _ = journal.swap();
        }

        let is_finished = journal.phase.is_committed();
        let mut leftovers = Leftovers::default();
        if may_exist(&pending.join(UNDONE)) {
            // An undo had done everything but remove its journal.
            self.remove(&pending)?;
        } else if is_finished {
            leftovers.left = finish_or_forfeit(&mut journal)?;
        } else {
            leftovers = journal.roll_back()?;
        }

        let Leftovers { stayed, left } = leftovers;
        let recovery = Recovery { action: journal.decision.action, is_finished, left };
        Ok(Some(Recovered { recovery, stayed, is_forfeited: journal.phase == Phase::Forfeited }))
    }

    /// Reads the pending journal, unless it is in no phase.
    fn load_pending(&self) -> Result<Option<Journal<'_>>> {
        let pending = self.pending();
        for phase in Phase::LATEST_FIRST {
            let phase_file = pending.join(phase.file_name());
            if may_exist(&phase_file) {
                let decision = record::load_required(&pending.join(DECISION))?;
                let transaction = record::load_required(&phase_file)?;
                return Ok(Some(Journal { journals: self, decision, transaction, phase }));
            }
        }
        Ok(None)
    }
}

/// Finishes a committed decision, and returns the old versions that are left beside the live files.
///
/// On a full disk it makes room by giving up the means to undo. No command can free anything else,
/// since none may open a stage while a decision is pending.
fn finish_or_forfeit(journal: &mut Journal) -> Result<Vec<PathBuf>> {
    let journals = journal.journals;
    let mut stage_folder = journals.stages.join(&journal.decision.stage);
    if journal.decision.at.is_some() {
        stage_folder = Stage::place_to_adopt_from(&stage_folder);
    } else if journal.decision.is_at_private_copy {
        stage_folder = Stage::private_copy_of(&stage_folder);
    }
    // The stage may have been freed meanwhile, with all that was in its folder.
    std::fs::create_dir_all(&stage_folder).at("make", &stage_folder)?;
    let changeset: Changeset = record::load_required(&journal.changeset_folder().join(CHANGESET))?;

    if journal.phase == Phase::Committed {
        // The content that an undo moves is what the user has asked to get back.
        let can_forfeit = match journal.decision.action {
            Action::Adopt | Action::Discard => true,
            Action::Undo(_) => false,
        };
        let mut stage = Stage::read(&stage_folder, journals.project.clone())?;
        match journal.finish(&mut stage, &changeset) {
            // The phase changes before any content is deleted, so that a kill cannot leave a journal
            // that seems fit for `undo` and is not.
            Err(error) if error.is_lack_of_space() && can_forfeit => {
                journal.enter(Phase::Forfeited)?;
            }
            finished => return finished,
        }
    }

    // A failed try has changed the manifest in memory, so this starts from the stored one.
    let mut stage = Stage::read(&stage_folder, journals.project.clone())?;
    changeset.delete_content(&stage, &journal.folder()).at("make room in", &stage_folder)?;
    journal.finish(&mut stage, &changeset)
}
