//! Finding, locking and opening a workspace's stages.
//!
//! A command that decides on a stage takes three locks, in this order:
//!
//! 1. The stage's *turn*, which keeps other decisions on that stage waiting.
//! 2. The journals' lock, which lets one decision be carried out at a time. It is let go of while a person
//!    is being asked, or files are only being copied, so that other stages are not held up.
//! 3. The stage's own lock, or if a run has that, the lock of its flow.
//!
//! A stage's own lock is never waited for, so a run can hold it and wait for the journals'.

use std::path::{Path, PathBuf};

use hardpan_stage::{Folders, Journals, Listing, Stage, Timeline, decision_on, wait_for};
use hardpan_state::Lock;

use crate::DEFAULT_STAGE;
use crate::error::{Error, ErrorKind};
use crate::notice::Notice;
use crate::text::name_flag;
use crate::workspace::Workspace;

const LONGEST_STAGE_NAME: usize = 64;

/// The folder in a stage's own that has the lock of its turn.
const TURN: &str = "turn";

/// Keeps each other decision on one stage waiting, until it is dropped.
pub(crate) struct Turn {
    _lock: Option<Lock>,
}

/// A stage that was opened on a disk that may be full.
pub(crate) struct OpenedStage {
    pub(crate) stage: Stage,
    /// The error, if there was no room to take in the last run's writes. The stage is then read-only.
    pub(crate) lack_of_space: Option<Error>,
}

impl OpenedStage {
    /// Returns the stage, unless it is read-only.
    pub(crate) fn into_writable(self) -> Result<Stage, Error> {
        match self.lack_of_space {
            Some(error) => Err(error.with_work_in(&self.stage.name())),
            None => Ok(self.stage),
        }
    }
}

impl Workspace {
    pub(crate) fn journals(&self) -> Journals {
        Journals::new(self.timeline())
    }

    pub(crate) fn timeline(&self) -> Timeline {
        let state = &self.own_state;
        let folders = Folders {
            history: state.history(),
            journals: state.journals(),
            stages: state.stages(),
        };
        Timeline::new(folders, self.project.clone())
    }

    /// Waits for any other decision on the stage `name`.
    pub(crate) fn wait_for_turn(&self, name: &str) -> Result<Turn, Error> {
        self.own_state.make()?;
        let folder = self.stage_folder(name)?.join(TURN);
        let announce = || self.notify(Notice::Waiting(decision_on(name)));
        match wait_for(|| Lock::try_on(&folder), &announce).map_err(Error::from) {
            Ok(lock) => Ok(Turn { _lock: Some(lock) }),
            // A discard is the way out of a full disk. Nobody else has a lock whose file cannot be made,
            // and the stage's own lock keeps it safe.
            Err(error) if error.is_lack_of_space() => Ok(Turn { _lock: None }),
            Err(error) => Err(error),
        }
    }

    /// Waits for any other decision, and finishes or rolls back one that was interrupted.
    pub(crate) fn lock_journals(&self) -> Result<Lock, Error> {
        self.own_state.make()?;
        let what = "another command's adoption, discard or undo in this workspace";
        let announce = || self.notify(Notice::Waiting(what.to_owned()));
        let lock = wait_for(|| Lock::try_on(&self.own_state.journals()), &announce)?;
        self.recover_with_lock()?;
        Ok(lock)
    }

    /// Does what [`Self::lock_journals`] does, unless another decision is under way.
    pub(crate) fn try_lock_journals(&self) -> Result<Option<Lock>, Error> {
        self.own_state.make()?;
        let Some(lock) = Lock::try_on(&self.own_state.journals())? else { return Ok(None) };
        self.recover_with_lock()?;
        Ok(Some(lock))
    }

    fn recover_with_lock(&self) -> Result<(), Error> {
        let Some(recovered) = self.journals().recover()? else {
            return self.conclude_abandoned_calls(&[]);
        };
        self.notify(Notice::Recovered(recovered.recovery));
        if !recovered.stayed.is_empty() {
            self.notify(Notice::StayedChanged(recovered.stayed.clone()));
        }
        if recovered.is_forfeited {
            self.notify(Notice::Forfeited(Vec::new()));
        }
        self.conclude_abandoned_calls(&recovered.stayed)
    }

    /// Makes sure that no decision is half done, and concludes the calls whose hardpan was killed.
    ///
    /// Whatever uses a stage does this first. Call it before you read the receipts of such a call.
    pub fn recover(&self) -> Result<(), Error> {
        if self.journals().is_interrupted() {
            let _journals = self.lock_journals()?;
        } else if self.has_abandoned_calls()? {
            // This thread may be the one that has the lock. Whoever takes it next concludes them.
            let _journals = self.try_lock_journals()?;
        }
        Ok(())
    }

    /// Returns the folder of the stage `name`, which need not exist.
    pub(crate) fn stage_folder(&self, name: &str) -> Result<PathBuf, Error> {
        if !is_stage_name(name) {
            let hint = format!(
                "use up to {LONGEST_STAGE_NAME} letters, digits, dots, dashes and underscores, starting with a letter or digit"
            );
            return Err(Error::refused(format!("`{name}` cannot name a stage"), hint));
        }
        Ok(self.own_state.stages().join(name))
    }

