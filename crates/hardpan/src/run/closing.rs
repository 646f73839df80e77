//! Reviewing a run's stage after the command, and adopting it if that was asked for.

use std::path::Path;

use hardpan_floor::End;
use hardpan_stage::{Adoption, Cause, Listing, Options, Review, Selection, Stage};

use super::flow::Synced;
use super::job::{Job, LockedStage};
use super::report::Report;
use super::request::Destination;
use crate::error::Error;
use crate::notice::Notice;
use crate::review::Purpose;
use crate::stages::remove_locked;
use crate::workspace::Workspace;

impl Workspace {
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
        // A decision in mid-run may have been killed, and its private copy is needed to recover it.
        if stage.has_private_copy() {
            self.recover()?;
            if let Some(other) = stage.close_private_copy()? {
                self.notify(Notice::ReturnedElsewhere { stage: other });
            }
        }

        // What was set aside for the run comes back, unless the run has written the same paths.
        if let Some(other) = stage.take_back()? {
            self.notify(Notice::Replaced { stage: other });
            self.remove_oldest_leftovers()?;
        }
        // An adopted run has no earlier state to go back to, and its journal keeps what it wrote.
        let has_history = job.run.destination != Destination::Adopted;
        if has_history && report.is_some() {
            self.checkpoint_unasked(&stage, Cause::AfterRun, &job.run.command);
        }
        let is_empty = match report {
            Some(report) => self.review_run(job, stage, report)?,
            None => stage.is_empty(),
        };

        // Only an adopted run has a stage that was made for it alone.
        if has_history {
            self.thin_history();
            return Ok(());
        }
        let folder = self.own_state.stages().join(job.name);
        if is_empty {
            remove_locked(&folder)?;
            self.thin_history();
            return Ok(());
        }
        self.checkpoint_unasked(
            &self.open_stage(&folder, Listing::All)?,
            Cause::AfterRun,
            &job.run.command,
        );
        self.remove_oldest_leftovers()
    }

    /// Reviews what the run staged, and adopts it if that was asked for. Returns whether the stage
    /// is empty afterwards.
    fn review_run(&self, job: &Job, stage: Stage, report: &mut Report) -> Result<bool, Error> {
        report.stage = Some(stage.name());
        if let Some(synced) = report.synced.take() {
            return self.finish_syncing(job, stage, synced, report);
        }
        if stage.is_empty() {
            return Ok(true);
        }
        if job.run.destination == Destination::Adopted && has_ended_by_itself(report.end) {
            return self.adopt_run(job, stage, report);
        }

        let is_wanted = report.has_changed || job.run.lists_unchanged_stage;
        if !is_wanted {
            return Ok(false);
        }

        let review = self.judge_run(Purpose::Looking, job, stage)?;
        report.staged = review.changes(&review.everything());
        if report.has_changed {
            self.suggest_rebase(&review);
        }
        // This only saves later commands work, and the stage is whole without it.
        let _ = review.unlist();
        Ok(false)
    }

    fn adopt_run(&self, job: &Job, stage: Stage, report: &mut Report) -> Result<bool, Error> {
        let _journals = self.lock_journals()?;
        let review = self.judge_run(Purpose::Deciding, job, stage)?;
        let selection = review.adoptable(review.everything(), true);
        let options =
            Options { keeps_times: true, command: job.run.command.clone(), ..Options::default() };
        let adoption = self.adopt(review, &selection, options, &[])?;

        let is_empty = leaves_nothing(&adoption);
        report.staged.clone_from(&adoption.remaining);
        report.adoption = Some(adoption);
        Ok(is_empty)
    }

    /// Adopts what a `synced` run has not adopted yet, and reports all of its adoptions as one.
    fn finish_syncing(
        &self,
        job: &Job,
        stage: Stage,
        synced: Synced,
        report: &mut Report,
    ) -> Result<bool, Error> {
        // `stop` is the usual end of such a run.
        let has_finished = has_ended_by_itself(report.end) || report.end == End::Stopped;
        let adopts = has_finished && !synced.has_stopped;
        let _journals = if adopts { Some(self.lock_journals()?) } else { None };
        let review = self.judge_run(Purpose::Deciding, job, stage)?;
        let mut selection =
            if adopts { review.adoptable(review.everything(), true) } else { Selection::default() };
        review.leave_out(&mut selection, &synced.earlier);

        let mut adoption = Adoption::default();
        if selection.is_empty() {
            adoption.remaining = review.changes(&review.everything());
        } else {
            let options = Options { sync: Some(synced.part), ..Options::default() };
            adoption = self.adopt(review, &selection, options, &[])?;
        }
        let is_empty = leaves_nothing(&adoption);
        report.staged.clone_from(&adoption.remaining);

        // What earlier runs left is no failure of this one's.
        let is_earlier =
            |path: &Path| synced.earlier.iter().any(|earlier| earlier.starts_with(path));
        adoption.remaining.retain(|change| !is_earlier(&change.path));
        // Only an undo stops the syncing, and that has taken the earlier adoptions back.
        if !synced.has_stopped {
            synced.complete(&mut adoption);
        }

        // A run that has changed nothing has nothing to say.
        if !(is_empty && adoption.adopted.is_empty()) {
            report.adoption = Some(adoption);
        }
        Ok(is_empty)
    }

    fn judge_run(&self, purpose: Purpose, job: &Job, stage: Stage) -> Result<Review, Error> {
        let envelope = self.envelope_for_run(&stage, &job.run.flags, job.envelope);
        self.judge_under(purpose, stage, &envelope)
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
}

/// The work of a run that was cut short may be half done, so it waits for a person.
fn has_ended_by_itself(end: End) -> bool {
    matches!(end, End::Exited(_) | End::Signalled(_))
}

fn leaves_nothing(adoption: &Adoption) -> bool {
    adoption.remaining.is_empty() && adoption.conflicts.is_empty()
}
