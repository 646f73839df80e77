//! Keeps the files of a SQLite database together, and finds the live files that are in use.
//!
//! SQLite plays a log over whichever version of its database it finds. So adopting only some of a
//! database's files, or adopting them beside a live log, would corrupt it.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Item, Review};
use crate::files::sqlite::{self, JOURNAL, LOG};
use crate::live_state::LiveState;
use crate::manifest::Conflict;
use crate::open_files::FileUse;

impl Review {
    /// Notes which items are the files of one database.
    pub(super) fn group_databases(&mut self) {
        for index in 0..self.items.len() {
            let item = &self.items[index];
            let Some(database) = sqlite::database_of(&item.path) else { continue };
            if item.database.is_some() || item.repository.is_some() {
                continue;
            }

            if sqlite::is_database(&self.tree, database)
                || sqlite::is_database(&self.live, database)
            {
                let database = Rc::<Path>::from(database);
                for member in self.items_of_database(&database) {
                    self.items[member].database = Some(database.clone());
                }
            }
        }
    }

    fn items_of_database(&self, database: &Path) -> Vec<usize> {
        sqlite::files_of(database).iter().filter_map(|path| self.item_at(path)).collect()
    }

    /// Lists the items of the database that this item belongs to, itself included. It is empty for any other item.
    pub(super) fn items_of_same_database(&self, item: usize) -> Vec<usize> {
        match &self.items[item].database {
            Some(database) => self.items_of_database(database),
            None => Vec::new(),
        }
    }

    /// Whether a run was writing to the item when this private copy was made, or to another file of its
    /// repository or database.
    pub(crate) fn is_in_mid_write(&self, item: usize) -> bool {
        let mid_write = &self.stage.mid_write;
        let Item { path, repository, database, .. } = &self.items[item];
        let is_database_written = |database: &Rc<Path>| {
            sqlite::files_of(database).iter().any(|file| mid_write.contains(file))
        };
        mid_write.contains(path)
            || repository.as_ref().is_some_and(|folder| mid_write.contains(folder))
            || database.as_ref().is_some_and(is_database_written)
    }

    /// Says why an item's live file cannot be replaced now, whatever its content. For one of a
    /// database's files, that includes any conflict of the others.
    pub(crate) fn conflict_of_use(&self, item: usize) -> Option<Conflict> {
        if self.is_in_mid_write(item) {
            return Some(Conflict::MidWrite);
        }
        if let Some(database) = &self.items[item].database {
            return self.conflict_of_database(database);
        }

        // This may still be a database, of which the stage has no side file.
        let path = self.path(item);
        let FileUse { mut conflict, is_database } = self.use_of(path);
        if conflict.is_none() && is_database && self.has_unknown_live_log(path) {
            conflict = Some(Conflict::LiveLog);
        }

        // A file that is live already is not replaced.
        conflict.filter(|_| self.live_state(item) != LiveState::AlreadyApplied)
    }

    fn use_of(&self, path: &Path) -> FileUse {
        FileUse::of(&self.stage.project, &self.live, path)
    }

    /// Returns the one conflict that stands for all files of a database.
    fn conflict_of_database(&self, database: &Path) -> Option<Conflict> {
        let members = self.items_of_database(database);
        let states: Vec<LiveState> = members.iter().map(|&item| self.live_state(item)).collect();
        if states.iter().all(|&state| state == LiveState::AlreadyApplied) {
            return None;
        }

        // This comes first, since unlike the others it can never be forced.
        if self.has_log_of_another_version(database) {
            return Some(Conflict::LogOfAnother);
        }
        for path in sqlite::files_of(database) {
            if let Some(conflict) = self.use_of(&path).conflict {
                return Some(conflict);
            }
        }
        if let Some(conflict) = states.into_iter().find_map(LiveState::conflict) {
            return Some(conflict);
        }
        self.has_unknown_live_log(database).then_some(Conflict::LiveLog)
    }

    /// Whether a log is staged without its database, and the live one has changed since the log was begun.
    fn has_log_of_another_version(&self, database: &Path) -> bool {
        if self.item_at(database).is_some() {
            return false;
        }

        let mut beginnings = Vec::new();
        for ending in [LOG, JOURNAL] {
            if let Some(item) = self.item_at(&sqlite::side_file(database, ending))
                && let Some(log) = self.entry(item).staged
            {
                // Not every file system has birth times.
                beginnings.push(if log.born == 0 { log.modified } else { log.born });
            }
        }
        let Some(begun) = beginnings.into_iter().min() else { return false };
        self.live.stat_if_visible(database).is_none_or(|live| live.changed > begun)
    }

    /// Whether SQLite would play a live log that the stage knows nothing of over the staged database.
    fn has_unknown_live_log(&self, database: &Path) -> bool {
        if self.item_at(database).is_none() {
            return false;
        }
        match sqlite::pending_logs(&self.live, database) {
            Ok(logs) => logs.iter().any(|log| self.item_at(log).is_none()),
            // What cannot be looked at may be a log.
            Err(_) => true,
        }
    }

    /// Lists the live side files that have to go if the database at this item is replaced by force.
    pub(crate) fn stale_side_files(&self, item: usize) -> Vec<PathBuf> {
        let path = self.path(item);
        if !sqlite::is_database(&self.live, path) {
            return Vec::new();
        }
        let is_stale = |file: &PathBuf| self.item_at(file).is_none() && self.live.has_file(file);
        sqlite::side_files(path).into_iter().filter(is_stale).collect()
    }
}
