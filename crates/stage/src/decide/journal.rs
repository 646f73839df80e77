//! The journals of one workspace, and the phases that a decision goes through.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::changeset::Changeset;
use super::transaction::{Leftovers, Transaction};
use crate::error::{At, Result};
use crate::files::{Tree, remove_all};
use crate::record::{self, Durability};
use crate::stage::may_exist;
use crate::{Error, Project, Stage};

/// The journal of the decision that is being carried out. A finished one is named by its number.
const PENDING: &str = "pending";
/// A journal that is being removed.
const SPENT: &str = "spent";
// The files in a journal.
const DECISION: &str = "decision";
pub(super) const CHANGESET: &str = "handover";
pub(super) const DISPLACED: &str = "displaced";
/// The journal that a finished undo has used up.
const UNDONE: &str = "undone";

const MOST_JOURNALS: usize = 20;
const MOST_BYTES: u64 = 2 << 30;
const MOST_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// How far a decision has got. This is the name of the file that holds its transaction, so moving on
/// takes a rename and no free space.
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
    /// The same, but there was no room to finish, so what `undo` would need is given up.
    Forfeited,
}

impl Phase {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Preparing => "preparing",
            Self::Swapping => "swapping",
            Self::RollingBack => "rolling-back",
            Self::Committed => "committed",
            Self::Forfeited => "forfeited",
        }
    }
}

/// What was decided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    /// To make changes live.
    Adopt,
    /// To drop them.
    Discard,
    /// To take back the decision with this number.
    Undo(u64),
}

/// The head of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// What was decided.
    pub action: Action,
    /// About which stage.
    pub stage: String,
    /// About how many changes.
    pub changes: usize,
    /// Roughly how much space the journal takes.
    pub bytes: u64,
}

/// What was done about a decision that had been interrupted.
#[derive(Debug)]
pub struct Recovery {
    /// What had been decided.
    pub action: Action,
    /// Whether it was finished, rather than rolled back.
    pub is_finished: bool,
    /// Old versions that had to be left beside the live files.
    pub left: Vec<PathBuf>,
}

/// A [`Recovery`], with what else the user has to know of it.
#[derive(Debug)]
pub struct Recovered {
    /// What was done.
    pub recovery: Recovery,
    /// After a rollback, the paths that keep the new version, because they were edited or opened meanwhile.
    pub stayed: Vec<PathBuf>,
    /// Whether the disk was too full to keep what `undo` would need.
    pub is_forfeited: bool,
}

/// A workspace's journals. Except for [`Self::is_interrupted`], the caller holds their lock.
pub struct Journals {
    folder: PathBuf,
    stages: PathBuf,
    pub(super) project: Arc<Project>,
}

impl Journals {
    /// The journals in `folder`, of the stages in `stages`.
    pub fn new(folder: PathBuf, stages: PathBuf, project: Arc<Project>) -> Self {
        Self { folder, stages, project }
    }

    /// Whether a decision is under way, or was when its hardpan died. No stage may be opened then.
    pub fn is_interrupted(&self) -> bool {
        may_exist(&self.folder.join(PENDING))
    }

    /// Finishes an interrupted decision if all its drafts were built and nothing stands in its way,
    /// and otherwise rolls it back.
    pub fn recover(&self) -> Result<Option<Recovered>> {
        let pending = self.folder.join(PENDING);
        let phases = [
            Phase::Forfeited,
            Phase::Committed,
            Phase::RollingBack,
            Phase::Swapping,
            Phase::Preparing,
        ];
        let Some(phase) = phases.into_iter().find(|phase| may_exist(&pending.join(phase.name())))
        else {
            return self.remove(&pending).map(|()| None);
        };
        let decision: Decision = load(&pending.join(DECISION))?;
        let mut journal = Journal {
            journals: self,
            transaction: load(&pending.join(phase.name()))?,
            decision,
            phase,
        };
        if phase == Phase::Swapping {
            // If this fails, the phase says so.
            let _ = journal.swap();
        }
        let is_finished = matches!(journal.phase, Phase::Committed | Phase::Forfeited);
        let mut leftovers = Leftovers::default();
        if may_exist(&pending.join(UNDONE)) {
            self.remove(&pending)?;
        } else if is_finished {
            leftovers.left = journal.finish_late()?;
        } else {
            leftovers = journal.roll_back()?;
        }
        Ok(Some(Recovered {
            recovery: Recovery {
                action: journal.decision.action,
                is_finished,
                left: leftovers.left,
            },
            stayed: leftovers.stayed,
            is_forfeited: journal.phase == Phase::Forfeited,
        }))
    }

