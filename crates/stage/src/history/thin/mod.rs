//! Decides which lines of the history are kept, and frees the objects that none of them needs.

mod forget;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::Timeline;
use super::log::Tally;
use super::objects::{DRAFTS, OBJECTS};
use super::record::{Cause, Event, Record};
use super::snapshot::Needed;
use super::take::{HEADS, Head};
use crate::clock;
use crate::error::{At, Error, Result};
use crate::files::{Digest, remove_all};
use crate::record::{self, Durability};
use crate::stage::Stage;

const HOUR: u64 = 60 * 60;
const DAY: u64 = 24 * HOUR;
/// Up to each age, a stage keeps one checkpoint for each such interval. Older ones go.
const INTERVALS: [(u64, u64); 3] = [(DAY, 10 * 60), (7 * DAY, HOUR), (OLDEST, DAY)];
/// All checkpoints that are younger than this are kept, as long as there is room.
const YOUNG: u64 = 3 * HOUR;
const OLDEST: u64 = 30 * DAY;

/// The space that the checkpoints take which nothing pins.
const MOST_BYTES: u64 = 2 << 30;
/// The history is thinned whenever it has grown by this much, and then leaves room for as much again.
const GROWTH: u64 = 256 << 20;
/// It is also thinned after this many lines, and after a day.
const LINES_BETWEEN: u64 = 200;
const MOST_LINES: usize = 10_000;

const BYTES_PER_BLOCK: u64 = 512;

impl Timeline {
    /// Thins the history out, if it has grown or aged enough since the last time and nobody is using it.
    pub fn thin_if_due(&self) -> Result<()> {
        let tally = self.tally()?;
        let now = clock::since_1970().as_secs();
        let is_due = tally.new_bytes > GROWTH
            || tally.last - tally.last_when_thinned >= LINES_BETWEEN
            || now.abs_diff(tally.thinned_at) > DAY;
        if is_due && let Some(_objects) = self.own_objects(false)? {
            self.thin(now, MOST_BYTES - GROWTH)?;
        }
        Ok(())
    }

    /// Frees each checkpoint that has no label and is not its stage's last, or with `everything` all of
    /// them. Returns how many that were.
    pub fn clean(&self, everything: bool) -> Result<usize> {
        if !self.path(OBJECTS).exists() && !self.path(DRAFTS).exists() {
            return Ok(0);
        }
        let _objects = self.own_objects(true)?;
        let records = self.records()?;
        let pinned = if everything { HashSet::new() } else { self.pinned(&records) };
        let checkpoints = records.iter().filter(|record| record.checkpoint().is_some());
        let (kept, dropped): (Vec<_>, Vec<_>) =
            checkpoints.partition(|record| pinned.contains(&record.number));

        let mut needed = Needed::default();
        for record in kept {
            needed.add(self.needs_of(record, &needed)?);
        }
        let numbers = dropped.iter().map(|record| record.number).collect();
        // On a full disk there is room for a new log only once the objects are gone.
        match self.drop_lines(&numbers) {
            Err(error) if error.is_lack_of_space() => {
                self.sweep(&needed)?;
                self.drop_lines(&numbers)?;
            }
            done => done?,
        }
        self.sweep(&needed)?;
        Ok(dropped.len())
    }

    /// The caller owns the objects.
    fn thin(&self, now: u64, most_bytes: u64) -> Result<()> {
        let records = self.records()?;
        let pinned = self.pinned(&records);
        let mut dropped = self.outlived(&records, now)?;
        dropped.retain(|number| !pinned.contains(number));

        let mut needed = Needed::default();
        for record in records.iter().filter(|record| pinned.contains(&record.number)) {
            needed.add(self.needs_of(record, &needed)?);
        }
        let mut bytes = 0;
        for record in records.iter().rev().filter(|record| record.checkpoint().is_some()) {
            if pinned.contains(&record.number) || dropped.contains(&record.number) {
                continue;
            }
            let more = self.needs_of(record, &needed)?;
            let more_bytes: u64 = more.iter().map(|digest| self.room_of(digest)).sum();
            if bytes + more_bytes > most_bytes {
                dropped.insert(record.number);
            } else {
                bytes += more_bytes;
                needed.add(more);
            }
        }

        // The lines go first, so that a kill leaves no checkpoint without its objects.
        self.drop_lines(&dropped)?;
        self.sweep(&needed)
    }

