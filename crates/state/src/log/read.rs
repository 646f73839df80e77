//! Reading the log line by line, while others may be appending to it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::last::LastReceipt;
use super::line::{Line, Link, later_format};
use super::{LONGEST_LINE, Log, last_number_in};
use crate::error::{Error, failed};

const BUFFER_BYTES: usize = 1 << 18;
/// A search for a record ends within this many bytes before it.
const CLOSE_ENOUGH: u64 = 1 << 13;

impl Log {
    /// Shows `visit` each line without its newline, with its file and line number, the oldest first.
    /// Returns the value that `visit` stopped with, if it did.
    ///
    /// A last line that is still being written is left out.
    pub fn each_line<T>(
        &self,
        visit: impl FnMut(&[u8], &Path, u64) -> ControlFlow<T>,
    ) -> Result<Option<T>, Error> {
        self.each_line_from(0, visit)
    }

    /// Does what [`Self::each_line`] does, but starts a little before the record with this `number`. The
    /// line numbers then count from there.
    pub fn each_line_from<T>(
        &self,
        number: u64,
        mut visit: impl FnMut(&[u8], &Path, u64) -> ControlFlow<T>,
    ) -> Result<Option<T>, Error> {
        // The current file is opened before the closed ones are listed. If it fills up meanwhile, it is
        // found among those by its inode, and so is neither missed nor read twice.
        let current_path = self.current_path();
        let current = open_if_present(&current_path)?;
        let current_inode = match &current {
            Some(file) => Some(inode_of(file, &current_path)?),
            None => None,
        };

        for path in self.closed_files()? {
            if last_number_in(&path) < Some(number) {
                continue;
            }
            let file = File::open(&path).map_err(failed("read", &path))?;
            if current_inode == Some(inode_of(&file, &path)?) {
                break;
            }
            if let Some(stopped) = each_line_of(file, &path, number, &mut visit)? {
                return Ok(Some(stopped));
            }
        }

        match current {
            Some(file) => each_line_of(file, &current_path, number, &mut visit),
            None => Ok(None),
        }
    }

    /// The link of the last record that is known to have been written.
    pub(super) fn last_written(&self) -> Result<Option<Link>, Error> {
        // The lock keeps out the writers, half of whose write a read could otherwise see.
        let current_path = self.current_path();
        let current = open_if_present(&current_path)?;
        if let Some(current) = &current {
            current.lock_shared().map_err(failed("lock", &current_path))?;
        }
        LastReceipt::read(&self.last_receipt)
    }
}

fn open_if_present(path: &Path) -> Result<Option<File>, Error> {
    match File::open(path) {
        Ok(file) => Ok(Some(file)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failed("read", path)(error)),
    }
}

fn inode_of(file: &File, path: &Path) -> Result<u64, Error> {
    let metadata = file.metadata().map_err(failed("read", path))?;
    Ok(metadata.ino())
}

fn each_line_of<T>(
    mut file: File,
    path: &Path,
    number: u64,
    visit: &mut impl FnMut(&[u8], &Path, u64) -> ControlFlow<T>,
) -> Result<Option<T>, Error> {
    if number > 0 {
        seek_before(&mut file, number).map_err(failed("read", path))?;
    }
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
    let mut line = Vec::new();

    for line_number in 1.. {
        line.clear();
        let mut bounded = reader.by_ref().take(LONGEST_LINE);
        bounded.read_until(b'\n', &mut line).map_err(failed("read", path))?;

        if line.ends_with(b"\n") {
            line.pop();
        } else if is_unfinished(&line) {
            break;
        }
        if let ControlFlow::Break(stopped) = visit(&line, path, line_number) {
            return Ok(Some(stopped));
        }
    }
    Ok(None)
}

/// Goes by bisection to the start of a line that is shortly before the record with this `number`.
fn seek_before(file: &mut File, number: u64) -> io::Result<()> {
    let mut start = 0;
    let mut end = file.metadata()?.len();
    while start + CLOSE_ENOUGH < end {
        let middle = start.midpoint(end);
        file.seek(SeekFrom::Start(middle))?;
        let mut reader = BufReader::new(file.by_ref().take(2 * LONGEST_LINE));
        let line_start = middle + reader.skip_until(b'\n')? as u64;
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line)?;
        // A damaged line says nothing of its place, so the search goes on before it.
        match Line::parse(line.trim_ascii_end()) {
            Some(line) if line.link.number <= number => start = line_start,
            _ => end = middle,
        }
    }
    file.seek(SeekFrom::Start(start)).map(drop)
}

/// Whether a line with no newline is at most the start of a record, as is the empty one at a file's end.
/// An overlong line is damage, and a record that lacks only its newline counts.
fn is_unfinished(line: &[u8]) -> bool {
    let is_overlong = line.len() as u64 >= LONGEST_LINE;
    !is_overlong && Line::parse(line).is_none() && later_format(line).is_none()
}
