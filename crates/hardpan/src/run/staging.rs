//! A run's stage: getting it ready before the command, and reviewing it afterwards.

use std::path::{Path, PathBuf};

use hardpan_envelope::Flags;
use hardpan_floor::End;
use hardpan_stage::{Options, Review, Stage};
use hardpan_state::Lock;

use super::job::{Job, LockedStage};
use super::report::Report;
use super::request::{Destination, Run};
use crate::error::Error;
use crate::notice::Notice;
use crate::stages::remove_locked;
use crate::text::{name_flag, shell_quoted};
use crate::workspace::Workspace;

impl Workspace {
    /// Locks the stage that a run's writes go to. A run whose writes are dropped has none.
    pub(super) fn stage_for(
        &self,
        run: &Run,
        run_name: &str,
    ) -> Result<Option<LockedStage>, Error> {
        match &run.destination {
            Destination::Stage(name) => {
                let (stage, lock) = self.lock_stage(name)?;
                let stage = self.bring_up_to_date(stage, name, &run.flags)?;
                Ok(Some((stage, lock)))
            }
            // With a stage of its own, the run adopts nothing but its own writes.
            Destination::Adopted => self.lock_stage(run_name).map(Some),
            Destination::Dropped { .. } => Ok(None),
        }
    }

    /// Sees to it that the run will not build unawares on staged files whose live versions have changed,
    /// nor see the agents' settings that earlier runs staged.
    fn bring_up_to_date(&self, stage: Stage, name: &str, flags: &Flags) -> Result<Stage, Error> {
        if stage.is_empty() {
            return Ok(stage);
        }
        let review = self.judge(stage, flags)?;
        let staleness = review.staleness();
        if let Some(repository) = staleness.repositories.first() {
            return Err(self.repository_has_moved(repository, name));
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

    fn repository_has_moved(&self, repository: &Path, stage: &str) -> Error {
        let folder = repository.strip_prefix(self.folder()).unwrap_or(repository);
        let folder = shell_quoted(&folder.to_string_lossy());
        let named = name_flag(stage);
        let message = format!("the live repository has moved on since this stage changed {folder}");
        let hint = format!(
            "`hardpan adopt{named}` keeps both sides' commits, and \
             `hardpan discard{named} {folder}` drops the staged ones"
        );
        Error::refused(message, hint)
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
        if stage.is_empty() {
            return Ok(true);
        }
        // A rule that was added meanwhile counts. If a file is half edited and cannot be read, the
        // envelope that the run started under still does.
        let envelope =
            self.envelope_for(&stage, &job.run.flags).unwrap_or_else(|_| job.envelope.clone());

        // The work of a run that was cut short may be half done, so it waits for a person.
        let ended_by_itself = matches!(report.end, End::Exited(_) | End::Signalled(_));
        if job.run.destination != Destination::Adopted || !ended_by_itself {
            let review = self.judge_under(stage, &envelope)?;
            report.staged = review.changes(&review.everything());
            return Ok(false);
        }

        let _journals = self.lock_journals()?;
        let review = self.judge_under(stage, &envelope)?;
        let selection = review.adoptable(review.everything(), true);
        let options = Options { force: false, keeps_times: true };
        let adoption = self.adopt(review, &selection, options, &[])?;

        let is_empty = adoption.remaining.is_empty() && adoption.conflicts.is_empty();
        report.staged.clone_from(&adoption.remaining);
        report.adoption = Some(adoption);
        Ok(is_empty)
    }
}
