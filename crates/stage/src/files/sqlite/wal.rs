//! Reads which pages a SQLite write-ahead log has committed.
//!
//! A log is a header, and then frames that each have a header and one page. The numbers in both kinds
//! of header are big-endian 32-bit words.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

/// With the lowest bit set, the log's checksums are of big-endian words.
const MAGIC: u32 = 0x377f_0682;

// The log's header, and the offsets of its fields.
const HEADER: usize = 32;
const HEADER_PAGE_SIZE: usize = 8;
const HEADER_SALTS: Range<usize> = 16..24;
const HEADER_CHECKSUM: usize = 24;

// A frame's header, and the offsets of its fields.
const FRAME_HEADER: usize = 24;
const FRAME_PAGE: usize = 0;
const FRAME_PAGES_AFTER: usize = 4;
const FRAME_SALTS: Range<usize> = 8..16;
const FRAME_CHECKSUM: usize = 16;

/// One version of one page, in a log.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// The page's number. The first page is 1.
    pub(super) page: u32,
    /// Where the page's content is in the log.
    pub(super) offset: u64,
    /// If the frame ends a transaction, how many pages the database then has. Otherwise 0.
    pub(super) pages_after: u32,
}

/// Reads the frames up to the last commit. As for SQLite, the log ends at the first frame that is not sound.
pub(super) fn committed_frames(log: &File, page_size: usize) -> io::Result<Vec<Frame>> {
    let length = log.metadata()?.len();
    if length < HEADER as u64 {
        return Ok(Vec::new());
    }
    let mut header = [0; HEADER];
    log.read_exact_at(&mut header, 0)?;

    let magic = word(&header, 0);
    let mut checksum = Checksum { sums: [0; 2], is_big_endian: magic & 1 == 1 };
    checksum.add(&header[..HEADER_CHECKSUM]);
    if magic & !1 != MAGIC || !checksum.is_at(&header, HEADER_CHECKSUM) {
        return Ok(Vec::new());
    }
    if word(&header, HEADER_PAGE_SIZE) as usize != page_size {
        return Err(io::ErrorKind::InvalidData.into());
    }

    let mut frames = Vec::new();
    let mut frame = vec![0; FRAME_HEADER + page_size];
    let mut offset = HEADER as u64;
    while offset + frame.len() as u64 <= length {
        log.read_exact_at(&mut frame, offset)?;
        checksum.add(&frame[..FRAME_SALTS.start]);
        checksum.add(&frame[FRAME_HEADER..]);

        // SQLite reuses a log from its start with new salts, so a frame with others is left over.
        let page = word(&frame, FRAME_PAGE);
        let is_current = frame[FRAME_SALTS] == header[HEADER_SALTS];
        if !is_current || page == 0 || !checksum.is_at(&frame, FRAME_CHECKSUM) {
            break;
        }
        let pages_after = word(&frame, FRAME_PAGES_AFTER);
        frames.push(Frame { page, offset: offset + FRAME_HEADER as u64, pages_after });
        offset += frame.len() as u64;
    }

    let last_commit = frames.iter().rposition(|frame| frame.pages_after != 0);
    frames.truncate(last_commit.map_or(0, |last| last + 1));
    Ok(frames)
}

/// The checksum that runs through a log, from its header to each frame.
struct Checksum {
    sums: [u32; 2],
    is_big_endian: bool,
}

impl Checksum {
    fn add(&mut self, bytes: &[u8]) {
        for pair in bytes.as_chunks::<8>().0 {
            let words = [word(pair, 0), word(pair, 4)];
            let [first, second] =
                if self.is_big_endian { words } else { words.map(u32::swap_bytes) };
            self.sums[0] = self.sums[0].wrapping_add(first).wrapping_add(self.sums[1]);
            self.sums[1] = self.sums[1].wrapping_add(second).wrapping_add(self.sums[0]);
        }
    }

    /// Whether `header` has this checksum at `offset`.
    fn is_at(&self, header: &[u8], offset: usize) -> bool {
        self.sums == [word(header, offset), word(header, offset + 4)]
    }
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_be_bytes([bytes[offset], bytes[offset + 1], bytes[offset + 2], bytes[offset + 3]])
}
