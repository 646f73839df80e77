//! Takes one decision through its phases, so that a crash at any point can be recovered from.
//!
//! ```text
//! preparing ──> swapping ──> committed ──> numbered, and kept for `undo`
//!     │            │             │
//!     │       rolling-back   forfeited
//!     └────────────┴─────────────┴───────> removed
//! ```
//!
//! The rename to `committed` is the commit point. Before it, a failure puts the live files back and
//! leaves the stage untouched. After it, the work only goes forward.

use std::path::PathBuf;

use super::changeset::{CHANGESET, Changeset};
use super::decision::{Action, Decision};
use super::journals::{DECISION, Journals, MOST_JOURNALS};
use super::transaction::{Leftovers, Side, Transaction};
use crate::error::{At, Error, Result};
use crate::files::{Tree, may_exist, remove_all};
use crate::record::{self, Durability};
use crate::stage::Stage;

/// The folder in a journal that keeps the live versions that were replaced, each by its step's index.
pub(super) const DISPLACED: &str = "displaced";
/// The folder in an undo's journal that holds the journal which it has used up.
pub(super) const UNDONE: &str = "undone";

/// How far a decision has got.
///
/// The phase is the name of the file that holds the transaction. So moving on takes one atomic
/// rename, which works on a full disk.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// Drafts are being built. No live path has been replaced.
    Preparing,
    /// Every draft is on disk, and they are being swapped in.
    Swapping,
    /// Something failed, and the old versions are being put back.
    RollingBack,
    /// The live files are the new ones for good.
    Committed,
    /// The decision is committed, but there was no room to finish, so it cannot be undone.
    Forfeited,
}

impl Phase {
    pub(super) const LATEST_FIRST: [Self; 5] =
        [Self::Forfeited, Self::Committed, Self::RollingBack, Self::Swapping, Self::Preparing];

    pub(super) fn file_name(self) -> &'static str {
        match self {
            Self::Preparing => "preparing",
            Self::Swapping => "swapping",
            Self::RollingBack => "rolling-back",
            Self::Committed => "committed",
            Self::Forfeited => "forfeited",
        }
    }

    /// Whether the commit point has been passed.
    pub(super) fn is_committed(self) -> bool {
        match self {
            Self::Preparing | Self::Swapping | Self::RollingBack => false,
            Self::Committed | Self::Forfeited => true,
        }
    }
}

/// The journal of the decision that is being carried out.
pub(super) struct Journal<'a> {
    pub(super) journals: &'a Journals,
    pub(super) decision: Decision,
    pub(super) transaction: Transaction,
    pub(super) phase: Phase,
}

impl<'a> Journal<'a> {
    /// Makes the journal of a decision of which nothing has been written yet.
    pub(super) fn new(
        journals: &'a Journals,
        decision: Decision,
        transaction: Transaction,
    ) -> Self {
        Self { journals, decision, transaction, phase: Phase::Preparing }
    }

    /// Carries out the decision, or rolls it back if anything fails before the commit point.
    ///
    /// `build_drafts` is given the transaction and the live tree, and builds each new version under
    /// its temporary name. Returns the old versions that had to be left beside the live files.
    pub(super) fn carry_out(
        mut self,
        stage: &mut Stage,
        changeset: &Changeset,
        build_drafts: impl FnOnce(&mut Transaction, &Tree) -> Result<()>,
    ) -> Result<Vec<PathBuf>> {
        if stage.is_private_copy()
            && let Some(repository) = &stage.project.repository
        {
            self.transaction.build_in(&self.live()?, &repository.git_folder);
        }
        self.decision.number = Some(self.journals.timeline.next_number()?);
        if let Err(error) = self.prepare(changeset, build_drafts) {
            return Err(self.abort(error));
        }
        if let Err(error) = self.swap() {
            return Err(self.abort(error));
        }
        self.finish(stage, changeset).map_err(|error| Error::Unfinished(error.into()))
    }

    /// Does all that needs free space: writes the records, builds the drafts and keeps the old versions.
    fn prepare(
        &mut self,
        changeset: &Changeset,
        build_drafts: impl FnOnce(&mut Transaction, &Tree) -> Result<()>,
    ) -> Result<()> {
        let folder = self.folder();
        let live = self.live()?;
        let displaced = self.displaced()?;

        // Recovery takes the phase's file as proof that the other records are whole, so they come first.
        record::save(&folder.join(DECISION), &self.decision, Durability::Synced)?;
        if self.changeset_folder() == folder {
            record::save(&folder.join(CHANGESET), changeset, Durability::Synced)?;
        }

        // This names the drafts and the modes, so it is on disk before the workspace is touched.
        let phase_file = self.phase_file(Phase::Preparing);
        record::save(&phase_file, &self.transaction, Durability::Synced)?;
        record::sync_folder_of(&folder)?;

        self.transaction.unlock(&live, Side::Before)?;
        build_drafts(&mut self.transaction, &live)?;
        self.transaction.keep_old_versions(&live, &displaced)?;

        // The transaction now has each draft's inode, by which recovery tells new from old.
        record::save(&phase_file, &self.transaction, Durability::Synced)?;
        self.enter(Phase::Swapping)
    }

    /// Swaps the drafts in, and passes the commit point.
    pub(super) fn swap(&mut self) -> Result<()> {
        let live = self.live()?;
        let displaced = self.displaced()?;
        self.transaction.swap(&self.journals.project, &live, &displaced)?;
        self.enter(Phase::Committed)
    }

