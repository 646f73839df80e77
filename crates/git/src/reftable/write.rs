//! Writes a table. It has no index: git reads aligned blocks in turn, and adds one when it compacts.

use std::collections::BTreeMap;
use std::io::Write;

use super::{
    BLOCK_HEADER, DELETION, LOG_BLOCK, LogRecord, MAGIC, PEELED_VALUE, REF_BLOCK, RefRecord,
    SYMBOLIC, Table, VALUE,
};
use crate::Hash;
use crate::refs::Target;

/// The block size that git uses by default.
const USUAL_BLOCK_SIZE: usize = 4096;
/// The largest length that fits in a block's three bytes for it.
const LARGEST_BLOCK_SIZE: usize = (1 << 24) - 1;
/// More than what a block with one record has besides that record's key and value.
const OVERHEAD: usize = 64;
/// One record in this many is a restart point: it has its whole key, so that a reader can start at it.
const RESTART_INTERVAL: usize = 16;
/// The most restart points that fit in a block's two bytes for their count.
const MOST_RESTARTS: usize = u16::MAX as usize;

/// All of a record but its key.
struct Value {
    record_type: u8,
    encoded: Vec<u8>,
}

/// Records by their keys, in the order that a table needs.
type Records = BTreeMap<Vec<u8>, Value>;

pub(super) fn table(table: &Table, hash: Hash) -> Vec<u8> {
    let refs: Records =
        table.refs.iter().map(|record| (record.name.clone(), ref_value(table, record))).collect();
    let logs: Records =
        table.logs.iter().map(|record| (log_key(record), log_value(record))).collect();

    // Git reads one block size's worth of a log block. Filling only half of that leaves room for
    // content that grows when it is deflated.
    let sizes = refs.iter().chain(&logs).map(|(key, value)| key.len() + value.encoded.len());
    let largest_record = sizes.max().unwrap_or(0);
    let block_size = USUAL_BLOCK_SIZE.max(2 * (largest_record + OVERHEAD));
    assert!(block_size <= LARGEST_BLOCK_SIZE, "a record is too large for any block");

    let header = header(table, hash, block_size);
    let mut file = header.clone();
    for (number, block) in blocks(REF_BLOCK, &refs, header.len(), block_size).iter().enumerate() {
        // Each ref block after the first starts at a multiple of the block size.
        if number > 0 {
            file.resize(file.len().max(number * block_size), 0);
        }
        file.extend(block);
    }

    // The first block's position is that of the file's header.
    let log_position = if refs.is_empty() || logs.is_empty() { 0 } else { file.len() };
    let before_logs = if refs.is_empty() { header.len() } else { 0 };
    for block in blocks(LOG_BLOCK, &logs, before_logs, block_size / 2) {
        file.extend(&block[..BLOCK_HEADER]);
        file.extend(deflate(&block[BLOCK_HEADER..]));
    }

    file.extend(footer(header, log_position));
    file
}

fn footer(header: Vec<u8>, log_position: usize) -> Vec<u8> {
    let mut footer = header;
    // These are the positions of the ref index, the objects, their index, the logs and their index.
    for position in [0, 0, 0, log_position as u64, 0] {
        footer.extend(position.to_be_bytes());
    }
    let checksum = crc32fast::hash(&footer);
    footer.extend(checksum.to_be_bytes());
    footer
}

fn header(table: &Table, hash: Hash, block_size: usize) -> Vec<u8> {
    // The first version knows only SHA-1.
    let (version, hash_name) = if hash == Hash::Sha1 { (1, "") } else { (2, "s256") };
    let mut header = MAGIC.to_vec();
    header.push(version);
    header.extend(three_bytes(block_size));
    header.extend(table.min_update_index.to_be_bytes());
    header.extend(table.max_update_index.to_be_bytes());
    header.extend(hash_name.as_bytes());
    header
}

fn ref_value(table: &Table, record: &RefRecord) -> Value {
    let range = table.min_update_index..=table.max_update_index;
    assert!(range.contains(&record.update_index), "a ref's update is outside its table's range");
    let mut value = varint(record.update_index - table.min_update_index);
    let record_type = match (&record.target, &record.peeled) {
        (None, _) => DELETION,
        (Some(Target::Symbolic(name)), _) => {
            value.extend(text(name));
            SYMBOLIC
        }
        (Some(Target::Object(id)), None) => {
            value.extend(id.as_bytes());
            VALUE
        }
        (Some(Target::Object(id)), Some(peeled)) => {
            value.extend(id.as_bytes());
            value.extend(peeled.as_bytes());
            PEELED_VALUE
        }
    };
    Value { record_type, encoded: value }
}

