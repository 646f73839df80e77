//! A run's stage: getting it ready before the command, and reviewing it afterwards.

use std::path::{Path, PathBuf};

use hardpan_envelope::Flags;
use hardpan_floor::End;
use hardpan_stage::{Adoption, Options, Review, Selection, Stage};
use hardpan_state::Lock;
use hardpan_view::View;

use super::flow::may_write;
use super::job::{Job, LockedStage};
use super::report::Report;
use super::request::{Destination, Run};
use crate::error::Error;
use crate::notice::Notice;
use crate::stages::remove_locked;
use crate::workspace::Workspace;

impl Workspace {
    /// Locks the stage that a run's writes go to. A run whose writes are dropped has none.
    pub(super) fn stage_for(
        &self,
        run: &Run,
        view: &View,
        run_name: &str,
    ) -> Result<Option<LockedStage>, Error> {
        match &run.destination {
            Destination::Stage(name) | Destination::Synced(name) => {
                let (stage, lock) = self.lock_stage(name)?;
                let stage = self.bring_up_to_date(stage, &run.flags, view)?;
                if matches!(run.destination, Destination::Synced(_)) && !stage.is_empty() {
                    self.notify(Notice::EarlierChangesWait);
                }
                Ok(Some((stage, lock)))
            }
            // With a stage of its own, the run adopts nothing but its own writes.
            Destination::Adopted => self.lock_stage(run_name).map(Some),
            Destination::Dropped { .. } => Ok(None),
        }
    }

    /// Sees to it that the run will not build unawares on staged files whose live versions have changed,
    /// nor see the agents' settings that earlier runs staged.
    fn bring_up_to_date(&self, stage: Stage, flags: &Flags, view: &View) -> Result<Stage, Error> {
        if stage.is_empty() {
            return Ok(stage);
        }
        let mut review = self.judge(stage, flags)?;
        let mut staleness = review.staleness();
        if !staleness.repositories.is_empty()
            && let Some(stage) = review.catch_up_index()?
        {
            review = self.judge(stage, flags)?;
            staleness = review.staleness();
        }

        // A stage that lacks the user's commits gets their edits from a rebase.
        if staleness.repositories.is_empty()
            && !staleness.files.is_empty()
            && let Some(stage) = review.catch_up_files(&|path| may_write(view, path))?
        {
            review = self.judge(stage, flags)?;
            staleness = review.staleness();
        }

        for repository in &staleness.repositories {
            self.announce_behind(&review, repository);
        }
        if !staleness.files.is_empty() {
            self.notify(Notice::Outdated(staleness.files));
        }
        let aside = review.aside_from_git();
        if !aside.is_empty() {
            self.notify(Notice::SetAside(aside));
        }

        if staleness.trees.is_empty() {
            return Ok(review.set_aside()?);
        }
        self.move_superseded_trees(review, staleness.trees, flags)
    }

    /// Says that the run will not see all of a live repository. Adoption still keeps what it has missed.
    fn announce_behind(&self, review: &Review, repository: &Path) {
        let own = self.project.repository.as_ref();
        let is_own = own.is_some_and(|own| own.common_folder == repository);
        let plan = if is_own { review.rebase_plan().ok() } else { None };
        self.notify(Notice::Behind {
            repository: repository.to_owned(),
            stage: review.stage().name(),
            branch: plan.map(|plan| plan.branch),
        });
    }

    /// Says so if a run has ended with commits on a branch that the user has committed on too.
    fn suggest_rebase(&self, review: &Review) {
        if let Some(repository) = &self.project.repository
            && let Ok(plan) = review.rebase_plan()
        {
            self.notify(Notice::Behind {
                repository: repository.common_folder.clone(),
                stage: review.stage().name(),
                branch: Some(plan.branch),
            });
        }
    }

