//! Compares two SQLite databases page by page, each as its write-ahead log leaves it.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::MAGIC;
use super::wal::{Frame, committed_frames};

const SMALLEST_PAGE: usize = 512;

/// A database together with its write-ahead log.
pub(crate) struct Database {
    file: File,
    log: Option<File>,
    page_size: usize,
    /// How many pages the database's own file has.
    pages_in_file: u32,
    /// The log's frames, up to its last commit.
    frames: Vec<Frame>,
}

/// Which states of a database another is compared with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Commits {
    /// Only the state after the last commit.
    Latest,
    /// The state before its log, and that after each commit in the log.
    Any,
}

impl Database {
    pub(crate) fn new(file: File, log: Option<File>) -> io::Result<Self> {
        // The page size follows the magic. It has 16 bits, so 1 stands for 65,536.
        let mut header = [0; MAGIC.len() + 2];
        file.read_exact_at(&mut header, 0)?;
        let [magic @ .., high, low] = header;
        let page_size = match u16::from_be_bytes([high, low]) {
            1 => 1 << 16,
            size => usize::from(size),
        };

        let length = file.metadata()?.len();
        if magic != *MAGIC || page_size < SMALLEST_PAGE || length % page_size as u64 != 0 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let pages_in_file = u32::try_from(length / page_size as u64).map_err(io::Error::other)?;
        let frames = match &log {
            Some(log) => committed_frames(log, page_size)?,
            None => Vec::new(),
        };
        Ok(Self { file, log, page_size, pages_in_file, frames })
    }

    /// Whether this database has the content that `other` has at one of these `commits`.
    pub(crate) fn has_content_of(&self, other: &Self, commits: Commits) -> io::Result<bool> {
        // A run's log can claim any number of pages, so this bounds the work by what `other` has.
        let pages = self.frames.last().map_or(self.pages_in_file, |last| last.pages_after);
        if u64::from(pages) > u64::from(other.pages_in_file) + other.frames.len() as u64 {
            return Ok(false);
        }

        let newest: HashMap<u32, &Frame> =
            self.frames.iter().map(|frame| (frame.page, frame)).collect();
        let differs = |page: u32, others_frame: Option<&Frame>| -> io::Result<bool> {
            let own = self.read_page(page, newest.get(&page).copied())?;
            Ok(own != other.read_page(page, others_frame)?)
        };

        // Compare with the other's own file, and then play its log over that, frame by frame.
        let mut differing = BTreeSet::new();
        for page in 1..=pages {
            if differs(page, None)? {
                differing.insert(page);
            }
        }
        let mut is_same = other.pages_in_file == pages && differing.is_empty();
        for frame in &other.frames {
            if is_same && commits == Commits::Any {
                break;
            }
            if frame.page <= pages && differs(frame.page, Some(frame))? {
                differing.insert(frame.page);
            } else {
                differing.remove(&frame.page);
            }
            is_same = frame.pages_after == pages && differing.is_empty();
        }
        Ok(is_same)
    }

    /// Reads a page from `frame`, or without one, from the database's own file. Returns `None` if the
    /// file is too short to have it.
    fn read_page(&self, page: u32, frame: Option<&Frame>) -> io::Result<Option<Vec<u8>>> {
        let mut content = vec![0; self.page_size];
        if let (Some(frame), Some(log)) = (frame, &self.log) {
            log.read_exact_at(&mut content, frame.offset)?;
        } else if page <= self.pages_in_file {
            let offset = u64::from(page - 1) * self.page_size as u64;
            self.file.read_exact_at(&mut content, offset)?;
        } else {
            return Ok(None);
        }
        Ok(Some(content))
    }
}
