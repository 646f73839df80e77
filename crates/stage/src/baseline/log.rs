//! Stores a baseline as a log: a record's header, and then one update on each line.
//!
//! Several processes keep the same baseline in memory. Each reads only the lines that are new to it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{Baseline, Update};
use crate::error::{At, Result};
use crate::record;
use crate::stage::FLOW;

/// A log is written anew when it has doubled in size, and has grown by at least this much.
const LEAST_GROWTH: u64 = 4 << 20;

/// A baseline, and the file that it is kept in.
pub(crate) struct Log {
    pub(crate) baseline: Baseline,
    path: PathBuf,
    /// The file that `baseline` was read from, once there is one.
    file: Option<File>,
    /// How many of its bytes `baseline` has taken in.
    length: u64,
    /// Its length when it was last written anew.
    compact_length: u64,
}

impl Log {
    /// Refers to the log of the stage in `folder`, of which nothing has been read yet.
    pub(crate) fn new(folder: &Path) -> Self {
        let path = folder.join(FLOW).join("log");
        Self { baseline: Baseline::default(), path, file: None, length: 0, compact_length: 0 }
    }

    /// Takes in what others have added. Returns whether there was anything.
    pub(crate) fn read_new(&mut self) -> Result<bool> {
        let named = match self.path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            found => found.at("read", &self.path)?,
        };
        let is_same_file = match &self.file {
            Some(file) => file.metadata().at("read", &self.path)?.ino() == named.ino(),
            None => false,
        };
        if is_same_file && named.len() == self.length {
            return Ok(false);
        }

        if !is_same_file {
            // A reader has no lock, so the run may have ended just now.
            let file = match File::options().read(true).write(true).open(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
                opened => opened.at("read", &self.path)?,
            };
            self.file = Some(file);
            self.baseline = Baseline::default();
            self.length = 0;
        }
        self.read_lines()?;
        Ok(true)
    }

    fn read_lines(&mut self) -> Result<()> {
        let mut reader = BufReader::new(self.file.as_ref().expect("the log is open"));
        reader.seek(SeekFrom::Start(self.length)).at("read", &self.path)?;

        let mut line = Vec::new();
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line).at("read", &self.path)?;
            // A kill or a full disk can cut the last line short. The next update overwrites it.
            if !line.ends_with(b"\n") {
                return Ok(());
            }
            if self.length == 0 {
                record::check_header(&self.path, &line)?;
            } else {
                self.baseline.apply(record::parse(&self.path, &line)?);
            }
            self.length += line.len() as u64;
        }
    }

    /// Stores an update, and applies it. The caller holds the lock, and has read what was new.
    pub(crate) fn add(&mut self, update: Update) -> Result<()> {
        if self.file.is_none() {
            self.rewrite()?;
        }
        let file = self.file.as_ref().expect("the log is open");
        let line = line_of(&update);
        file.write_all_at(&line, self.length).at("write", &self.path)?;
        self.length += line.len() as u64;
        self.baseline.apply(update);
        Ok(())
    }

    /// Whether much of the log may be about versions that later lines have replaced.
    pub(crate) fn is_worth_rewriting(&self) -> bool {
        self.length > 2 * self.compact_length + LEAST_GROWTH
    }

    /// Replaces the file with one that has just the present baseline. The caller holds the lock.
    pub(crate) fn rewrite(&mut self) -> Result<()> {
        let mut content = record::header();
        for update in self.baseline.to_updates() {
            content.extend(line_of(&update));
        }
        let draft = self.path.with_extension("draft");
        fs::write(&draft, &content).at("write", &self.path)?;
        fs::rename(&draft, &self.path).at("write", &self.path)?;

        let file = File::options().read(true).write(true).open(&self.path);
        self.file = Some(file.at("write", &self.path)?);
        self.length = content.len() as u64;
        self.compact_length = self.length;
        Ok(())
    }
}

fn line_of(update: &Update) -> Vec<u8> {
    let mut line = serde_json::to_vec(update).expect("an update has only lists and named fields");
    line.push(b'\n');
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::baseline::{FlowLock, Given};

    fn add_path(log: &mut Log, path: &str) {
        log.add(Update::Path(path.into(), Given::default())).unwrap();
    }

    fn paths(log: &Log) -> Vec<&str> {
        log.baseline.paths.paths().map(|path| path.to_str().unwrap()).collect()
    }

    #[test]
    fn a_reader_follows_additions_a_cut_line_and_a_rewrite() {
        let scratch = tempfile::tempdir().unwrap();
        FlowLock::create(scratch.path()).unwrap();
        let mut writer = Log::new(scratch.path());
        let mut reader = Log::new(scratch.path());
        assert!(!reader.read_new().unwrap());

        add_path(&mut writer, "/a");
        let cut = [br#"{"path":["/"#.as_slice(), &[b'x'; 200]].concat();
        writer.file.as_ref().unwrap().write_all_at(&cut, writer.length).unwrap();
        reader.read_new().unwrap();
        assert_eq!(paths(&reader), ["/a"]);

        add_path(&mut reader, "/b");
        writer.read_new().unwrap();
        writer.rewrite().unwrap();
        add_path(&mut writer, "/c");
        assert!(reader.read_new().unwrap());
        assert_eq!(paths(&reader), ["/a", "/b", "/c"]);
        assert!(!reader.read_new().unwrap());
    }
}
