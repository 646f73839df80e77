//! Reading a stage's history.

use std::collections::{HashMap, HashSet};

use hardpan_stage::{Event, Record, Stage};

use crate::DEFAULT_STAGE;
use crate::error::Error;
use crate::json::Converter;
use crate::workspace::Workspace;

/// Checkpoints and decisions. It serialises as `hardpan log --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Log {
    /// The entries, the newest first.
    pub entries: Vec<LogEntry>,
    pub(crate) json: Converter,
}

/// A checkpoint or a decision, with what has become of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogEntry {
    /// What was recorded at the time.
    pub record: Record,
    /// Whether it is a decision of which all is still kept that an undo needs. Later work can stand in
    /// the way all the same.
    pub can_be_undone: bool,
    /// The number of the undo that has taken it back.
    pub undone_by: Option<u64>,
}

impl Workspace {
    /// Lists a stage's checkpoints and decisions. That of a fork goes on with those that its original had
    /// then. That of the default stage also has the decisions of [adopted](crate::Destination::Adopted) runs
    /// and of calls, whose stages nobody has named.
    pub fn log(&self, stage: &str) -> Result<Log, Error> {
        self.stage_folder(stage)?;
        let mut log = self.log_of_all()?;
        let own: HashSet<u64> = log.lineage(stage).map(|entry| entry.record.number).collect();
        if own.is_empty() {
            self.existing_stage(stage)?;
        }
        log.entries.retain(|LogEntry { record, .. }| {
            let is_unnamed =
                Stage::is_named_for_run(&record.stage) && record.checkpoint().is_none();
            record.stage == stage
                || own.contains(&record.number)
                || (stage == DEFAULT_STAGE && is_unnamed)
        });
        Ok(log)
    }

    /// Lists the checkpoints and decisions of all of the workspace's stages.
    pub fn log_of_all(&self) -> Result<Log, Error> {
        self.recover()?;
        let journals = self.journals();
        let records = journals.records()?;
        let with_journal: HashSet<u64> = journals.numbers()?.into_iter().collect();
        let numbers: HashSet<u64> = records.iter().map(|record| record.number).collect();

        let mut undos = HashMap::new();
        let mut entries = Vec::new();
        for record in records.into_iter().rev() {
            let undone_by = undos.get(&record.number).copied();
            let can_be_undone = match &record.event {
                Event::Undo { of } => {
                    undos.extend(of.iter().map(|&undone| (undone, record.number)));
                    false
                }
                Event::Restore { before, .. } => undone_by.is_none() && numbers.contains(before),
                _ => with_journal.contains(&record.number),
            };
            entries.push(LogEntry { record, can_be_undone, undone_by });
        }
        Ok(Log { entries, json: self.json() })
    }
}

impl Log {
    /// Goes through the entries of `stage`, the newest first. At a fork it goes on with the original's.
    pub(crate) fn lineage<'a>(&'a self, mut stage: &'a str) -> impl Iterator<Item = &'a LogEntry> {
        self.entries.iter().filter(move |entry| {
            if entry.record.stage != stage {
                return false;
            }
            if let Event::Fork { from, .. } = &entry.record.event {
                stage = from;
            }
            true
        })
    }

    pub(crate) fn entry(&self, number: u64) -> Option<&LogEntry> {
        self.entries.iter().find(|entry| entry.record.number == number)
    }
}
