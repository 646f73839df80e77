//! Copies a stage, so that two approaches can start from one state.

use hardpan_stage::{Cause, Event, LeftOut, Listing, Omission, Stage, Summary};

use super::past::Reading;
use crate::decide::StageAccess;
use crate::error::Error;
use crate::json::Converter;
use crate::temporary::Temporary;
use crate::text::name_flag;
use crate::workspace::Workspace;

/// What a fork made. It serialises as `hardpan fork --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Forked {
    /// The name of the new stage.
    pub stage: String,
    /// The name of the stage that it is a copy of.
    pub from: String,
    /// The fork's number in the log.
    pub number: u64,
    /// The staged paths that the copy lacks.
    pub left_out: Vec<LeftOut>,
    pub(crate) json: Converter,
}

impl Workspace {
    /// Copies `stage` to the stage `new`, which has to be empty, with the rules that its changes were made
    /// under. With `at`, that checkpoint is copied, which has no ignored trees.
    pub fn fork(&self, stage: &str, new: &str, at: Option<&str>) -> Result<Forked, Error> {
        let new_folder = self.stage_folder(new)?;
        let named = at.map(|checkpoint| self.find_checkpoint(stage, checkpoint)).transpose()?;
        if named.is_none() {
            self.existing_stage(stage)?;
        }
        if new == stage {
            return Err(Error::refused(
                "a stage cannot be forked into itself",
                "choose another name",
            ));
        }
        // A stage that is in the way is refused before anything is copied, and again under its lock.
        if !Stage::has_unfinished_work(&new_folder) && Stage::may_have_changes(&new_folder) {
            return Err(has_changes(new));
        }

        let temporary = self.temporary()?;
        let (copy, left_out) = match &named {
            Some(named) => {
                let written =
                    self.write_out(named, Reading::AsSeen, &temporary.for_stage(new), &temporary)?;
                (written.stage, written.left_out)
            }
            None => self.copy_stage(stage, new, &temporary)?,
        };

        let (mut fork, _lock) = self.lock_stage(new)?;
        if !fork.is_empty() {
            return Err(has_changes(new));
        }
        // The line comes first, so that no fork is without its original's checkpoints.
        let event = Event::Fork { from: stage.to_owned(), at: named.map(|named| named.number) };
        let record = self.timeline().add(new, event, Summary::default())?;
        fork.replace_with(&copy)?;
        self.checkpoint_unasked(&fork, Cause::BeforeRun, &[]);
        Ok(Forked {
            stage: new.to_owned(),
            from: stage.to_owned(),
            number: record.number,
            left_out,
            json: self.json(),
        })
    }

    fn copy_stage(
        &self,
        name: &str,
        new: &str,
        temporary: &Temporary,
    ) -> Result<(Stage, Vec<LeftOut>), Error> {
        let _turn = self.wait_for_turn(name)?;
        let journals_lock = self.lock_journals()?;
        let (opened, mut access) = self.access_stage(name, Listing::All)?;
        // A copy can take long, and is no reason for other stages to wait.
        drop(journals_lock);
        let mut stage = opened.into_writable()?;
        let mut why = Omission::TooLarge;
        if let StageAccess::Running(mid_run) = &mut access {
            mid_run.copy_ignored(&mut stage, &["/".into()], false)?;
            why = Omission::MidWrite;
        }
        let (copy, lacking) = stage.copy_to(&temporary.for_stage(new))?;
        Ok((copy, lacking.into_iter().map(|path| (path, why)).collect()))
    }
}

fn has_changes(stage: &str) -> Error {
    let hint =
        format!("choose another name, or empty it with `hardpan discard{}`", name_flag(stage));
    Error::refused(format!("the stage `{stage}` has changes already"), hint)
}
