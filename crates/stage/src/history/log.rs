//! The history's log: a record's header, and then one [`Record`] on each line.
//!
//! A decision gets its number before it is carried out, and its line afterwards. So the lines need not
//! be in order, and the last number is kept apart, in the `tally`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Timeline;
use super::record::{Event, Record, Summary};
use crate::clock;
use crate::error::{At, Error, Result};
use crate::record::{self, Durability};

const LOG: &str = "log";
const TALLY: &str = "tally";

/// What has been added to the history.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tally {
    /// The last number that has been given out.
    #[serde(rename = "last")]
    pub(super) last: u64,
    /// What that was when the history was last thinned out.
    #[serde(rename = "thinned_last")]
    pub(super) last_when_thinned: u64,
    /// When that was, in seconds since 1970.
    #[serde(rename = "thinned_at")]
    pub(super) thinned_at: u64,
    /// How many bytes have been stored since.
    #[serde(rename = "bytes")]
    pub(super) new_bytes: u64,
}

impl Timeline {
    /// Reads every line, in the order of their numbers.
    pub fn records(&self) -> Result<Vec<Record>> {
        let path = self.path(LOG);
        let content = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.at("read", &path)?,
        };
        let mut lines = content.split(|&byte| byte == b'\n');
        record::check_header(&path, lines.next().unwrap_or_default())?;

        let mut records: Vec<Record> = Vec::new();
        for line in lines {
            match serde_json::from_slice(line) {
                Ok(record) => records.push(record),
                // A full disk or a power failure can cut a line short. What it was to record has no
                // other trace here.
                Err(error) if !error.is_data() => {}
                Err(error) => return Err(Error::Format { path, reason: error.to_string() }),
            }
        }
        records.sort_by_key(|record| record.number);
        // Recovery can write a decision's line a second time.
        records.dedup_by_key(|record| record.number);
        Ok(records)
    }

    /// Gives a decision that has no journal its number and its line.
    pub fn add(&self, stage: &str, event: Event, summary: Summary) -> Result<Record> {
        self.add_storing(stage, event, summary, 0, Durability::Synced)
    }

    /// Does what [`Self::add`] does, for something that has stored this many `bytes` of objects.
    pub(super) fn add_storing(
        &self,
        stage: &str,
        event: Event,
        summary: Summary,
        bytes: u64,
        durability: Durability,
    ) -> Result<Record> {
        let _lock = self.lock_log()?;
        let record = Record::new(self.count_one(bytes)?, stage, event, summary);
        self.append(&record, durability)?;
        Ok(record)
    }

    /// Gives out the next number, for a line that [`Self::add_numbered`] may write later.
    pub(crate) fn next_number(&self) -> Result<u64> {
        let _lock = self.lock_log()?;
        self.count_one(0)
    }

    pub(crate) fn add_numbered(&self, record: &Record) -> Result<()> {
        let _lock = self.lock_log()?;
        self.append(record, Durability::Cached)
    }

    /// Sees to it that the numbers of the journals are not given out again, even once those are gone.
    pub fn keep_numbers(&self) -> Result<()> {
        if self.path(TALLY).exists() || self.journal_numbers()?.is_empty() {
            return Ok(());
        }
        let saved =
            self.lock_log().and_then(|_lock| self.save_tally(&self.tally()?, Durability::Synced));
        match saved {
            // Freeing those journals is the way out of a full disk.
            Err(error) if error.is_lack_of_space() => Ok(()),
            saved => saved,
        }
    }

    fn count_one(&self, bytes: u64) -> Result<u64> {
        let mut tally = self.tally()?;
        tally.last += 1;
        // After a power failure, a journal may have outlasted the tally that counted it.
        while self.folders.journals.join(tally.last.to_string()).exists() {
            tally.last += 1;
        }
        tally.new_bytes += bytes;
        self.save_tally(&tally, Durability::Cached)?;
        Ok(tally.last)
    }

    /// Reads the tally, or else works it out from the lines and the journals.
    pub(super) fn tally(&self) -> Result<Tally> {
        if let Some(tally) = record::load_unsynced(&self.path(TALLY))? {
            return Ok(tally);
        }
        let mut numbers = self.journal_numbers()?;
        numbers.extend(self.records()?.iter().map(|record| record.number));
        let last = numbers.into_iter().max().unwrap_or(0);
        let thinned_at = clock::since_1970().as_secs();
        Ok(Tally { last, thinned_at, ..Tally::default() })
    }

    pub(super) fn save_tally(&self, tally: &Tally, durability: Durability) -> Result<()> {
        match durability {
            Durability::Synced => record::save(&self.path(TALLY), tally, durability),
            Durability::Cached => record::overwrite(&self.path(TALLY), tally),
        }
    }

    /// Lists the numbers of the finished journals, the oldest first.
    pub(crate) fn journal_numbers(&self) -> Result<Vec<u64>> {
        let folder = &self.folders.journals;
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listed => listed.at("list", folder)?,
        };
        let mut numbers = Vec::new();
        for entry in entries {
            let name = entry.at("list", folder)?.file_name();
            // The other names are those of the lock, and of a pending or spent journal.
            if let Ok(number) = name.to_string_lossy().parse() {
                numbers.push(number);
            }
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// The caller holds the log's lock.
    fn append(&self, record: &Record, durability: Durability) -> Result<()> {
        let path = self.path(LOG);
        match File::options().read(true).append(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                self.rewrite(std::slice::from_ref(record))
            }
            opened => {
                append_line(&opened.at("write", &path)?, record, durability).at("write", &path)
            }
        }
    }

    /// Replaces the log with one that has just these lines. The caller holds its lock.
    pub(super) fn rewrite(&self, records: &[Record]) -> Result<()> {
        let mut content = record::header();
        for record in records {
            content.extend(line_of(record));
        }
        let path = self.path(LOG);
        let draft = path.with_extension("draft");
        write_synced(&draft, &content).at("write", &path)?;
        record::rename(&draft, &path, Durability::Synced)
    }
}

fn append_line(mut file: &File, record: &Record, durability: Durability) -> io::Result<()> {
    let mut last_byte = [0];
    file.read_exact_at(&mut last_byte, file.metadata()?.len().saturating_sub(1))?;
    let mut line = line_of(record);
    // The last line was cut short, and must not spoil this one.
    if last_byte != *b"\n" {
        line.insert(0, b'\n');
    }
    file.write_all(&line)?;
    if durability == Durability::Synced {
        file.sync_data()?;
    }
    Ok(())
}

fn write_synced(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(content)?;
    file.sync_all()
}

fn line_of(record: &Record) -> Vec<u8> {
    let mut line = serde_json::to_vec(record).expect("a record has only lists and named fields");
    line.push(b'\n');
    line
}