    /// The numbers of the finished journals, the oldest first.
    fn numbers(&self) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.folder).at("list", &self.folder)? {
            let name = entry.at("list", &self.folder)?.file_name();
            numbers.extend(name.to_str().and_then(|name| name.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Removes the newest journal, so that `undo` passes over its decision.
    pub fn forget_last(&self) -> Result<()> {
        self.numbers()?.pop().map_or(Ok(()), |number| self.remove(&self.numbered(number)))
    }

    pub(super) fn numbered(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }

    /// The decision that `undo` would take back, and its number.
    pub fn last(&self) -> Result<Option<(u64, Decision)>> {
        self.numbers()?
            .pop()
            .map(|number| Ok((number, load(&self.numbered(number).join(DECISION))?)))
            .transpose()
    }

    /// Removes the oldest journals until at most `most` are left, and the rest are within the bounds
    /// on size and age. Returns how many went. The newest is not too large, whatever its size.
    pub fn prune(&self, most: usize) -> Result<usize> {
        let numbers = self.numbers()?;
        let mut bytes = 0;
        let within = numbers.iter().rev().enumerate().take_while(|&(newer, &number)| {
            let head = self.numbered(number).join(DECISION);
            bytes += load(&head)
                .map_or(0, |decision: Decision| if newer == 0 { 0 } else { decision.bytes });
            let age = head
                .metadata()
                .and_then(|found| found.modified())
                .map(|time| SystemTime::now().duration_since(time));
            newer < most && bytes <= MOST_BYTES && !matches!(age, Ok(Ok(age)) if age > MOST_AGE)
        });
        let mut spent = numbers[..numbers.len() - within.count()].to_vec();
        // What a later hardpan wrote is left as it is.
        spent.retain(|&number| {
            !matches!(record::is_of_unknown_format(&self.numbered(number).join(DECISION)), Ok(true))
        });
        spent.iter().try_for_each(|&number| self.remove(&self.numbered(number)))?;
        Ok(spent.len())
    }

    /// Renames it first, so that a kill leaves no half of a journal.
    fn remove(&self, journal: &Path) -> Result<()> {
        let spent = self.folder.join(SPENT);
        remove_all(&spent).at("remove", &spent)?;
        if journal.exists() {
            record::rename(journal, &spent, Durability::Cached)?;
        }
        remove_all(&spent).at("remove", &spent)
    }

    /// Carries out a decision. `prepare` builds the drafts. If anything fails before the live files
    /// are committed, they are rolled back.
    pub(super) fn carry_out(
        &self,
        decision: Decision,
        (stage, changeset): (&mut Stage, &Changeset),
        transaction: Transaction,
        prepare: impl FnOnce(&mut Transaction, &Tree) -> Result<()>,
    ) -> Result<Vec<PathBuf>> {
        let mut journal =
            Journal { journals: self, decision, transaction, phase: Phase::Preparing };
        match journal.prepare(changeset, prepare).and_then(|()| journal.swap()) {
            Ok(()) => {
                journal.finish(stage, changeset).map_err(|error| Error::Unfinished(error.into()))
            }
            Err(error) if journal.phase == Phase::Committed => Err(Error::Unfinished(error.into())),
            Err(error) => Err(match journal.roll_back() {
                Ok(Leftovers { stayed, .. }) if stayed.is_empty() => error,
                Ok(Leftovers { stayed, left }) => {
                    Error::PartlyRolledBack { cause: error.into(), stayed, left }
                }
                // The next command tries the rollback again, and reports its error.
                Err(_) => Error::Unfinished(error.into()),
            }),
        }
    }
}

pub(super) fn load<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    record::load(path)?
        .ok_or_else(|| Error::Format { path: path.to_owned(), reason: "it is missing".to_owned() })
}

/// The pending journal.
struct Journal<'a> {
    journals: &'a Journals,
    decision: Decision,
    transaction: Transaction,
    phase: Phase,
}

