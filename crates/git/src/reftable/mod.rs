//! Refs and reflogs, as git's `reftable` backend stores them.
//!
//! A repository's `reftable/tables.list` names its tables, oldest first. A table never changes: an
//! update adds a new one, whose records replace the older ones of the same key. The format is in
//! git's `Documentation/technical/reftable`.
//!
//! Everything here works on bytes, which may be hostile. Names come back as they were stored, so
//! check one with [`crate::refs::is_valid_name`] before using it as a path.

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::reflog::LogEntry;
use crate::refs::Target;
use crate::{Hash, ObjectId};

const MAGIC: &[u8] = b"REFT";

// The types of a block that hold records.
const REF_BLOCK: u8 = b'r';
const LOG_BLOCK: u8 = b'g';

/// A block starts with its type, and three bytes of length.
const BLOCK_HEADER: usize = 4;
/// After its copy of the header, the footer has five positions and a CRC-32.
const FOOTER_TAIL: usize = 5 * 8 + 4;

// The types of a record. A log record has only the first two.
const DELETION: u8 = 0;
const VALUE: u8 = 1;
const PEELED_VALUE: u8 = 2;
const SYMBOLIC: u8 = 3;

/// The most bytes in a name, an address or a message. By default git's own limit is below 4 KiB.
const LONGEST_TEXT: usize = 1 << 20;
/// The most tables in a stack. Git compacts a stack so that its height is about the logarithm of its size.
const MOST_TABLES: usize = 10_000;
/// Linux's limit on the name of a file.
const LONGEST_FILE_NAME: usize = 255;

/// Why a table or a list of tables cannot be read.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("corrupt reftable: {0}")]
pub struct Corrupt(pub &'static str);

/// One file of a stack.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The number of the first update that it covers.
    pub min_update_index: u64,
    /// The number of the last update that it covers.
    pub max_update_index: u64,
    /// The refs that it sets or deletes.
    pub refs: Vec<RefRecord>,
    /// The reflog entries that it adds or deletes.
    pub logs: Vec<LogRecord>,
}

/// A ref's value, or its deletion.
#[derive(Clone, Debug, PartialEq)]
pub struct RefRecord {
    /// The full name, such as `HEAD` or `refs/heads/main`.
    pub name: Vec<u8>,
    /// The update that last changed it, which lies in the table's range.
    pub update_index: u64,
    /// What the ref holds, or `None` if the record deletes it.
    pub target: Option<Target>,
    /// For an annotated tag, the object that it leads to.
    pub peeled: Option<ObjectId>,
}

/// An entry of a reflog, or its deletion.
#[derive(Clone, Debug, PartialEq)]
pub struct LogRecord {
    /// The ref that the log belongs to.
    pub name: Vec<u8>,
    /// The entry's place in the log. A deletion has that of the entry which it removes.
    pub update_index: u64,
    /// The entry, or `None` if the record deletes it.
    pub entry: Option<LogEntry>,
}

impl Table {
    /// A table for the one update `update_index`, which has no records yet.
    pub fn empty(update_index: u64) -> Self {
        Self {
            min_update_index: update_index,
            max_update_index: update_index,
            refs: Vec::new(),
            logs: Vec::new(),
        }
    }

    /// Reads a table of a repository that uses `hash`. It refuses a text over 1 MiB, and records
    /// that would take over 512 MiB in all.
    ///
    /// A table's indexes are skipped, though git looks refs up through them. So a table from a run
    /// may show git something else: keep what [`Self::render`] makes of it, not its own bytes.
    pub fn parse(content: &[u8], hash: Hash) -> Result<Self, Corrupt> {
        read::table(content, hash)
    }

    /// The file's content. Records can be in any order, and of two with one key the later counts.
    ///
    /// # Panics
    ///
    /// If a ref's update lies outside the table's range, or a record is over 4 MiB. Neither is true
    /// of what [`Self::parse`] returns.
    pub fn render(&self, hash: Hash) -> Vec<u8> {
        write::table(self, hash)
    }

    /// The name that git would give it. Git picks `suffix` at random.
    pub fn file_name(&self, suffix: u32) -> String {
        format!(
            "0x{:012x}-0x{:012x}-{suffix:08x}.ref",
            self.min_update_index, self.max_update_index
        )
    }
}

/// The tables that a `tables.list` names, oldest first. Each is a plain name in the list's folder.
pub fn table_names(list: &[u8]) -> Result<Vec<String>, Corrupt> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    let mut names = Vec::new();
    for line in list.split_str("\n").filter(|line| !line.is_empty()) {
        if line.len() > LONGEST_FILE_NAME || line.starts_with(b".") || !line.iter().all(is_plain) {
            return Err(Corrupt("the list of tables has a line that is not a file's name"));
        }
        if names.len() == MOST_TABLES {
            return Err(Corrupt("the list names too many tables"));
        }
        names.push(line.to_str_lossy().into_owned());
    }
    Ok(names)
}

/// The refs and reflogs that a stack of tables adds up to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stack {
    /// The refs that exist, by name.
    pub refs: BTreeMap<Vec<u8>, RefRecord>,
    /// The logs that have entries, by name and then by update.
    pub logs: BTreeMap<Vec<u8>, BTreeMap<u64, LogEntry>>,
    /// The last update so far. The next table starts after it.
    pub max_update_index: u64,
}

impl Stack {
    /// Applies a table that is newer than those pushed before.
    pub fn push(&mut self, table: Table) {
        self.max_update_index = self.max_update_index.max(table.max_update_index);
        for record in table.refs {
            if record.target.is_some() {
                self.refs.insert(record.name.clone(), record);
            } else {
                self.refs.remove(&record.name);
            }
        }
        for LogRecord { name, update_index, entry } in table.logs {
            if let Some(entry) = entry {
                self.logs.entry(name).or_default().insert(update_index, entry);
            } else if let Some(log) = self.logs.get_mut(&name) {
                log.remove(&update_index);
                if log.is_empty() {
                    self.logs.remove(&name);
                }
            }
        }
    }
}
