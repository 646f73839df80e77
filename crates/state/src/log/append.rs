//! Appending a record to the log. Any number of processes may do so at once, and any may be killed.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::last::LastReceipt;
use super::line::{Line, Link};
use super::{CURRENT, LARGEST_RECORD, LONGEST_LINE, Log};
use crate::error::{Error, failed};
use crate::files::make_folders;
use crate::hash::Hash;

/// A record that has been written, and may not be on the disk yet.
pub struct Appended {
    /// The record's number.
    pub number: u64,
    file: File,
}

impl Appended {
    /// Waits until the record is on the disk, and returns its number. The log's folder is not synced, so
    /// for the first record of a file this relies on the file system to commit the file's name too.
    pub fn sync(self) -> Result<u64, Error> {
        self.file.sync_data().map_err(failed("sync", Path::new(CURRENT)))?;
        Ok(self.number)
    }
}

/// Why an append failed.
#[derive(Debug, thiserror::Error)]
enum AppendError {
    /// A system call failed, which is reported as a failure to write to the current file.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// An error that names its own path.
    #[error(transparent)]
    State(#[from] Error),
}

/// The end of the current file, where the next record goes.
struct Tail {
    /// The last record that is in the log, which may be in a closed file.
    last: Link,
    /// The length of the current file.
    length: u64,
}

impl Log {
    /// Adds a record with these fields, which are JSON without the braces.
    pub fn append(&self, fields: &str) -> Result<Appended, Error> {
        let path = self.current_path();
        self.append_to(&path, fields).map_err(|error| match error {
            AppendError::Io(error) => failed("write a receipt to", &path)(error),
            AppendError::State(error) => error,
        })
    }

    fn append_to(&self, path: &Path, fields: &str) -> Result<Appended, AppendError> {
        if fields.len() > LARGEST_RECORD {
            return Err(io::Error::from(ErrorKind::FileTooLarge).into());
        }

        loop {
            let mut file = self.open_for_append(path)?;
            file.lock()?;

            // While this writer waited for the lock, another may have closed the file. Only a full file
            // is ever closed, so the usual append is spared the look at its name.
            let metadata = file.metadata()?;
            if metadata.len() >= self.full_size && !names_inode(path, metadata.ino()) {
                continue;
            }

            let tail = self.repair_tail(&file, metadata.len())?;
            if tail.length >= self.full_size {
                file.sync_data()?;
                fs::rename(path, self.closed_path(tail.last.number))?;
                continue;
            }

            let last_receipt = LastReceipt::open(&self.last_receipt)?;
            let (link, line) = last_receipt.link_to_follow(tail.last)?.next_record(fields);
            if let Err(error) = file.write_all(line.as_bytes()) {
                // If the torn line cannot be cut off now, the next writer does that.
                let _ = file.set_len(tail.length);
                return Err(error.into());
            }
            // The record is in the log, so the append has succeeded. If its link cannot be copied now,
            // the next writer's is.
            let _ = last_receipt.write(link);
            file.unlock()?;
            return Ok(Appended { number: link.number, file });
        }
    }

    fn open_for_append(&self, path: &Path) -> Result<File, AppendError> {
        let mut options = OpenOptions::new();
        options.read(true).append(true).create(true).mode(0o600);

        match options.open(path) {
            Ok(file) => Ok(file),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // Another writer may be making the folder too, which is no error.
                make_folders(&self.folder)?;
                Ok(options.open(path)?)
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Finds the last record, after dealing with a line that a killed writer left unfinished. `file` is
    /// the current one, locked, and has `length` bytes.
    fn repair_tail(&self, mut file: &File, mut length: u64) -> Result<Tail, AppendError> {
        while length > 0 {
            let line = last_line(file, length)?;
            // A later version's record is neither damage to number on from, nor a torn write to cut off.
            Self::check_format(&line, &self.current_path())?;
            if let Some(whole) = line.strip_suffix(b"\n") {
                return Ok(Tail { last: link_of_last_line(file, whole)?, length });
            }

            if Line::parse(&line).is_some() {
                // Only the newline is missing, and readers count the record already.
                file.write_all(b"\n")?;
                length += 1;
            } else {
                // Its writer was killed, and so never acted on it.
                length -= line.len() as u64;
                file.set_len(length)?;
            }
        }
        Ok(Tail { last: self.last_closed_link()?, length: 0 })
    }

    /// The last record of the newest closed file, or the start of the chain if there is none.
    fn last_closed_link(&self) -> Result<Link, AppendError> {
        let Some(path) = self.closed_files()?.pop() else { return Ok(Link::START) };
        let file = File::open(&path)?;
        let line = last_line(&file, file.metadata()?.len())?;
        Self::check_format(&line, &path)?;
        Ok(link_of_last_line(&file, line.trim_ascii_end())?)
    }
}

/// Whether `path` still names this inode. If it cannot be looked at, opening it again reports why.
fn names_inode(path: &Path, inode: u64) -> bool {
    path.metadata().is_ok_and(|named| named.ino() == inode)
}

/// The last line of a file of `length` bytes, with its newline if it has one. Of an overlong line, only
/// the end.
fn last_line(file: &File, length: u64) -> io::Result<Vec<u8>> {
    let mut window = 2048;
    loop {
        let start = length.saturating_sub(window);
        let mut tail = vec![0; (length - start) as usize];
        file.read_exact_at(&mut tail, start)?;

        // The very last byte may be the line's own newline.
        let before_last_byte = &tail[..tail.len().saturating_sub(1)];
        if let Some(newline) = before_last_byte.iter().rposition(|&byte| byte == b'\n') {
            return Ok(tail.split_off(newline + 1));
        }
        if start == 0 || window > LONGEST_LINE {
            return Ok(tail);
        }
        window *= 16;
    }
}

/// The link that the next record follows, given the last `line` of `file` without its newline.
///
/// A damaged last line must not stop all work. It stays for `verify` to find, and the numbers go on as
/// if each damaged line were a record.
fn link_of_last_line(file: &File, line: &[u8]) -> io::Result<Link> {
    if let Some(record) = Line::parse(line) {
        return Ok(record.link);
    }

    let mut number = 0;
    for earlier in BufReader::new(file).split(b'\n') {
        number = match Line::parse(&earlier?) {
            Some(record) => record.link.number,
            None => number + 1,
        };
    }
    Ok(Link { number, hash: Hash::of(line) })
}
