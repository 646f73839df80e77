//! Reads a table from its first block to its last.

use bstr::ByteSlice;

use super::{
    BLOCK_HEADER, Corrupt, DELETION, FOOTER_TAIL, LOG_BLOCK, LONGEST_TEXT, LogRecord, MAGIC,
    PEELED_VALUE, REF_BLOCK, RefRecord, SYMBOLIC, Table, VALUE,
};
use crate::reflog::LogEntry;
use crate::refs::Target;
use crate::{Hash, ObjectId};

const INDEX_BLOCK: u8 = b'i';
const OBJECT_BLOCK: u8 = b'o';
/// The most bytes that one table may decode to. Deflation and shared prefixes let a small file
/// stand for a great deal.
const MOST_DECODED: usize = 512 << 20;
const CUT_SHORT: Corrupt = Corrupt("a table or one of its blocks ends too soon");
const UNKNOWN_RECORD: Corrupt = Corrupt("a record is of an unknown type");
const TOO_LONG: Corrupt = Corrupt("a name or message is over 1 MiB");

pub(super) fn table(content: &[u8], hash: Hash) -> Result<Table, Corrupt> {
    let mut rest = Cursor(content);
    let table = header(&mut rest, hash)?;
    let header_size = content.len() - rest.0.len();
    let body = without_footer(content, header_size)?;

    let mut reader = Reader { table, hash, decoded: 0, last_key: Vec::new() };
    let mut position = header_size;
    while position < body.len() {
        // The first block counts the file's header in its length and its offsets.
        let before = if position == header_size { header_size } else { 0 };
        position += reader.block(&body[position..], before)?;
        // Zeroes pad a block to the table's block size.
        position += body[position..].iter().take_while(|&&byte| byte == 0).count();
    }
    Ok(reader.table)
}

/// Checks the footer, which repeats the header and ends with a CRC-32 of itself. Returns what comes
/// before it.
fn without_footer(content: &[u8], header_size: usize) -> Result<&[u8], Corrupt> {
    let footer_size = header_size + FOOTER_TAIL;
    if content.len() < header_size + footer_size {
        return Err(CUT_SHORT);
    }
    let (body, footer) = content.split_at(content.len() - footer_size);
    let (summed, checksum) = footer.split_last_chunk().ok_or(CUT_SHORT)?;

    let repeats_header = footer[..header_size] == body[..header_size];
    if !repeats_header || crc32fast::hash(summed) != u32::from_be_bytes(*checksum) {
        return Err(Corrupt("a table's footer is damaged"));
    }
    Ok(body)
}

/// Reads the file's header, and returns a table that has no records yet.
fn header(rest: &mut Cursor, hash: Hash) -> Result<Table, Corrupt> {
    if rest.bytes(MAGIC.len())? != MAGIC {
        return Err(Corrupt("a file is not a table"));
    }
    let version = rest.number(1)?;
    let _block_size = rest.number(3)?;
    let min_update_index = rest.number(8)?;
    let max_update_index = rest.number(8)?;
    let stored_hash = match version {
        1 => Hash::Sha1,
        2 => match rest.bytes(4)? {
            b"sha1" => Hash::Sha1,
            b"s256" => Hash::Sha256,
            _ => return Err(Corrupt("a table names an unknown hash")),
        },
        _ => return Err(Corrupt("a table is of an unknown version")),
    };
    if stored_hash != hash {
        return Err(Corrupt("a table's hash is not the repository's"));
    }
    Ok(Table { min_update_index, max_update_index, refs: Vec::new(), logs: Vec::new() })
}

/// Collects the records of one table, block by block.
struct Reader {
    table: Table,
    hash: Hash,
    /// About how many bytes have been produced so far.
    decoded: usize,
    /// The key of the record that was read last.
    last_key: Vec<u8>,
}