    /// Rolls back after `cause` if that is still possible, and returns the error to report.
    fn abort(&mut self, cause: Error) -> Error {
        // The rename to `committed` happened, and only the sync after it failed.
        if self.phase.is_committed() {
            return Error::Unfinished(cause.into());
        }
        match self.roll_back() {
            Ok(leftovers) if leftovers.stayed.is_empty() => cause,
            Ok(Leftovers { stayed, left }) => {
                Error::PartlyRolledBack { cause: cause.into(), stayed, left }
            }
            // The next command tries the rollback again, and reports its error.
            Err(_) => Error::Unfinished(cause.into()),
        }
    }

    /// Puts the live files back as they were, and removes the journal.
    pub(super) fn roll_back(&mut self) -> Result<Leftovers> {
        // Without this, recovery after a kill would go forward again, over paths that are put back.
        if self.phase == Phase::Swapping {
            self.enter(Phase::RollingBack)?;
        }

        // If the phase's file was never written, the workspace was never touched.
        let mut leftovers = Leftovers::default();
        if may_exist(&self.phase_file(self.phase)) {
            let live = self.live()?;
            let displaced = self.displaced()?;
            let has_swapped = self.phase == Phase::RollingBack;
            let displaced = has_swapped.then_some(&displaced);
            leftovers = self.transaction.roll_back(&self.journals.project, &live, displaced)?;
        }

        self.journals.remove(&self.folder())?;
        Ok(leftovers)
    }

    /// Does what follows the commit point: tidies the workspace, updates the stage and closes the
    /// journal. Returns the old versions that had to be left beside the live files.
    pub(super) fn finish(&self, stage: &mut Stage, changeset: &Changeset) -> Result<Vec<PathBuf>> {
        let left = self.transaction.finish(&self.live()?)?;
        match self.decision.action {
            Action::Adopt | Action::Discard => self.move_changes_out(stage, changeset)?,
            Action::Undo(number) => self.move_changes_back(number, stage, changeset)?,
        }
        Ok(left)
    }

    /// Moves the decided changes from the stage into the journal, and keeps that for `undo`.
    fn move_changes_out(&self, stage: &mut Stage, changeset: &Changeset) -> Result<()> {
        changeset.take_out(stage, &self.folder())?;
        if self.phase == Phase::Forfeited {
            self.add_to_history(&self.decision);
            return self.journals.remove(&self.folder());
        }

        // Until this rename, recovery would repeat all of the finishing, which is harmless.
        let number = match self.decision.number {
            Some(number) => number,
            None => self.journals.last_number()?.unwrap_or(0) + 1,
        };
        let continues_run = self.journals.continues_run(&self.decision)?;
        record::rename(&self.folder(), &self.journals.numbered(number), Durability::Synced)?;
        self.add_to_history(&self.decision);
        // Pruning reads every journal, and such a run can have thousands.
        if !continues_run {
            self.journals.prune(MOST_JOURNALS)?;
        }
        Ok(())
    }

    /// Moves the changes in the journal `number` back to the stage, and removes both journals.
    fn move_changes_back(
        &self,
        number: u64,
        stage: &mut Stage,
        changeset: &Changeset,
    ) -> Result<()> {
        let undone = self.journals.numbered(number);

        // These are hard links to the restored files, and removing a link changes a file's ctime. So
        // they go before the changeset records those files as its bases.
        let displaced = undone.join(DISPLACED);
        remove_all(&displaced).at("remove", &displaced)?;
        changeset.put_back(stage, &undone)?;
        // The changes of a checkpoint come back by way of another stage, which the history need not know.
        if let Some(Decision { stage, summary, .. }) = self.journals.decision(number)? {
            self.add_to_history(&Decision { stage, summary, ..self.decision.clone() });
        }

        // With one journal inside the other, a single rename removes both. Otherwise a kill could
        // leave a decision that can be undone twice, or an undo without its changeset.
        record::rename(&undone, &self.folder().join(UNDONE), Durability::Synced)?;
        self.journals.remove(&self.folder())
    }

    fn add_to_history(&self, decision: &Decision) {
        if let Some(record) = decision.number.and_then(|number| decision.to_record(number)) {
            // The decision has been made, and must be finished even on a full disk. Its receipts record it,
            // and while its journal is kept, the history has the line from there.
            let _ = self.journals.timeline.add_numbered(&record);
        }
    }

    /// Moves on to `phase`, durably.
    pub(super) fn enter(&mut self, phase: Phase) -> Result<()> {
        let from = self.phase_file(self.phase);
        let to = self.phase_file(phase);
        let renamed = record::rename(&from, &to, Durability::Synced);

        // The sync can fail after the rename has happened, and recovery would go by the new name.
        if renamed.is_ok() || to.exists() {
            self.phase = phase;
        }
        renamed
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.journals.pending()
    }

    /// The journal that has the changeset. An undo uses that of the decision which it takes back.
    pub(super) fn changeset_folder(&self) -> PathBuf {
        match self.decision.action {
            Action::Adopt | Action::Discard => self.folder(),
            Action::Undo(number) => self.journals.numbered(number),
        }
    }

    fn phase_file(&self, phase: Phase) -> PathBuf {
        self.folder().join(phase.file_name())
    }

    fn live(&self) -> Result<Tree> {
        Tree::live().at("open", &self.folder())
    }

    /// Opens the tree of old versions. The first call makes it, and the journal's folder with it.
    fn displaced(&self) -> Result<Tree> {
        Tree::open_or_create(&self.folder().join(DISPLACED)).at("open", &self.folder())
    }
}
