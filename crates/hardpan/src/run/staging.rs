//! Getting a run's stage ready before the command.

use std::path::{Path, PathBuf};

use hardpan_envelope::Flags;
use hardpan_stage::{Cause, Listing, Review, Stage};
use hardpan_state::Lock;
use hardpan_view::View;

use super::flow::may_write;
use super::job::LockedStage;
use super::request::{Destination, Run};
use crate::error::Error;
use crate::notice::Notice;
use crate::workspace::Workspace;

impl Workspace {
    /// Locks the stage that a run's writes go to. A run whose writes are dropped has none.
    pub(super) fn stage_for(
        &self,
        run: &Run,
        view: &View,
        run_name: &str,
    ) -> Result<Option<LockedStage>, Error> {
        self.record_git_directory()?;
        if run.destination.keeps_writes() {
            self.check_repository_format()?;
        }
        match &run.destination {
            Destination::Stage(name) | Destination::Synced(name) => {
                // A run that adopts as it goes takes ignored trees too.
                let is_synced = matches!(run.destination, Destination::Synced(_));
                let listing = if is_synced { Listing::All } else { Listing::NONE };
                let (stage, lock) = self.lock_stage_listing(name, listing)?;
                self.checkpoint_unasked(&stage, Cause::BeforeRun, &[]);
                let stage = self.bring_up_to_date(stage, run, view)?;
                if is_synced && !stage.is_empty() {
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
    fn bring_up_to_date(&self, stage: Stage, run: &Run, view: &View) -> Result<Stage, Error> {
        if stage.is_empty() {
            return Ok(stage);
        }
        let flags = &run.flags;
        let mut review = self.judge_to_look(stage, flags)?;
        // A decision, or a change of the rules, may have had a large tree listed.
        if matches!(run.destination, Destination::Stage(_)) && review.can_unlist() {
            review = self.judge_to_look(review.unlist()?, flags)?;
        }
        let mut staleness = review.staleness();
        if !staleness.repositories.is_empty()
            && let Some(stage) = review.catch_up_index()?
        {
            review = self.judge_to_look(stage, flags)?;
            staleness = review.staleness();
        }

        // A stage that lacks the user's commits gets their edits from a rebase.
        if staleness.repositories.is_empty()
            && !staleness.files.is_empty()
            && let Some(stage) = review.catch_up_files(&|path| may_write(view, path))?
        {
            review = self.judge_to_look(stage, flags)?;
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
        let mut stage = review.into_stage();
        stage.list(Listing::Named(&trees))?;
        let stage = self.judge_to_look(stage, flags)?.move_trees(&trees, &folder)?;
        self.notify(Notice::Superseded { trees, stage: other });
        self.remove_oldest_leftovers()?;
        Ok(self.judge_to_look(stage, flags)?.set_aside()?)
    }
}
