//! Makes staged changes live.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::changeset::{Changeset, Disposition};
use super::decision::{Action, Decision, SyncPart};
use super::journal::Journal;
use super::journals::Journals;
use super::plan::{Desired, Plan};
use super::planner::Planner;
use super::transaction::{Step, Transaction};
use super::{Progress, draft};
use crate::error::{Error, Result};
use crate::files::{Copier, Tree};
use crate::git::{Branch, LONGEST_LOCK_WAIT, NewBranch, Repository, Resolution};
use crate::history::Summary;
use crate::obstacle::Obstacle;
use crate::path_map::PathMap;
use crate::review::Review;
use crate::review::change::Change;
use crate::review::selection::Selection;
use crate::stage::Stage;

/// How to adopt.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether to take the staged version in a conflict.
    pub force: bool,
    /// Whether a replaced file gets the time at which the run wrote it, rather than the present. That
    /// is safe straight after the run, when no build can have come between the two.
    pub keeps_times: bool,
    /// Its part in a run that adopts as it goes.
    pub sync: Option<SyncPart>,
    /// The number of the checkpoint that the stage has been written out from.
    pub at: Option<u64>,
    /// The command whose writes these are, for the history.
    pub command: Vec<OsString>,
    /// Whether only to say what would be done.
    pub is_dry_run: bool,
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
    /// The new branch, if the changes went there. They are then still staged too.
    pub branch: Option<Branch>,
    /// Its number in the workspace's history, if it changed anything.
    pub number: Option<u64>,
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

    /// Puts the stage's commits on a new live branch, with one more for the selected changes. Nothing
    /// leaves the stage, and `HEAD`, the index and the working tree stay as they are.
    pub fn adopt_to_branch(
        &self,
        mut review: Review,
        selection: &Selection,
        options: Options,
        branch: NewBranch,
    ) -> Result<Adoption> {
        let project = review.stage.project.clone();
        let Some(own) = &project.repository else {
            return Err(Error::NoBranch("the workspace is in no git repository".to_owned()));
        };
        review.repositories.add_live(&own.common_folder);
        let mut plan = Plan::default();
        let repository = Repository::new(&review, &own.common_folder);
        let (branch, items) = repository.plan_branch(&mut plan, selection, branch)?;
        drop(repository);

        let taken = Selection::from_items(items);
        // A folder goes with its content, and what else is staged in git's own directory has no place on a branch.
        let is_left = |&item: &usize| {
            !taken.has(item) && !review.is_implied(item) && review.items[item].repository.is_none()
        };
        let adoption = Adoption {
            adopted: review.changes(&taken),
            remaining: review
                .changes(&Selection::from_items((0..review.items.len()).filter(is_left))),
            branch: Some(branch),
            ..Adoption::default()
        };
        Planned::from_plan(review, plan, adoption, options)?.carry_out(self, &|_, _| {})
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
        let tries_again = options.sync.is_some() && review.stage.is_private_copy();
        let lock_wait = if tries_again { Duration::ZERO } else { LONGEST_LOCK_WAIT };
        let mut planner = Planner::new(&review, selection, options.force, lock_wait);
        planner.plan_selection();
        let adoption = report(&review, &planner);
        let plan = planner.plan;
        Self::from_plan(review, plan, adoption, options)
    }

    fn from_plan(review: Review, plan: Plan, adoption: Adoption, options: Options) -> Result<Self> {
        let changeset = plan.changeset(&review);
        review.refuse_unlisted(|path| changeset.takes(path))?;
        let mut transaction = plan.transaction(&review.live)?;
        transaction.is_forced = options.force;

        // The plan and the transaction are all that is needed from here on, and a review is large.
        let desired = plan.into_desired();
        let stage = review.into_stage();
        Ok(Self { adoption, changeset, transaction, desired, stage, options })
    }

    fn carry_out(self, journals: &Journals, progress: Progress) -> Result<Adoption> {
        let Self { mut adoption, changeset, transaction, desired, mut stage, options } = self;
        if options.is_dry_run || (changeset.is_empty() && transaction.steps.is_empty()) {
            return Ok(adoption);
        }

        let staged = stage.tree()?;
        let mut decision =
            Decision::new(Action::Adopt, &stage, adoption.adopted.len(), changeset.bytes());
        decision.sync = options.sync;
        decision.at = options.at;
        decision.branch = adoption.branch.as_ref().map(|branch| branch.name.clone());
        decision.summary =
            Summary::of(adoption.adopted.iter().map(|change| &*change.path)).by(&options.command);

        let journal = Journal::new(journals, decision, transaction);
        adoption.left = journal.carry_out(&mut stage, &changeset, |transaction, live| {
            build_drafts(transaction, &staged, live, &desired, &options, progress)
        })?;
        adoption.number = journals.last_number()?;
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
        ..Adoption::default()
    }
}

/// Builds the draft of each step from the `staged` files.
fn build_drafts(
    transaction: &mut Transaction,
    staged: &Tree,
    live: &Tree,
    desired: &PathMap<Desired>,
    options: &Options,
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
fn finish_replacement(live: &Tree, path: &Path, draft: &Path, options: &Options) -> io::Result<()> {
    draft::inherit_attributes(live, path, draft)?;
    if !options.keeps_times {
        draft::touch(live, path, draft)?;
    }
    Ok(())
}
