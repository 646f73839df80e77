//! Takes back an adoption or a discard.
//!
//! An undo is one more transaction, whose steps are the earlier one's in reverse and whose drafts
//! come from that one's journal. So it is recovered from a crash in the same way.

mod checks;

use std::path::{Path, PathBuf};

use self::checks::{check_checkouts, check_not_in_use, check_unedited};
use super::changeset::{CHANGESET, Changeset};
use super::decision::{Action, Decision};
use super::journal::{DISPLACED, Journal, Phase};
use super::journals::Journals;
use super::plan::Desired;
use super::transaction::{ModeChange, Step, Transaction};
use super::{Progress, draft};
use crate::error::{At, Error, Result};
use crate::files::{Copier, Digest, Linking, Tree, is_named_as_index, open_live};
use crate::git::ReftableUndo;
use crate::path_map::PathMap;
use crate::project::Project;
use crate::record;
use crate::stage::Stage;

impl Journals {
    /// Takes back the `decision` in the journal `number`, and puts its changes in
    /// `stage`. Returns what had to be left beside the live files.
    pub fn undo_journal(
        &self,
        number: u64,
        decision: &Decision,
        mut stage: Stage,
        progress: Progress,
    ) -> Result<Vec<PathBuf>> {
        let folder = self.numbered(number);
        let changeset: Changeset = record::load_required(&folder.join(CHANGESET))?;
        changeset.check_put_back(&stage.manifest)?;
        changeset.check_trimmed(&stage)?;

        let mut undo = Undo::load(&folder)?;
        let live = open_live()?.with_stat_cache();
        check_checkouts(&live, &undo.committed)?;
        undo.plan_reftables(&live)?;
        let transaction = undo.transaction(&live)?;

        let decision =
            Decision::new(Action::Undo(number), &stage, decision.changes, decision.bytes);
        let journal = Journal::new(self, decision, transaction);
        journal.carry_out(&mut stage, &changeset, |transaction, live| {
            // Only now that the journal has unlocked them can all live paths be read.
            undo.check_live_paths(&self.project, live, transaction)?;
            undo.build_drafts(live, transaction, progress)
        })
    }
}

/// The plan of an undo. Its transaction has a step for each of `reversed`, and then for each of `reftables`.
struct Undo {
    /// The transaction that is taken back.
    committed: Transaction,
    /// The old versions that it replaced.
    old_versions: Tree,
    /// The indexes of its steps that are reversed, the last first.
    reversed: Vec<usize>,
    /// The files that set refs back in the reftable repositories whose steps cannot be reversed.
    reftables: PathMap<Desired>,
}

impl Undo {
    /// Reads the finished journal in `folder`.
    fn load(folder: &Path) -> Result<Self> {
        let committed: Transaction =
            record::load_required(&folder.join(Phase::Committed.file_name()))?;
        let old_versions = Tree::open_or_create(&folder.join(DISPLACED)).at("open", folder)?;

        // Git's objects stay: a later commit may have come to need them.
        let indexes = (0..committed.steps.len()).rev();
        let reversed = indexes.filter(|&index| !committed.steps[index].is_kept_on_undo).collect();
        Ok(Self { committed, old_versions, reversed, reftables: PathMap::default() })
    }

    /// For each reftable repository whose stack has changed since, plans a new table in place of
    /// reversing the steps for its tables.
    fn plan_reftables(&mut self, live: &Tree) -> Result<()> {
        let committed = &self.committed;
        for (folder, reftable_undo) in committed.reftable_undos.iter() {
            // This also checks the working trees, which can move without the common stack.
            let files = reftable_undo.files(live, folder, &|path| committed.covers(path))?;

            // A table that cannot be checked counts as changed, since a new one on top is right either way.
            let is_table = |step: &Step| ReftableUndo::is_table(folder, &step.path);
            let mut tables = committed.steps.iter().filter(|step| is_table(step));
            if tables.all(|step| check_unedited(live, step).is_ok()) {
                continue;
            }

            self.reversed.retain(|&index| !is_table(&committed.steps[index]));
            let head = live.stat(&folder.join("HEAD")).at("look at", folder)?;
            let mode = head.map_or(0o644, |head| head.mode);
            for (path, content) in files {
                self.reftables.insert(path, Desired::Content(content, mode));
            }
        }
        Ok(())
    }

    fn transaction(&self, live: &Tree) -> Result<Transaction> {
        let mut transaction = Transaction::new();

        for (path, change) in self.committed.mode_changes.iter() {
            // What is inside a locked folder cannot be looked at, or have been changed by accident.
            if let Some(mode) = change.after
                && let Ok(found) = live.stat(path)
                && found.is_none_or(|found| found.mode != mode)
            {
                return Err(Error::Edited(path.to_owned()));
            }
            let reversed = ModeChange { before: change.after, after: change.before };
            transaction.mode_changes.insert(path, reversed);
        }

        // What each of these steps replaces is filled in by `check_live_paths`.
        for &index in &self.reversed {
            let original = &self.committed.steps[index];
            let step = Step::new(&original.path, None, original.has_old_version());
            transaction.add(live, step).at("look at", &original.path)?;
        }

        for path in self.reftables.paths() {
            let old_stats = Digest::of_stats_if_present(live, path).at("look at", path)?;
            transaction.add(live, Step::new(path, old_stats, true)).at("look at", path)?;
        }
        Ok(transaction)
    }

    /// Checks that reversing each step loses no later work, and records the version that was checked.
    fn check_live_paths(
        &self,
        project: &Project,
        live: &Tree,
        transaction: &mut Transaction,
    ) -> Result<()> {
        for (step, &index) in transaction.steps.iter_mut().zip(&self.reversed) {
            let original = &self.committed.steps[index];
            step.old_stats = check_unedited(live, original)?;
            if is_named_as_index(&step.path) {
                step.old_index = original.new_version.map(|adopted| adopted.content);
            }
            check_not_in_use(project, live, &step.path)?;
            if self.committed.misses_log_of(live, step).at("look at", &step.path)? {
                return Err(Error::Edited(step.database().to_owned()));
            }
        }
        Ok(())
    }

    fn build_drafts(
        &self,
        live: &Tree,
        transaction: &mut Transaction,
        progress: Progress,
    ) -> Result<()> {
        transaction.build_drafts(live, |index, path, draft, unsynced| {
            let mut copier = Copier { from: &self.old_versions, to: live, unsynced };
            let Some(&original) = self.reversed.get(index) else {
                return draft::build(&mut copier, &self.reftables, path, draft, &mut || {});
            };
            progress(index + 1, self.reversed.len());

            // The old version is not moved out of its journal, which a rollback must leave whole.
            let old_version = Transaction::path_in_journal(original);
            copier.copy_tree(&old_version, draft, Linking::WherePossible)?;
            draft::touch(live, path, draft)
        })
    }
}