/// The ref's name, a NUL and the update's number. That is inverted, so that the newest entry sorts first.
fn log_key(record: &LogRecord) -> Vec<u8> {
    [&record.name[..], &[0], &(!record.update_index).to_be_bytes()].concat()
}

fn log_value(record: &LogRecord) -> Value {
    let Some(entry) = &record.entry else {
        return Value { record_type: DELETION, encoded: Vec::new() };
    };
    let fields = [
        entry.old.as_bytes(),
        entry.new.as_bytes(),
        &text(&entry.name),
        &text(&entry.email),
        &varint(entry.time),
        &entry.zone.to_be_bytes(),
        &text(&entry.message),
    ];
    Value { record_type: VALUE, encoded: fields.concat() }
}

/// Packs records into blocks of at most `capacity` bytes. The first one also counts the `before`
/// bytes that precede it.
fn blocks(kind: u8, records: &Records, before: usize, capacity: usize) -> Vec<Vec<u8>> {
    let mut blocks = Vec::new();
    let mut block = Block { before, ..Block::default() };
    for (key, value) in records {
        if block.count > 0 && !block.has_room(key.len() + value.encoded.len(), capacity) {
            blocks.push(block.finish(kind));
            block = Block::default();
        }
        block.push(key, value);
    }
    if block.count > 0 {
        blocks.push(block.finish(kind));
    }
    blocks
}

/// A block that is being filled.
#[derive(Default)]
struct Block<'a> {
    /// How many bytes precede it and count in its length and offsets.
    before: usize,
    records: Vec<u8>,
    count: usize,
    /// The offsets of the records that have their whole key.
    restarts: Vec<usize>,
    last_key: &'a [u8],
}

impl<'a> Block<'a> {
    fn has_room(&self, size: usize, capacity: usize) -> bool {
        let used = self.records.len() + 3 * self.restarts.len();
        used + size + OVERHEAD <= capacity && self.restarts.len() < MOST_RESTARTS
    }

    fn push(&mut self, key: &'a [u8], value: &Value) {
        if self.count.is_multiple_of(RESTART_INTERVAL) {
            self.restarts.push(self.before + BLOCK_HEADER + self.records.len());
            self.last_key = &[];
        }
        let shared = key.iter().zip(self.last_key).take_while(|(new, last)| new == last).count();
        let suffix = &key[shared..];
        self.records.extend(varint(shared as u64));
        self.records.extend(varint((suffix.len() as u64) << 3 | u64::from(value.record_type)));
        self.records.extend(suffix);
        self.records.extend(&value.encoded);
        self.last_key = key;
        self.count += 1;
    }

    fn finish(self, kind: u8) -> Vec<u8> {
        let mut body = self.records;
        body.extend(self.restarts.iter().copied().flat_map(three_bytes));
        body.extend((self.restarts.len() as u16).to_be_bytes());
        [&[kind][..], &three_bytes(self.before + BLOCK_HEADER + body.len()), &body].concat()
    }
}

fn three_bytes(number: usize) -> [u8; 3] {
    let [_, low @ ..] = (number as u32).to_be_bytes();
    low
}

/// Encodes a number in seven bits a byte, highest first. Each byte that has a successor counts one more.
pub(super) fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = vec![(number & 0x7f) as u8];
    while number >= 0x80 {
        number = (number >> 7) - 1;
        bytes.push(0x80 | (number & 0x7f) as u8);
    }
    bytes.reverse();
    bytes
}

/// Encodes bytes, preceded by their count.
fn text(content: &[u8]) -> Vec<u8> {
    [&varint(content.len() as u64), content].concat()
}

fn deflate(content: &[u8]) -> Vec<u8> {
    let level = gix_zlib::Compression::DEFAULT;
    let mut deflater = gix_zlib::stream::deflate::Write::new(Vec::new(), level);
    deflater.write_all(content).expect("writing to memory works");
    deflater.flush().expect("writing to memory works");
    deflater.into_inner()
}
