//! Keeping a SQLite database and its log together through a swap or a rollback.
//!
//! A program commits to the log and leaves the database's own file as it is. So a step's check of its
//! own path misses that, and SQLite would play the log over whichever version it finds.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::{Names, Step, Transaction};
use crate::Project;
use crate::error::{At, Result};
use crate::files::{Digest, Tree, sqlite};
use crate::review::in_use::is_open;

impl Step {
    /// The database that the step's path belongs to, if it is any of a database's files.
    pub(in crate::decide) fn database(&self) -> &Path {
        sqlite::database_of(&self.path).unwrap_or(&self.path)
    }

    /// Whether the path has neither the version that was checked nor the one that was built.
    fn is_edited(&self, live: &Tree) -> io::Result<bool> {
        let now = Digest::of_versions_if_present(live, &self.path)?;
        Ok(now != self.before && now != self.placed.map(|placed| placed.versions))
    }
}

impl Transaction {
    /// Whether the step belongs to a database that has a log for which there is no step.
    pub(in crate::decide) fn misses_log_of(&self, live: &Tree, step: &Step) -> io::Result<bool> {
        let database = step.database();
        if !sqlite::is_database(live, database) {
            return Ok(false);
        }
        let logs = sqlite::pending_logs(live, database)?;
        Ok(logs.iter().any(|log| self.steps.iter().all(|step| step.path != *log)))
    }

    /// Whether this step's swap is still to come, and would take a database away from a new log.
    pub(super) fn would_part_log(&self, live: &Tree, names: &Names) -> io::Result<bool> {
        let step = names.step;
        Ok(step.path == step.database()
            && self.misses_log_of(live, step)?
            && !names.has_left(live)?)
    }

    /// The databases that a program has open, or has written to since the transaction was planned.
    pub(super) fn databases_in_use(
        &self,
        project: &Project,
        live: &Tree,
    ) -> Result<HashSet<&Path>> {
        let mut databases = HashSet::new();
        for step in &self.steps {
            let database = step.database();
            if !sqlite::is_database(live, database) {
                continue;
            }
            let is_in_use = || -> io::Result<bool> {
                Ok(step.is_edited(live)?
                    || self.misses_log_of(live, step)?
                    || is_open(project, live, database)?)
            };
            if is_in_use().at("look at", database)? {
                databases.insert(database);
            }
        }
        Ok(databases)
    }
}
