//! The folder that holds a workspace's journals: how they are named, found and pruned.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::changeset::{CHANGESET, Changeset};
use super::decision::{Action, Decision};
use crate::error::{At, Result};
use crate::files::{may_exist, remove_all};
use crate::history::{Folders, Record, Timeline};
use crate::project::Project;
use crate::record::{self, Durability};

/// The journal of the decision that is being carried out. A finished one is named by its number.
const PENDING: &str = "pending";
/// The name that a journal has while it is being removed.
const SPENT: &str = "spent";

/// The file in a journal that holds its [`Decision`].
pub(super) const DECISION: &str = "decision";

pub(super) const MOST_JOURNALS: usize = 20;
const MOST_BYTES: u64 = 2 << 30;
const MOST_AGE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// The journals that one undo takes back.
struct Group {
    /// Their numbers, the newest first.
    numbers: Vec<u64>,
    /// The run that they are of, if that adopted as it went.
    run: Option<u64>,
    bytes: u64,
}

/// A workspace's journals. Except for [`Self::is_interrupted`], the caller holds their lock.
pub struct Journals {
    folder: PathBuf,
    /// The folder that holds the workspace's stages.
    pub(super) stages: PathBuf,
    pub(super) project: Arc<Project>,
    pub(super) timeline: Timeline,
}

impl Journals {
    /// Refers to the journals of the workspace that has this history.
    pub fn new(timeline: Timeline) -> Self {
        let Folders { journals, stages, .. } = timeline.folders.clone();
        Self { folder: journals, stages, project: timeline.project.clone(), timeline }
    }

    /// Whether a decision is under way, or was when its hardpan died. No stage may be opened then.
    pub fn is_interrupted(&self) -> bool {
        may_exist(&self.pending())
    }

    /// Returns the decision that has this number, if its journal is still kept.
    pub fn decision(&self, number: u64) -> Result<Option<Decision>> {
        record::load(&self.decision_file(number))
    }

    /// Returns the newest decision after the one with this `number` that has concerned `path`.
    pub fn later_decision_on(&self, path: &Path, number: u64) -> Result<Option<u64>> {
        for later in self.numbers()?.into_iter().rev().take_while(|&later| later > number) {
            let changeset: Changeset =
                record::load_required(&self.numbered(later).join(CHANGESET))?;
            if changeset.leaving_paths().iter().any(|left| left.starts_with(path)) {
                return Ok(Some(later));
            }
        }
        Ok(None)
    }

    /// Reads the workspace's history. A journal that has no line there gets one: it is from before there
    /// was a history, or its command was killed or had no room. This needs no lock.
    pub fn records(&self) -> Result<Vec<Record>> {
        let numbers = self.numbers()?;
        let mut records = self.timeline.records()?;
        for number in numbers {
            if let Err(place) = records.binary_search_by_key(&number, |record| record.number)
                && let Some(decision) = self.readable_decision(number)
                && let Some(record) = decision.to_record(number)
            {
                let time = self.decision_file(number).metadata().and_then(|file| file.modified());
                records.insert(place, record.made_at(time.unwrap_or(SystemTime::UNIX_EPOCH)));
            }
        }
        Ok(records)
    }

    /// Removes the newest journal, so that `undo` passes over its decision.
    pub fn forget_last(&self) -> Result<()> {
        match self.last_number()? {
            Some(number) => self.forget(number),
            None => Ok(()),
        }
    }

    /// Lists the journals of the run that adopted as it went under the number `run`, the oldest first.
    pub fn of_synced_run(&self, run: u64) -> Result<Vec<(u64, Decision)>> {
        let mut found = Vec::new();
        for number in self.numbers()? {
            if let Some(decision) = self.readable_decision(number)
                && decision.sync.is_some_and(|part| part.run == run)
            {
                found.push((number, decision));
            }
        }
        Ok(found)
    }

    /// Whether one of the journals is that of an adoption from the stage of this name.
    pub fn has_adoption_from(&self, stage: &str) -> Result<bool> {
        let is_from_stage =
            |decision: Decision| decision.action == Action::Adopt && decision.stage == stage;
        let mut decisions =
            self.numbers()?.into_iter().map(|number| self.readable_decision(number));
        Ok(decisions.any(|decision| decision.is_some_and(is_from_stage)))
    }

