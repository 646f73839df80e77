//! Makes staged changes live.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::changeset::{Changeset, Disposition};
use super::decision::{Action, Decision, SyncPart};
use super::journal::Journal;
use super::journals::Journals;
use super::plan::Desired;
use super::planner::Planner;
use super::transaction::{Step, Transaction};
use super::{Progress, draft};
use crate::error::Result;
use crate::files::{Copier, Tree};
use crate::git::{LONGEST_LOCK_WAIT, Resolution};
use crate::obstacle::Obstacle;
use crate::path_map::PathMap;
use crate::review::Review;
use crate::review::change::Change;
use crate::review::selection::Selection;
use crate::stage::Stage;

/// How to adopt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether to take the staged version in a conflict.
    pub force: bool,
    /// Whether a replaced file gets the time at which the run wrote it, rather than the present. That
    /// is safe straight after the run, when no build can have come between the two.
    pub keeps_times: bool,
    /// Its part in a run that adopts as it goes.
    pub sync: Option<SyncPart>,
}

/// What an adoption did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Adoption {
    /// The changes that are live now.
    pub adopted: Vec<Change>,
    /// The adopted paths that were merged with a live edit.
    pub merged: Vec<PathBuf>,
    /// The selected changes that stay staged, each with the reason.
    pub conflicts: Vec<(PathBuf, Obstacle)>,
    /// The paths in conflict whose live file a program has open for writing.
    pub open: Vec<PathBuf>,
    /// The changes that were not selected.
    pub remaining: Vec<Change>,
    /// The branches that keep the commits of the side that gave way.
    pub saved_branches: Vec<String>,
    /// For each saved branch, how to join the two sides.
    pub resolutions: Vec<Resolution>,
    /// The git operations that are now under way in a live repository, such as "rebase".
    pub unfinished: Vec<(PathBuf, String)>,
    /// Old versions that had to be left beside the live files.
    pub left: Vec<PathBuf>,
}

impl Journals {
    /// Adopts the selected changes that are in no conflict. With [`Options::force`], it also adopts
    /// those whose conflict can be forced.
    pub fn adopt(
        &self,
        review: Review,
        selection: &Selection,
        options: Options,
        progress: Progress,
    ) -> Result<Adoption> {
        let planned = Planned::new(review, selection, options)?;
        planned.carry_out(self, progress)
    }

    /// Does what [`Self::adopt`] does, unless `check` objects to what that would do.
    ///
    /// `check` is called when the live files have been noted, and none is touched yet. If one that is to
    /// be replaced changes after that, all is rolled back.
    pub fn adopt_if<Objection>(
        &self,
        review: Review,
        selection: &Selection,
        options: Options,
        check: impl FnOnce(&Adoption) -> Result<(), Objection>,
    ) -> Result<Result<(), Objection>> {
        let planned = Planned::new(review, selection, options)?;
        if let Err(objection) = check(&planned.adoption) {
            return Ok(Err(objection));
        }
        planned.carry_out(self, &|_, _| {})?;
        Ok(Ok(()))
    }
}

/// An adoption of which nothing has been written yet.
struct Planned {
    /// What it will have done.
    adoption: Adoption,
    changeset: Changeset,
    transaction: Transaction,
    desired: PathMap<Desired>,
    stage: Stage,
    options: Options,
}

impl Planned {
    fn new(review: Review, selection: &Selection, options: Options) -> Result<Self> {
        // A run that adopts as it goes tries again by itself, and its flow would stand still meanwhile.
        let tries_again = options.sync.is_some() && review.stage.is_checkpoint();
        let lock_wait = if tries_again { Duration::ZERO } else { LONGEST_LOCK_WAIT };
        let mut planner = Planner::new(&review, selection, options.force, lock_wait);
        planner.plan_selection();
        let adoption = report(&review, &planner);
        let plan = planner.plan;

        let changeset = plan.changeset(&review);
        let mut transaction = plan.transaction(&review.live)?;
        transaction.is_forced = options.force;

        // The plan and the transaction are all that is needed from here on, and a review is large.
        let desired = plan.into_desired();
        let stage = review.into_stage();
        Ok(Self { adoption, changeset, transaction, desired, stage, options })
    }

    fn carry_out(self, journals: &Journals, progress: Progress) -> Result<Adoption> {
        let Self { mut adoption, changeset, transaction, desired, mut stage, options } = self;
        if changeset.is_empty() && transaction.steps.is_empty() {
            return Ok(adoption);
        }

        let staged = stage.tree()?;
        let mut decision =
            Decision::new(Action::Adopt, &stage, adoption.adopted.len(), changeset.bytes());
        decision.sync = options.sync;

        let journal = Journal::new(journals, decision, transaction);
        adoption.left = journal.carry_out(&mut stage, &changeset, |transaction, live| {
            build_drafts(transaction, &staged, live, &desired, options, progress)
        })?;
        Ok(adoption)
    }
}

/// Says what the adoption will have done, once its plan is carried out.
fn report(review: &Review, planner: &Planner) -> Adoption {
    let plan = &planner.plan;
    let mut adopted = Vec::new();
    let mut remaining = Vec::new();
    for (index, item) in review.items.iter().enumerate() {
        // A repository's conflict is listed once, under its git directory.
        let listed_as = item.repository.as_deref().unwrap_or(&item.path);
        if planner.conflicts.contains_key(listed_as) {
            continue;
        }
        match plan.dispositions.get(&item.path) {
            Some(Disposition::Adopted | Disposition::Dropped) => adopted.push(index),
            Some(Disposition::PartlyAdopted) => {
                adopted.push(index);
                remaining.push(index);
            }
            Some(Disposition::Ancestor) | None => remaining.push(index),
        }
    }

    Adoption {
        adopted: review.changes(&Selection::from_items(adopted)),
        merged: planner.merged.clone(),
        conflicts: planner.conflicts.clone().into_iter().collect(),
        open: planner.open.clone(),
        remaining: review.changes(&Selection::from_items(remaining)),
        saved_branches: plan.resolutions.iter().map(|saved| saved.branch.clone()).collect(),
        resolutions: plan.resolutions.clone(),
        unfinished: planner.unfinished.clone(),
        left: Vec::new(),
    }
}

/// Builds the draft of each step from the `staged` files.
fn build_drafts(
    transaction: &mut Transaction,
    staged: &Tree,
    live: &Tree,
    desired: &PathMap<Desired>,
    options: Options,
    progress: Progress,
) -> Result<()> {
    let is_replacement: Vec<bool> = transaction.steps.iter().map(Step::has_old_version).collect();
    let mut done = 0;
    let mut count_one = || {
        done += 1;
        progress(done, desired.len());
    };

    transaction.build_drafts(live, |index, path, draft, unsynced| {
        let mut copier = Copier { from: staged, to: live, unsynced };
        draft::build(&mut copier, desired, path, draft, &mut count_one)?;
        if is_replacement[index] {
            finish_replacement(live, path, draft, options)?;
        }
        Ok(())
    })
}

/// Makes `draft` look as the file at `path` would if it had been written in place.
fn finish_replacement(live: &Tree, path: &Path, draft: &Path, options: Options) -> io::Result<()> {
    draft::inherit_attributes(live, path, draft)?;
    if !options.keeps_times {
        draft::touch(live, path, draft)?;
    }
    Ok(())
}