    /// Returns the folder of a stage that a run has used. The default stage always counts as used.
    pub(crate) fn existing_stage(&self, name: &str) -> Result<PathBuf, Error> {
        let folder = self.stage_folder(name)?;
        if self.state.has_open_call(name) {
            let message =
                format!("`{name}` is the stage of a tool's call, and may be half written");
            return Err(Error::refused(message, "only the call can adopt it; make the call again"));
        }
        // If the folder cannot be looked at, opening it reports why.
        if name != DEFAULT_STAGE && matches!(folder.try_exists(), Ok(false)) {
            return Err(Error::refused(
                format!("this workspace has no stage `{name}`"),
                "`hardpan status --all` lists the stages",
            ));
        }
        Ok(folder)
    }

    /// Locks the stage in `folder`. Returns `None` if another command has it.
    pub(crate) fn try_stage_lock(&self, folder: &Path) -> Result<Option<Lock>, Error> {
        self.own_state.make()?;
        let Some(lock) = Lock::try_on(folder)? else { return Ok(None) };
        // Only with the lock held is it certain that no decision on this stage dies later.
        self.recover()?;
        Ok(Some(lock))
    }

    /// Locks the stage `name`, or fails with [`ErrorKind::Busy`].
    pub(crate) fn stage_lock(&self, name: &str) -> Result<Lock, Error> {
        let folder = self.stage_folder(name)?;
        let Some(lock) = self.try_stage_lock(&folder)? else {
            let message = format!("the stage `{name}` is in use by another hardpan");
            let flag = name_flag(name);
            let hint = format!(
                "join its run with `hardpan exec{flag} -- COMMAND`, or end it with `hardpan stop{flag}`; \
                 for a second sandbox beside it, give `--name NAME`, or use `hardpan run --rm`"
            );
            return Err(Error::new(ErrorKind::Busy, message, hint));
        };
        Ok(lock)
    }

    /// Locks and opens the stage `name`, to be written to.
    pub(crate) fn lock_stage(&self, name: &str) -> Result<(Stage, Lock), Error> {
        self.lock_stage_listing(name, Listing::All)
    }

    /// Does what [`Self::lock_stage`] does, and lists only some of the stage's large ignored trees.
    pub(crate) fn lock_stage_listing(
        &self,
        name: &str,
        listing: Listing,
    ) -> Result<(Stage, Lock), Error> {
        let lock = self.stage_lock(name)?;

        // A discard needs the journals' lock file, and after a run there may be no room to make it.
        if !self.own_state.journals().exists() {
            Lock::try_on(&self.own_state.journals())?;
        }

        match self.open_stage(&self.stage_folder(name)?, listing) {
            Ok(stage) => Ok((stage, lock)),
            Err(error) => Err(Error::from(error).with_work_in(name)),
        }
    }

    /// Opens a stage whose lock the caller holds, and says if that has moved changes to another.
    pub(crate) fn open_stage(
        &self,
        folder: &Path,
        listing: Listing,
    ) -> Result<Stage, hardpan_stage::Error> {
        let stage = Stage::open_listing(folder, self.project.clone(), listing)?;
        if let Some(other) = stage.returned_to() {
            self.notify(Notice::ReturnedElsewhere { stage: other.to_owned() });
        }
        Ok(stage)
    }

    /// Opens a stage whose lock the caller holds. On a full disk, it is opened read-only.
    pub(crate) fn open_locked_stage(
        &self,
        folder: &Path,
        listing: Listing,
    ) -> Result<OpenedStage, Error> {
        let error = match self.open_stage(folder, listing) {
            Ok(stage) => return Ok(OpenedStage { stage, lack_of_space: None }),
            Err(error) => Error::from(error),
        };
        if !error.is_lack_of_space() {
            return Err(error);
        }
        let stage = Stage::open_read_only_idle(folder, self.project.clone())?;
        Ok(OpenedStage { stage, lack_of_space: Some(error) })
    }

    /// Opens a stage only to look at it, which works while a run has it.
    pub(crate) fn open_stage_for_reading(
        &self,
        folder: &Path,
        listing: Listing,
    ) -> Result<Stage, Error> {
        self.recover()?;

        // A killed run's writes are taken in first. The lock is tried only then, because holding it
        // could make a run that starts now find the stage busy.
        if Stage::has_unfinished_work(folder) {
            let lock = self.try_stage_lock(folder)?;
            if lock.is_some() {
                return Ok(self.open_locked_stage(folder, listing)?.stage);
            }
        }
        Ok(Stage::open_read_only(folder, self.project.clone(), listing)?)
    }
}

/// Whether `name` is safe as a folder's name and as a word on a command line.
fn is_stage_name(name: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "._-".contains(character);
    name.len() <= LONGEST_STAGE_NAME
        && name.starts_with(char::is_alphanumeric)
        && name.chars().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scratch::Scratch;

    #[test]
    fn a_stage_is_busy_while_its_lock_is_held() {
        let scratch = Scratch::new();
        let workspace = &scratch.workspace;

        let lock = workspace.stage_lock(DEFAULT_STAGE).unwrap();
        let error = workspace.decide(DEFAULT_STAGE).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Busy);
        assert!(workspace.review(DEFAULT_STAGE).is_ok());
        assert!(workspace.stage_lock("other").is_ok());
        drop(lock);
    }

    #[test]
    fn a_stage_name_cannot_leave_its_folder_or_pass_for_a_flag() {
        for name in ["default", "task-1", "v1.2_b"] {
            assert!(is_stage_name(name), "{name}");
        }
        for name in ["", "..", ".hidden", "a/b", "-f", "a b", "é", &"a".repeat(65)] {
            assert!(!is_stage_name(name), "{name}");
        }
    }
}