impl Journal<'_> {
    fn folder(&self) -> PathBuf {
        self.journals.folder.join(PENDING)
    }

    fn folder_of_handover(&self) -> PathBuf {
        match self.decision.action {
            Action::Undo(number) => self.journals.numbered(number),
            _ => self.folder(),
        }
    }

    fn trees(&self) -> Result<(Tree, Tree)> {
        let trees = Tree::live()
            .and_then(|live| Ok((live, Tree::open_or_create(&self.folder().join(DISPLACED))?)));
        trees.at("open", &self.folder())
    }

    fn enter(&mut self, phase: Phase) -> Result<()> {
        let (from, to) = (self.folder().join(self.phase.name()), self.folder().join(phase.name()));
        let renamed = record::rename(&from, &to, Durability::Synced);
        // The sync can fail after the rename has happened.
        if renamed.is_ok() || to.exists() {
            self.phase = phase;
        }
        renamed
    }

    fn prepare(
        &mut self,
        changeset: &Changeset,
        prepare: impl FnOnce(&mut Transaction, &Tree) -> Result<()>,
    ) -> Result<()> {
        let folder = self.folder();
        let (live, displaced) = self.trees()?;
        record::save(&folder.join(DECISION), &self.decision, Durability::Synced)?;
        if folder == self.folder_of_handover() {
            record::save(&folder.join(CHANGESET), changeset, Durability::Synced)?;
        }
        let record = folder.join(Phase::Preparing.name());
        record::save(&record, &self.transaction, Durability::Synced)?;
        record::sync_folder_of(&folder)?;
        self.transaction.open_up(&live, |remode| remode.before)?;
        prepare(&mut self.transaction, &live)?;
        self.transaction.keep_old(&live, &displaced)?;
        record::save(&record, &self.transaction, Durability::Synced)?;
        self.enter(Phase::Swapping)
    }

    fn swap(&mut self) -> Result<()> {
        let (live, displaced) = self.trees()?;
        self.transaction.swap(&self.journals.project, &live, &displaced)?;
        self.enter(Phase::Committed)
    }

    fn roll_back(&mut self) -> Result<Leftovers> {
        if self.phase == Phase::Swapping {
            self.enter(Phase::RollingBack)?;
        }
        let mut leftovers = Leftovers::default();
        if may_exist(&self.folder().join(self.phase.name())) {
            let (live, displaced) = self.trees()?;
            let displaced = (self.phase == Phase::RollingBack).then_some(&displaced);
            leftovers = self.transaction.roll_back(&self.journals.project, &live, displaced)?;
        }
        self.journals.remove(&self.folder())?;
        Ok(leftovers)
    }

    /// Finishes after an interruption. On a full disk it makes room by giving up the means to undo,
    /// since until it is finished, no command can free anything else.
    fn finish_late(&mut self) -> Result<Vec<PathBuf>> {
        let journals = self.journals;
        let folder = journals.stages.join(&self.decision.stage);
        let read = || Stage::read(&folder, journals.project.clone());
        let changeset: Changeset = load(&self.folder_of_handover().join(CHANGESET))?;
        if self.phase == Phase::Committed {
            let can_forfeit = !matches!(self.decision.action, Action::Undo(_));
            match self.finish(&mut read()?, &changeset) {
                Err(error) if error.is_lack_of_space() && can_forfeit => {
                    self.enter(Phase::Forfeited)?
                }
                finished => return finished,
            }
        }
        let mut stage = read()?;
        changeset.delete_content(&stage, &self.folder()).at("make room in", &folder)?;
        self.finish(&mut stage, &changeset)
    }

    fn finish(&self, stage: &mut Stage, changeset: &Changeset) -> Result<Vec<PathBuf>> {
        let left = self.transaction.finish(&self.trees()?.0)?;
        let journals = self.journals;
        if let Action::Undo(number) = self.decision.action {
            // These are links to the restored files, whose ctimes have to settle before they are recorded.
            let displaced = journals.numbered(number).join(DISPLACED);
            remove_all(&displaced).at("remove", &displaced)?;
            changeset.put_back(stage, &journals.numbered(number))?;
            // Inside the pending journal, the undone one goes in the same rename as that.
            record::rename(
                &journals.numbered(number),
                &self.folder().join(UNDONE),
                Durability::Synced,
            )?;
            journals.remove(&self.folder())?;
        } else {
            changeset.take_out(stage, &self.folder())?;
            if self.phase == Phase::Forfeited {
                return journals.remove(&self.folder()).map(|()| left);
            }
            let number = journals.numbers()?.pop().unwrap_or(0) + 1;
            record::rename(&self.folder(), &journals.numbered(number), Durability::Synced)?;
            journals.prune(MOST_JOURNALS)?;
        }
        Ok(left)
    }
}