    /// Moves ignored trees that were made anew outside, such as `node_modules`, to a stage of their
    /// own. The run then sees the live ones, and nothing is lost.
    fn move_superseded_trees(
        &self,
        review: Review,
        trees: Vec<PathBuf>,
        flags: &Flags,
    ) -> Result<Stage, Error> {
        let other = Stage::name_for_run();
        let folder = self.own_state.stages().join(&other);
        let _lock = Lock::wait_on(&folder)?;
        let stage = review.move_trees(&trees, &folder)?;
        self.notify(Notice::Superseded { trees, stage: other });
        self.remove_oldest_leftovers()?;
        Ok(self.judge(stage, flags)?.set_aside()?)
    }

    /// Deals with what the run left in its stage, and unlocks that. There is no `report` if the run
    /// failed.
    pub(super) fn close_stage(
        &self,
        job: &Job,
        stage: Option<LockedStage>,
        report: Option<&mut Report>,
    ) -> Result<(), Error> {
        let Some((mut stage, _lock)) = stage else {
            return Ok(());
        };
        // A decision in mid-run may have been killed, and its checkpoint is needed to recover it.
        if stage.has_checkpoint() {
            self.recover()?;
            if let Some(other) = stage.close_checkpoint()? {
                self.notify(Notice::ReturnedElsewhere { stage: other });
            }
        }

        // What was set aside for the run comes back, unless the run has written the same paths.
        if let Some(other) = stage.take_back()? {
            self.notify(Notice::Replaced { stage: other });
            self.remove_oldest_leftovers()?;
        }
        let is_empty = match report {
            Some(report) => self.review_run(job, stage, report)?,
            None => stage.is_empty(),
        };

        // Only this destination has a stage that was made for the one run.
        if job.run.destination != Destination::Adopted {
            return Ok(());
        }
        if is_empty {
            return remove_locked(&self.own_state.stages().join(job.name));
        }
        self.remove_oldest_leftovers()
    }

    /// Reviews what the run staged, and adopts it if that was asked for. Returns whether the stage
    /// is empty afterwards.
    fn review_run(&self, job: &Job, stage: Stage, report: &mut Report) -> Result<bool, Error> {
        report.stage = Some(stage.name());
        let synced = report.synced.take();
        if stage.is_empty() && synced.is_none() {
            return Ok(true);
        }
        let envelope = self.envelope_for_run(&stage, &job.run.flags, job.envelope);

        // The work of a run that was cut short may be half done, so it waits for a person. But `stop` is
        // the usual end of a run that is synced.
        let ended_by_itself = matches!(report.end, End::Exited(_) | End::Signalled(_));
        let adopts = match &synced {
            Some(synced) => !synced.has_stopped && (ended_by_itself || report.end == End::Stopped),
            None => job.run.destination == Destination::Adopted && ended_by_itself,
        };
        let _journals = if adopts { Some(self.lock_journals()?) } else { None };
        let review = self.judge_under(stage, &envelope)?;
        if !adopts && synced.is_none() {
            report.staged = review.changes(&review.everything());
            if report.has_changed {
                self.suggest_rebase(&review);
            }
            return Ok(false);
        }

        let mut selection =
            if adopts { review.adoptable(review.everything(), true) } else { Selection::default() };
        let earlier = synced.as_ref().map_or(&[][..], |synced| &synced.earlier);
        review.leave_out(&mut selection, earlier);
        let mut adoption = Adoption::default();
        if selection.is_empty() && synced.is_some() {
            adoption.remaining = review.changes(&review.everything());
        } else {
            let sync = synced.as_ref().map(|synced| synced.part);
            let options = Options { force: false, keeps_times: sync.is_none(), sync };
            adoption = self.adopt(review, &selection, options, &[])?;
        }

        let is_empty = adoption.remaining.is_empty() && adoption.conflicts.is_empty();
        report.staged.clone_from(&adoption.remaining);
        if let Some(synced) = synced {
            // What earlier runs left is no failure of this one's.
            let is_earlier =
                |path: &Path| synced.earlier.iter().any(|earlier| earlier.starts_with(path));
            adoption.remaining.retain(|change| !is_earlier(&change.path));
            synced.complete(&mut adoption);
        }
        // A run that has changed nothing has nothing to say.
        if !(is_empty && adoption.adopted.is_empty() && job.run.destination != Destination::Adopted)
        {
            report.adoption = Some(adoption);
        }
        Ok(is_empty)
    }
}
