//! SQLite databases, whose content is spread over the database's own file and up to three side files.
//!
//! The formats are in SQLite's "Database File Format".

mod database;
mod wal;

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(crate) use self::database::{Commits, Database};
use super::tree::Tree;

/// The ending of the write-ahead log, which has commits that the database's own file lacks.
pub(crate) const LOG: &str = "-wal";
/// The ending of the log's index, which SQLite rebuilds.
const SHARED_MEMORY: &str = "-shm";
/// The ending of the rollback journal, which has the old pages of an unfinished transaction.
pub(crate) const JOURNAL: &str = "-journal";
const ENDINGS: [&str; 3] = [LOG, SHARED_MEMORY, JOURNAL];

const MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// Returns the database that `path` is named as a side file of.
pub(crate) fn database_of(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let stem = ENDINGS.iter().find_map(|ending| bytes.strip_suffix(ending.as_bytes()))?;
    if stem.ends_with(b"/") {
        return None;
    }
    Some(Path::new(OsStr::from_bytes(stem)))
}

pub(crate) fn side_file(database: &Path, ending: &str) -> PathBuf {
    let mut name = database.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

pub(crate) fn side_files(database: &Path) -> [PathBuf; 3] {
    ENDINGS.map(|ending| side_file(database, ending))
}

/// Returns the path of the database's own file, and then those of its side files.
pub(crate) fn files_of(database: &Path) -> [PathBuf; 4] {
    let [log, shared_memory, journal] = side_files(database);
    [database.to_owned(), log, shared_memory, journal]
}

/// Whether `file` starts as a database does. One that is too short to read that much from does not.
pub(crate) fn has_magic(file: &File) -> bool {
    let mut start = [0; MAGIC.len()];
    let read = file.read_exact_at(&mut start, 0);
    read.is_ok() && start == *MAGIC
}

/// Whether `path` can be read, and is a database.
pub(crate) fn is_database(tree: &Tree, path: &Path) -> bool {
    tree.has_file(path) && tree.open(path).is_ok_and(|file| has_magic(&file))
}

/// Lists the database's log and journal, as far as they have content that SQLite would apply to it.
pub(crate) fn pending_logs(tree: &Tree, database: &Path) -> io::Result<Vec<PathBuf>> {
    let mut logs = Vec::new();
    for ending in [LOG, JOURNAL] {
        let log = side_file(database, ending);
        match tree.stat(&log) {
            Ok(Some(stat)) if stat.size > 0 => logs.push(log),
            Ok(_) => {}
            // ENAMETOOLONG: the ending has made the name too long for any file.
            Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {}
            Err(error) => return Err(error),
        }
    }
    Ok(logs)
}