impl Reader {
    /// Reads the block that `rest` starts with, and returns how many bytes it took. Its length also
    /// counts the `before` bytes that precede it.
    fn block(&mut self, rest: &[u8], before: usize) -> Result<usize, Corrupt> {
        let mut rest = Cursor(rest);
        let kind = rest.bytes(1)?[0];
        let length = rest.number(3)? as usize;
        let size = length.checked_sub(before + BLOCK_HEADER).ok_or(CUT_SHORT)?;
        self.spend(size)?;

        match kind {
            // All refs come before all logs.
            REF_BLOCK if self.table.logs.is_empty() => self.records(kind, rest.bytes(size)?)?,
            // These only speed up lookups.
            INDEX_BLOCK | OBJECT_BLOCK => rest.skip(size)?,
            // A log block is deflated, and its length is that of the inflated content.
            LOG_BLOCK => {
                let (inflated, taken) = inflate(rest.0, size)?;
                self.records(kind, &inflated)?;
                return Ok(BLOCK_HEADER + taken);
            }
            _ => return Err(Corrupt("a block is of an unknown type, or out of place")),
        }
        Ok(BLOCK_HEADER + size)
    }

    /// Counts `bytes` against [`MOST_DECODED`].
    fn spend(&mut self, bytes: usize) -> Result<(), Corrupt> {
        self.decoded += bytes;
        if self.decoded > MOST_DECODED {
            return Err(Corrupt("a table's records take over 512 MiB"));
        }
        Ok(())
    }

    fn records(&mut self, kind: u8, block: &[u8]) -> Result<(), Corrupt> {
        // A block ends with offsets for a binary search, of three bytes each, and their count.
        let (block, restart_count) = block.split_last_chunk().ok_or(CUT_SHORT)?;
        let restarts_size = 3 * usize::from(u16::from_be_bytes(*restart_count));
        let records_size = block.len().checked_sub(restarts_size).ok_or(CUT_SHORT)?;
        let mut rest = Cursor(&block[..records_size]);

        // Keys rise through the refs, and start afresh with the logs.
        if kind == LOG_BLOCK && self.table.logs.is_empty() {
            self.last_key.clear();
        }
        let mut is_first = true;
        while !rest.0.is_empty() {
            let record_type = self.next_key(&mut rest, is_first)?;
            is_first = false;
            self.spend(self.last_key.len() + size_of::<LogRecord>())?;
            if kind == LOG_BLOCK {
                let record = self.log_record(&mut rest, record_type)?;
                self.table.logs.push(record);
            } else {
                let record = self.ref_record(&mut rest, record_type)?;
                self.table.refs.push(record);
            }
        }
        Ok(())
    }

    /// Reads a record's key into `last_key`, and returns the record's type.
    fn next_key(&mut self, rest: &mut Cursor, is_first_of_block: bool) -> Result<u8, Corrupt> {
        // A key is stored as the length of the prefix that it has from the key before, and a suffix.
        let earlier = if is_first_of_block { &[][..] } else { &self.last_key };
        let prefix_size = rest.varint()?;
        if prefix_size > earlier.len() as u64 {
            return Err(Corrupt("a key shares more than the one before it has"));
        }
        let prefix = &earlier[..prefix_size as usize];
        // The low three bits are the record's type, and the others are the suffix's length.
        let size_and_type = rest.varint()?;
        let suffix = rest.text_of(size_and_type >> 3)?;

        let key = [prefix, suffix].concat();
        if key.len() > LONGEST_TEXT {
            return Err(TOO_LONG);
        }
        if key <= self.last_key {
            return Err(Corrupt("a table's records are out of order"));
        }
        self.last_key = key;
        Ok((size_and_type & 7) as u8)
    }

    fn ref_record(&self, rest: &mut Cursor, record_type: u8) -> Result<RefRecord, Corrupt> {
        let offset = rest.varint()?;
        let update_index = self.table.min_update_index.checked_add(offset);
        let update_index = update_index
            .filter(|&index| index <= self.table.max_update_index)
            .ok_or(Corrupt("a ref's update is outside its table's range"))?;
        let target = match record_type {
            DELETION => None,
            VALUE | PEELED_VALUE => Some(Target::Object(rest.id(self.hash)?)),
            SYMBOLIC => Some(Target::Symbolic(name(rest.text()?)?)),
            _ => return Err(UNKNOWN_RECORD),
        };
        let peeled = if record_type == PEELED_VALUE { Some(rest.id(self.hash)?) } else { None };
        Ok(RefRecord { name: name(&self.last_key)?, update_index, target, peeled })
    }