    /// Lists the checkpoints that have a label, and the last of each stage that still exists.
    fn pinned(&self, records: &[Record]) -> HashSet<u64> {
        let mut pinned = HashSet::new();
        let mut last_by_stage = HashMap::new();
        for record in records {
            let Some(checkpoint) = record.checkpoint() else { continue };
            last_by_stage.insert(&record.stage, record.number);
            if checkpoint.label.is_some() {
                pinned.insert(record.number);
            }
        }
        last_by_stage.retain(|stage, _| self.folders.stages.join(stage).exists());
        pinned.extend(last_by_stage.into_values());
        pinned
    }

    /// Lists the lines that are too old, too close to a later one, or too many.
    fn outlived(&self, records: &[Record], now: u64) -> Result<HashSet<u64>> {
        let journals: HashSet<u64> = self.journal_numbers()?.into_iter().collect();
        let mut outlived = HashSet::new();
        let mut intervals = HashSet::new();
        let mut lines = 0;
        for record in records.iter().rev() {
            let age = now.saturating_sub(record.seconds());
            let is_worth_keeping = match &record.event {
                _ if age < YOUNG => true,
                // These are all that is left of work which has been dropped.
                Event::Checkpoint(checkpoint) if guards_a_decision(checkpoint.cause) => {
                    age < OLDEST
                }
                Event::Checkpoint(_) => match INTERVALS.iter().find(|(oldest, _)| age < *oldest) {
                    Some((_, interval)) => {
                        intervals.insert((&record.stage, interval, record.seconds() / interval))
                    }
                    None => false,
                },
                // Each of a tool's calls has a stage of its own, and a receipt.
                _ => age < OLDEST && !Stage::is_named_for_run(&record.stage),
            };
            let is_in_use = match record.event {
                Event::Fork { .. } => self.folders.stages.join(&record.stage).exists(),
                _ => journals.contains(&record.number),
            };
            if is_in_use || (is_worth_keeping && lines < MOST_LINES) {
                lines += 1;
            } else {
                outlived.insert(record.number);
            }
        }
        Ok(outlived)
    }

    /// Lists the objects that a checkpoint needs, beyond those that are `known` to be needed.
    fn needs_of(&self, record: &Record, known: &Needed) -> Result<Needed> {
        let Some(checkpoint) = record.checkpoint() else { return Ok(Needed::default()) };
        match self.needed_by(checkpoint.root, known) {
            // It cannot be restored whatever is kept for it, and must not keep the others from being freed.
            Err(Error::Damaged(_)) => Ok(Needed::default()),
            Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::NotFound => {
                Ok(Needed::default())
            }
            needed => needed,
        }
    }

    /// The room that an object takes on the disk. A base that was not kept takes none.
    fn room_of(&self, digest: Digest) -> u64 {
        self.object_file(digest).metadata().map_or(0, |file| file.blocks() * BYTES_PER_BLOCK)
    }

    fn drop_lines(&self, numbers: &HashSet<u64>) -> Result<()> {
        let _lock = self.lock_log()?;
        // The tally is what keeps the numbers of those lines from being given out again.
        let last = self.tally()?.last;
        let thinned_at = clock::since_1970().as_secs();
        let tally = Tally { last, last_when_thinned: last, thinned_at, new_bytes: 0 };
        if numbers.is_empty() {
            return self.save_tally(&tally, Durability::Cached);
        }
        self.save_tally(&tally, Durability::Synced)?;
        // A decision may have added its line meanwhile.
        let mut records = self.records()?;
        records.retain(|record| !numbers.contains(&record.number));
        self.rewrite(&records)
    }

    /// Removes all objects but the `needed` ones.
    fn sweep(&self, needed: &Needed) -> Result<()> {
        // A new checkpoint takes it that the objects of its stage's head are there, so those go first.
        remove_files_in(&self.path(HEADS), |file| {
            let head: Option<Head> = record::load_unsynced(file)?;
            Ok(head.is_none_or(|head| !needed.has_root(head.root)))
        })?;
        remove_files_in(&self.path(DRAFTS), |_| Ok(true))?;
        remove_files_in(&self.path(OBJECTS), |file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
            Ok(!Digest::try_from(name).is_ok_and(|digest| needed.contains(digest)))
        })
    }
}

fn guards_a_decision(cause: Cause) -> bool {
    matches!(cause, Cause::BeforeDiscard | Cause::BeforeRewrite | Cause::AfterRestore)
}

/// Removes what `is_spare` picks in `folder`, if there is such a folder.
fn remove_files_in(folder: &Path, is_spare: impl Fn(&Path) -> Result<bool>) -> Result<()> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        listed => listed.at("list", folder)?,
    };
    for entry in entries {
        let path = entry.at("list", folder)?.path();
        if is_spare(&path)? {
            remove_all(&path).at("remove", &path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
