//! SQLite databases, whose content is spread over up to four files.
//!
//! The formats are in SQLite's "Database File Format".

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::{Kind, Tree};

pub(crate) const LOG: &str = "-wal";
/// An index of the log, which SQLite rebuilds.
pub(crate) const SHARED_MEMORY: &str = "-shm";
pub(crate) const JOURNAL: &str = "-journal";
pub(crate) const ENDINGS: [&str; 3] = [LOG, SHARED_MEMORY, JOURNAL];

const MAGIC: &[u8; 16] = b"SQLite format 3\0";
/// With the lowest bit set, the log's checksums are of big-endian words.
const LOG_MAGIC: u32 = 0x377f_0682;
const LOG_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

/// The database that `path` is named as a side file of.
pub(crate) fn database_of(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let stem = ENDINGS.iter().find_map(|ending| bytes.strip_suffix(ending.as_bytes()))?;
    (!stem.ends_with(b"/")).then(|| Path::new(OsStr::from_bytes(stem)))
}

pub(crate) fn side_file(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// The database's own file, and then its side files.
pub(crate) fn files_of(database: &Path) -> [PathBuf; 4] {
    ["", LOG, SHARED_MEMORY, JOURNAL].map(|ending| side_file(database, ending))
}

pub(crate) fn has_magic(file: &File) -> bool {
    let mut start = [0; MAGIC.len()];
    file.read_exact_at(&mut start, 0).is_ok() && start == *MAGIC
}

pub(crate) fn is_database(tree: &Tree, path: &Path) -> bool {
    let is_file = matches!(tree.stat(path), Ok(Some(stat)) if stat.kind == Kind::File);
    is_file && tree.open(path).is_ok_and(|file| has_magic(&file))
}

/// The database's log and journal, as far as they have content that SQLite would apply to it.
pub(crate) fn pending_logs(tree: &Tree, database: &Path) -> io::Result<Vec<PathBuf>> {
    let mut logs = Vec::new();
    for ending in [LOG, JOURNAL] {
        let log = side_file(database, ending);
        match tree.stat(&log) {
            Ok(Some(stat)) if stat.size > 0 => logs.push(log),
            Ok(_) => {}
            // The ending has made the name too long for any file.
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {}
            Err(error) => return Err(error),
        }
    }
    Ok(logs)
}

/// One page in a log.
#[derive(Clone, Copy)]
struct Frame {
    page: u32,
    /// Where its content is.
    offset: u64,
    /// If it ends a transaction, how many pages the database then has. Otherwise 0.
    pages_after: u32,
}

/// A database together with its write-ahead log.
pub(crate) struct Database {
    file: File,
    log: Option<File>,
    page_size: usize,
    /// How many pages the file itself has.
    pages: u32,
    /// Up to the last commit.
    frames: Vec<Frame>,
}

fn word(bytes: &[u8], at: usize) -> u32 {
    u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
}

fn add_to_checksum(sum: &mut [u32; 2], bytes: &[u8], is_big_endian: bool) {
    for pair in bytes.as_chunks::<8>().0 {
        let words = [word(pair, 0), word(pair, 4)];
        let [first, second] = if is_big_endian { words } else { words.map(u32::swap_bytes) };
        sum[0] = sum[0].wrapping_add(first).wrapping_add(sum[1]);
        sum[1] = sum[1].wrapping_add(second).wrapping_add(sum[0]);
    }
}

/// The committed frames. As for SQLite, the log ends at the first frame that is not sound.
fn frames(log: &File, page_size: usize) -> io::Result<Vec<Frame>> {
    let length = log.metadata()?.len();
    let mut header = [0; LOG_HEADER];
    if length < LOG_HEADER as u64 {
        return Ok(Vec::new());
    }
    log.read_exact_at(&mut header, 0)?;
    let is_big_endian = word(&header, 0) & 1 == 1;
    let mut sum = [0; 2];
    add_to_checksum(&mut sum, &header[..24], is_big_endian);
    if word(&header, 0) & !1 != LOG_MAGIC || sum != [word(&header, 24), word(&header, 28)] {
        return Ok(Vec::new());
    }
    if word(&header, 8) as usize != page_size {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut frames = Vec::new();
    let mut frame = vec![0; FRAME_HEADER + page_size];
    let mut offset = LOG_HEADER as u64;
    while offset + frame.len() as u64 <= length {
        log.read_exact_at(&mut frame, offset)?;
        add_to_checksum(&mut sum, &frame[..8], is_big_endian);
        add_to_checksum(&mut sum, &frame[FRAME_HEADER..], is_big_endian);
        let has_salts = frame[8..16] == header[16..24];
        if !has_salts || word(&frame, 0) == 0 || sum != [word(&frame, 16), word(&frame, 20)] {
            break;
        }
        let content = offset + FRAME_HEADER as u64;
        frames.push(Frame { page: word(&frame, 0), offset: content, pages_after: word(&frame, 4) });
        offset += frame.len() as u64;
    }
    let committed = frames.iter().rposition(|frame| frame.pages_after != 0);
    frames.truncate(committed.map_or(0, |last| last + 1));
    Ok(frames)
}

impl Database {
    pub(crate) fn new(file: File, log: Option<File>) -> io::Result<Self> {
        let mut header = [0; 18];
        file.read_exact_at(&mut header, 0)?;
        let page_size = match u16::from_be_bytes([header[16], header[17]]) {
            1 => 1 << 16,
            size => usize::from(size),
        };
        let length = file.metadata()?.len();
        if !header.starts_with(MAGIC) || page_size < 512 || length % page_size as u64 != 0 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let pages = u32::try_from(length / page_size as u64).map_err(io::Error::other)?;
        let frames = log.as_ref().map(|log| frames(log, page_size)).transpose()?;
        Ok(Self { file, log, page_size, pages, frames: frames.unwrap_or_default() })
    }

    /// A page as `frame` has it, or else the file. `None` if it is in neither.
    fn read(&self, page: u32, frame: Option<&Frame>) -> io::Result<Option<Vec<u8>>> {
        let mut content = vec![0; self.page_size];
        match frame.zip(self.log.as_ref()) {
            Some((frame, log)) => log.read_exact_at(&mut content, frame.offset)?,
            None if page > self.pages => return Ok(None),
            None => self
                .file
                .read_exact_at(&mut content, u64::from(page - 1) * self.page_size as u64)?,
        }
        Ok(Some(content))
    }

    /// Whether it has the content of `other`: as that is now, or with `or_earlier`, as it was at any
    /// commit that its log still shows.
    pub(crate) fn has_content_of(&self, other: &Self, or_earlier: bool) -> io::Result<bool> {
        let pages = self.frames.last().map_or(self.pages, |last| last.pages_after);
        if u64::from(pages) > u64::from(other.pages) + other.frames.len() as u64 {
            return Ok(false);
        }
        let newest =
            HashMap::<_, _>::from_iter(self.frames.iter().map(|frame| (frame.page, frame)));
        let differs = |page, frame| {
            Ok::<_, io::Error>(
                self.read(page, newest.get(&page).copied())? != other.read(page, frame)?,
            )
        };
        let mut differing = BTreeSet::new();
        for page in 1..=pages {
            if differs(page, None)? {
                differing.insert(page);
            }
        }
        let mut is_same = other.pages == pages && differing.is_empty();
        for frame in &other.frames {
            if is_same && or_earlier {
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
}