    fn log_record(&self, rest: &mut Cursor, record_type: u8) -> Result<LogRecord, Corrupt> {
        // The key is the ref's name, a NUL and the update's number. That is inverted, so that the
        // newest entry sorts first.
        let Some(([ref_name @ .., 0], inverted)) = self.last_key.split_last_chunk() else {
            return Err(Corrupt("a reflog entry has a malformed key"));
        };
        let entry = match record_type {
            DELETION => None,
            VALUE => Some(LogEntry {
                old: rest.id(self.hash)?,
                new: rest.id(self.hash)?,
                name: rest.text()?.to_vec(),
                email: rest.text()?.to_vec(),
                time: rest.varint()?,
                zone: rest.number(2)? as i16,
                message: rest.text()?.to_vec(),
            }),
            _ => return Err(UNKNOWN_RECORD),
        };
        Ok(LogRecord { name: name(ref_name)?, update_index: !u64::from_be_bytes(*inverted), entry })
    }
}

/// Checks a ref's name. Git would end a name at a NUL, and so take it for another ref's.
fn name(stored: &[u8]) -> Result<Vec<u8>, Corrupt> {
    if stored.is_empty() || stored.find_byte(0).is_some() {
        return Err(Corrupt("a ref's name is empty, or has a NUL"));
    }
    Ok(stored.to_vec())
}

/// The `size` bytes of the zlib stream that `rest` starts with, and how long that stream is.
fn inflate(rest: &[u8], size: usize) -> Result<(Vec<u8>, usize), Corrupt> {
    let mut inflated = vec![0; size];
    match gix_zlib::Inflate::default().once(rest, &mut inflated) {
        Ok((gix_zlib::Status::StreamEnd, taken, made)) if made == size => Ok((inflated, taken)),
        Ok(_) | Err(_) => Err(Corrupt("a block of reflog entries does not inflate to its length")),
    }
}

/// The bytes that have not been read yet.
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn bytes(&mut self, count: usize) -> Result<&'a [u8], Corrupt> {
        self.0.split_off(..count).ok_or(CUT_SHORT)
    }

    fn skip(&mut self, count: usize) -> Result<(), Corrupt> {
        self.bytes(count)?;
        Ok(())
    }

    /// Reads a big-endian number of `width` bytes.
    fn number(&mut self, width: usize) -> Result<u64, Corrupt> {
        Ok(self.bytes(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Reads a number of seven bits a byte, highest first. Each byte that has a successor counts one more.
    fn varint(&mut self) -> Result<u64, Corrupt> {
        let mut byte = self.number(1)?;
        let mut number = byte & 0x7f;
        while byte & 0x80 != 0 {
            byte = self.number(1)?;
            let shifted = number.checked_add(1).and_then(|number| number.checked_mul(0x80));
            let shifted = shifted.ok_or(Corrupt("a number is too large"))?;
            number = shifted | (byte & 0x7f);
        }
        Ok(number)
    }

    fn text_of(&mut self, size: u64) -> Result<&'a [u8], Corrupt> {
        if size > LONGEST_TEXT as u64 {
            return Err(TOO_LONG);
        }
        self.bytes(size as usize)
    }

    /// Reads bytes that are preceded by their count.
    fn text(&mut self) -> Result<&'a [u8], Corrupt> {
        let size = self.varint()?;
        self.text_of(size)
    }

    fn id(&mut self, hash: Hash) -> Result<ObjectId, Corrupt> {
        Ok(ObjectId::from_bytes_or_panic(self.bytes(hash.len_in_bytes())?))
    }
}
