//! The JSON of staged changes, and of the entries of a census.

use hardpan_protocol::change as published;
use hardpan_protocol::change::{CensusAction, CensusEntry, FileKind};
use hardpan_stage::{Change, ChangeKind, FileStat, Kind, Written};

use super::converter::Converter;

impl Converter {
    /// Converts a change.
    pub fn change(&self, change: &Change) -> published::Change {
        let mark = change.mark.as_ref().map(|mark| published::Mark {
            level: mark.level.name().to_owned(),
            reason: mark.reason.clone(),
        });
        published::Change {
            path: self.path(&change.path),
            kind: self.change_kind(&change.what),
            ignored: change.is_ignored,
            mark,
        }
    }

    /// Converts a list of changes.
    pub fn changes(&self, changes: &[Change]) -> Vec<published::Change> {
        changes.iter().map(|change| self.change(change)).collect()
    }

    /// Converts an entry of a run's census.
    pub fn census_entry(&self, written: &Written) -> CensusEntry {
        CensusEntry {
            path: self.path(&written.path),
            action: census_action(written),
            kind: written.kind.map(file_kind),
        }
    }

    fn change_kind(&self, kind: &ChangeKind) -> published::ChangeKind {
        use published::ChangeKind as Published;

        match kind {
            ChangeKind::Added(after) => Published::Added { after: file_stat(after) },
            ChangeKind::Deleted(before) => Published::Deleted { before: file_stat(before) },
            ChangeKind::Modified { before, after } => {
                Published::Modified { before: file_stat(before), after: file_stat(after) }
            }
            ChangeKind::Renamed { from } => {
                let from = self.path(from);
                Published::Renamed { from: from.path, from_bytes: from.path_bytes }
            }
            ChangeKind::Tree { written, deleted, bytes } => Published::Tree {
                written: *written as u64,
                deleted: *deleted as u64,
                bytes: *bytes,
            },
            ChangeKind::Repository { events } => Published::Repository { events: events.clone() },
            _ => Published::Other,
        }
    }
}

/// Says whether a run created, wrote or deleted a path.
pub fn census_action(written: &Written) -> CensusAction {
    if written.kind.is_none() {
        CensusAction::Deleted
    } else if written.existed {
        CensusAction::Written
    } else {
        CensusAction::Created
    }
}

/// Converts a file's type.
pub fn file_kind(kind: Kind) -> FileKind {
    match kind {
        Kind::File => FileKind::File,
        Kind::Folder => FileKind::Folder,
        Kind::Link => FileKind::Link,
        Kind::Fifo => FileKind::Fifo,
        Kind::Special => FileKind::Special,
    }
}

fn file_stat(stat: &FileStat) -> published::FileStat {
    published::FileStat {
        kind: file_kind(stat.kind),
        mode: format!("{:o}", stat.mode),
        size: stat.size,
    }
}
