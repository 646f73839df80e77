//! Adopting a checkpoint while its stage has moved on.
//!
//! The checkpoint is written out as a stage of its own, which is judged and adopted like any other. The
//! real stage then gets the adopted files as its bases, so that a run goes on seeing what it saw.

use std::path::{Path, PathBuf};

use hardpan_stage::{Cause, Since, Stage, remove_all};

use crate::error::Error;
use crate::history::{Named, Reading};
use crate::notice::Notice;
use crate::workspace::Workspace;

/// A checkpoint that is being decided on, in place of its stage.
pub(super) struct AtCheckpoint<'a> {
    workspace: &'a Workspace,
    pub(super) named: Named,
    /// The stage as it is now.
    current: Stage,
    /// Where the checkpoint has been written out.
    folder: PathBuf,
}

impl<'a> AtCheckpoint<'a> {
    /// Writes out the checkpoint of `current` that has this name. The caller has that stage's turn and
    /// the journals' lock, so no adoption from an earlier one is half done.
    pub(super) fn open(
        workspace: &'a Workspace,
        current: Stage,
        name: &str,
    ) -> Result<(Self, Stage), Error> {
        let named = workspace.find_checkpoint(&current.name(), name)?;
        let folder = Stage::place_to_adopt_from(&workspace.stage_folder(&current.name())?);
        clear(&folder)?;
        let at = Self { workspace, named, current, folder };
        let temporary = workspace.temporary()?;
        let mut stage =
            workspace.write_out(&at.named, Reading::AsAdopted, &at.folder, &temporary)?.stage;
        // A rule that the stage has come under since holds for its older changes too.
        stage.add_rules_of(&at.current);
        Ok((at, stage))
    }

    /// Records the stage as it is, in case the command is killed before it has its new bases.
    pub(super) fn record_stage(&self) {
        self.workspace.checkpoint_unasked(&self.current, Cause::BeforeRewrite, &[]);
    }

    /// Keeps staged what the adoption with this `number` has not taken.
    pub(super) fn keep_the_rest(&mut self, number: u64) {
        let since = Since { adoptions: &[number], ..Since::default() };
        // The adoption has been made. The stage has lost nothing, and only has conflicts that it need not.
        if let Err(error) = self.workspace.replay_changes(&mut self.current, since) {
            self.workspace.notify(Notice::BasesOutdated(error));
        }
    }
}

impl Workspace {
    pub(super) fn replay_changes(&self, stage: &mut Stage, since: Since) -> Result<(), Error> {
        let temporary = self.temporary()?;
        self.journals().replay(stage, since, &temporary.scratch())?;
        Ok(())
    }
}

impl Drop for AtCheckpoint<'_> {
    fn drop(&mut self) {
        // An adoption that is half done needs it to be recovered. What stays goes with the next one.
        if !self.workspace.journals().is_interrupted() {
            let _ = clear(&self.folder);
        }
    }
}

fn clear(folder: &Path) -> Result<(), Error> {
    remove_all(folder).map_err(|error| {
        Error::refused(format!("cannot remove {}: {error}", folder.display()), "remove it by hand")
    })
}
