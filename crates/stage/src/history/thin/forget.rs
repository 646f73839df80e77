//! Dropping what the history has of a stage that has been removed.

use std::collections::HashSet;

use crate::error::Result;
use crate::history::Timeline;
use crate::history::record::{Event, Record};
use crate::history::snapshot::Needed;
use crate::record::Durability;

/// Finding the objects that are still needed reads every checkpoint. In a longer history than this, that is
/// left to the next thinning.
const MOST_LINES_TO_SWEEP: usize = 100;

impl Timeline {
    /// Drops the lines of `stage`, which no longer exists, apart from decisions that can be undone. While
    /// a fork of it exists, they all stay, since they are that fork's too.
    pub fn forget(&self, stage: &str) -> Result<()> {
        let lock = self.lock_log()?;
        let mut records = self.records()?;
        if self.has_fork(stage, &records) {
            return Ok(());
        }
        let journals: HashSet<u64> = self.journal_numbers()?.into_iter().collect();
        let count = records.len();
        records.retain(|record| record.stage != stage || journals.contains(&record.number));
        if records.len() == count {
            return Ok(());
        }
        // The tally is what keeps the numbers of those lines from being given out again.
        self.save_tally(&self.tally()?, Durability::Synced)?;
        self.rewrite(&records)?;
        drop(lock);

        if records.len() > MOST_LINES_TO_SWEEP {
            return Ok(());
        }
        // While other stages have lines, one of their removals can do this in passing.
        let is_last = records.is_empty();
        match self.own_objects(is_last)? {
            Some(_objects) => self.sweep_unneeded(),
            None => Ok(()),
        }
    }

    /// Whether a stage exists that is a fork of `stage`, or of one of its forks.
    fn has_fork(&self, stage: &str, records: &[Record]) -> bool {
        let mut family = HashSet::from([stage]);
        for record in records {
            if let Event::Fork { from, .. } = &record.event
                && family.contains(from.as_str())
            {
                family.insert(&record.stage);
            }
        }
        family.iter().any(|name| self.folders.stages.join(name).exists())
    }

    /// The caller owns the objects.
    fn sweep_unneeded(&self) -> Result<()> {
        let mut needed = Needed::default();
        for record in &self.records()? {
            needed.add(self.needs_of(record, &needed)?);
        }
        self.sweep(&needed)
    }
}
