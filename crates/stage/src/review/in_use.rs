//! Live files that a program is using. Replacing one would leave that program writing to a file that
//! no longer has a name, and a database at odds with its log.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Review;
use crate::Project;
use crate::files::sqlite::{self, JOURNAL, LOG};
use crate::files::{Kind, Tree};
use crate::live_state::LiveState;
use crate::manifest::Conflict;

/// How a live file is being used.
struct Use {
    /// Why it cannot safely be replaced.
    conflict: Option<Conflict>,
    is_database: bool,
}

impl Use {
    fn of(project: &Project, live: &Tree, path: &Path) -> Self {
        if !matches!(live.stat(path), Ok(Some(stat)) if stat.kind == Kind::File) {
            return Self { conflict: None, is_database: false };
        }
        let opened = live.open(path);
        let is_database = match &opened {
            Ok(file) => sqlite::has_magic(file),
            Err(_) => path
                .extension()
                .is_some_and(|end| end == "db" || end == "sqlite" || end == "sqlite3"),
        };
        let conflict = match opened.and_then(project.has_writers) {
            Ok(has_writers) => has_writers.then_some(Conflict::Open),
            Err(_) => is_database.then_some(Conflict::MayBeOpen),
        };
        Self { conflict, is_database }
    }
}

/// The first file at or in `path` that a program may be writing to, and why.
pub(crate) fn first_in_use(
    project: &Project,
    live: &Tree,
    path: &Path,
) -> io::Result<Option<(PathBuf, Conflict)>> {
    let mut first = None;
    live.walk(path, &mut |path, _| {
        if first.is_none()
            && let Some(conflict) = Use::of(project, live, path).conflict
        {
            first = Some((path.to_owned(), conflict));
        }
        Ok(())
    })?;
    Ok(first)
}

/// Whether the kernel says that a program has a file at or in `path` open for writing.
pub(crate) fn is_open(project: &Project, live: &Tree, path: &Path) -> io::Result<bool> {
    let found = first_in_use(project, live, path)?;
    Ok(found.is_some_and(|(_, conflict)| conflict == Conflict::Open))
}

impl Review {
    /// Notes which lines are the files of one database.
    pub(super) fn group_databases(&mut self) {
        for item in 0..self.items.len() {
            let Some(database) = sqlite::database_of(&self.items[item].path) else { continue };
            if self.items[item].database.is_none()
                && self.items[item].repository.is_none()
                && (sqlite::is_database(&self.tree, database)
                    || sqlite::is_database(&self.live, database))
            {
                let database = Rc::<Path>::from(database);
                for member in self.lines_of_database(&database) {
                    self.items[member].database = Some(database.clone());
                }
            }
        }
    }

    fn lines_of_database(&self, database: &Path) -> Vec<usize> {
        sqlite::files_of(database).iter().filter_map(|path| self.item_at(path)).collect()
    }

    /// The lines that are decided together with this one, itself included.
    pub(crate) fn companions(&self, item: usize) -> Vec<usize> {
        let database = self.items[item].database.as_deref();
        database.map_or_else(|| vec![item], |database| self.lines_of_database(database))
    }

    /// Why a line's live file cannot be replaced now, whatever its content. For one of a database's
    /// files, that includes any conflict of the others.
    pub(crate) fn conflict_of_use(&self, item: usize) -> Option<Conflict> {
        let path = &self.items[item].path;
        let use_of = |path: &Path| Use::of(&self.stage.project, &self.live, path);
        let Some(database) = self.items[item].database.as_deref() else {
            let found = use_of(path);
            let by_log =
                || if found.is_database { self.conflict_with_live_log(path) } else { None };
            return found
                .conflict
                .or_else(by_log)
                .filter(|_| self.live_state(item) != LiveState::AlreadyApplied);
        };
        let standings = self.companions(item).into_iter().map(|member| self.live_state(member));
        let standings = Vec::from_iter(standings);
        if standings.iter().all(|live_state| *live_state == LiveState::AlreadyApplied) {
            return None;
        }
        let of_member = |live_state: &LiveState| match live_state {
            LiveState::Conflict(conflict) => Some(*conflict),
            LiveState::Clean | LiveState::AlreadyApplied => None,
        };
        self.conflict_with_live_database(database)
            .or_else(|| sqlite::files_of(database).iter().find_map(|path| use_of(path).conflict))
            .or_else(|| standings.iter().find_map(of_member))
            .or_else(|| self.conflict_with_live_log(database))
    }

    /// A staged log only fits the version of the database that it was written beside.
    fn conflict_with_live_database(&self, database: &Path) -> Option<Conflict> {
        if self.item_at(database).is_some() {
            return None;
        }
        let logs = [LOG, JOURNAL].map(|ending| self.item_at(&sqlite::side_file(database, ending)));
        let written = logs.into_iter().filter_map(|item| self.entry(item?).staged);
        let begun = written.map(|log| if log.born == 0 { log.modified } else { log.born }).min()?;
        let is_same = matches!(self.live.stat(database), Ok(Some(live)) if live.changed <= begun);
        (!is_same).then_some(Conflict::LogOfAnother)
    }

    /// SQLite would play a live log that the stage knows nothing of over the staged database.
    fn conflict_with_live_log(&self, database: &Path) -> Option<Conflict> {
        self.item_at(database)?;
        let is_unknown = match sqlite::pending_logs(&self.live, database) {
            Ok(logs) => logs.iter().any(|log| self.item_at(log).is_none()),
            // What cannot be looked at may be a log.
            Err(_) => true,
        };
        is_unknown.then_some(Conflict::LiveLog)
    }

    /// The live side files that have to go if the database at this line is replaced by force.
    pub(crate) fn stale_side_files(&self, item: usize) -> Vec<PathBuf> {
        let path = &self.items[item].path;
        if !sqlite::is_database(&self.live, path) {
            return Vec::new();
        }
        let files = sqlite::ENDINGS.map(|ending| sqlite::side_file(path, ending));
        let is_file =
            |path: &Path| matches!(self.live.stat(path), Ok(Some(stat)) if stat.kind == Kind::File);
        files.into_iter().filter(|file| self.item_at(file).is_none() && is_file(file)).collect()
    }
}