    /// Removes the journal with this number, so that `undo` passes over its decision.
    pub fn forget(&self, number: u64) -> Result<()> {
        self.remove(&self.numbered(number))
    }

    /// Removes the oldest journals until at most `most` are left, and those are within the bounds
    /// on size and age. Returns how many it removed. All those of a run that adopted as it went count as one.
    pub fn prune(&self, most: usize) -> Result<usize> {
        let groups = self.groups()?;
        let kept = self.count_within_bounds(&groups, most);

        let mut removed = 0;
        for group in &groups[kept..] {
            // What a later hardpan wrote is left as it is. A journal whose decision cannot be read
            // at all could never be undone, so that one goes.
            if matches!(
                record::is_of_unknown_format(&self.decision_file(group.numbers[0])),
                Ok(true)
            ) {
                continue;
            }
            for &number in &group.numbers {
                self.forget(number)?;
            }
            removed += 1;
        }
        Ok(removed)
    }

    /// Sorts the journals by the undo that would take them back, the next first.
    fn groups(&self) -> Result<Vec<Group>> {
        let mut groups: Vec<Group> = Vec::new();
        for number in self.numbers()?.into_iter().rev() {
            // One whose size cannot be read is bounded by number and age alone.
            let decision = self.readable_decision(number);
            let bytes = decision.as_ref().map_or(0, |decision| decision.bytes);
            let run = decision.and_then(|decision| decision.sync).map(|part| part.run);
            match groups.iter_mut().find(|group| run.is_some() && group.run == run) {
                Some(group) => {
                    group.numbers.push(number);
                    group.bytes += bytes;
                }
                None => groups.push(Group { numbers: vec![number], run, bytes }),
            }
        }
        Ok(groups)
    }

    fn readable_decision(&self, number: u64) -> Option<Decision> {
        record::load_required(&self.decision_file(number)).ok()
    }

    /// Counts how many of the newest groups fit the bounds on number, size and age.
    fn count_within_bounds(&self, groups: &[Group], most: usize) -> usize {
        let mut count = 0;
        let mut bytes = 0;
        for group in groups.iter().take(most) {
            // The newest is never too large, so that the last decision can be undone.
            if count > 0 {
                bytes += group.bytes;
            }
            if bytes > MOST_BYTES || is_too_old(&self.decision_file(group.numbers[0])) {
                break;
            }
            count += 1;
        }
        count
    }

    /// Whether the newest journal is of the same run as the `decision`, which adopts as it goes.
    pub(super) fn continues_run(&self, decision: &Decision) -> Result<bool> {
        let previous = self.last_number()?.and_then(|number| self.readable_decision(number)?.sync);
        Ok(previous.is_some() && previous == decision.sync)
    }

    /// The folder of the journal that is being carried out.
    pub(super) fn pending(&self) -> PathBuf {
        self.folder.join(PENDING)
    }

    /// The folder of the finished journal with this number.
    pub(super) fn numbered(&self, number: u64) -> PathBuf {
        self.folder.join(number.to_string())
    }

    fn decision_file(&self, number: u64) -> PathBuf {
        self.numbered(number).join(DECISION)
    }

    pub(super) fn last_number(&self) -> Result<Option<u64>> {
        Ok(self.numbers()?.last().copied())
    }

    /// Lists the numbers of the finished journals, the oldest first.
    pub fn numbers(&self) -> Result<Vec<u64>> {
        self.timeline.journal_numbers()
    }

    /// Removes the journal in the folder `journal`, if there is one.
    pub(super) fn remove(&self, journal: &Path) -> Result<()> {
        // An earlier removal may have been killed, and a rename cannot replace a folder with content.
        let spent = self.folder.join(SPENT);
        remove_all(&spent).at("remove", &spent)?;

        // The rename is atomic, so a kill leaves no half of a journal under a name that is read.
        if journal.exists() {
            record::rename(journal, &spent, Durability::Cached)?;
        }
        remove_all(&spent).at("remove", &spent)
    }
}

/// Whether the file is known to be older than [`MOST_AGE`]. If its age cannot be told, it is not.
fn is_too_old(file: &Path) -> bool {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MOST_AGE))
}
