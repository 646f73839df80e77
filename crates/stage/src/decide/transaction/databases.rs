//! Keeps a SQLite database and its log together through a swap or a rollback.
//!
//! A program commits to the log and leaves the database's own file as it is. So a step's check of its
//! own path misses that, and SQLite would play the log over whichever version it finds.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::{Step, StepFiles, Transaction};
use crate::error::{At, Result};
use crate::files::{Digest, Tree, sqlite};
use crate::open_files::is_open;
use crate::project::Project;

impl Step {
    /// The database that the step's path is named as a side file of, or else that path itself.
    pub(in crate::decide) fn database(&self) -> &Path {
        sqlite::database_of(&self.path).unwrap_or(&self.path)
    }

    /// Whether the path has neither the version that was checked nor the one that was built.
    fn is_edited(&self, live: &Tree) -> io::Result<bool> {
        let now = Digest::of_stats_if_present(live, &self.path)?;
        let new_stats = self.new_version.map(|new| new.stats);
        Ok(now != self.old_stats && now != new_stats)
    }
}

impl Transaction {
    /// Whether the step belongs to a database that has a live log for which there is no step.
    pub(in crate::decide) fn misses_log_of(&self, live: &Tree, step: &Step) -> io::Result<bool> {
        let database = step.database();
        let has_step = |log: &Path| self.steps.iter().any(|step| step.path == log);

        // Hardly any file has a log beside it, so looking for one first saves opening the file.
        match sqlite::pending_logs(live, database) {
            Ok(logs) if logs.iter().all(|log| has_step(log)) => Ok(false),
            Ok(_) => Ok(sqlite::is_database(live, database)),
            Err(error) if sqlite::is_database(live, database) => Err(error),
            // It does not matter what lies beside a file that is no database.
            Err(_) => Ok(false),
        }
    }

    /// Whether this step's swap is still to come, and would take a database away from a new log.
    pub(super) fn would_separate_log(&self, live: &Tree, files: &StepFiles) -> io::Result<bool> {
        let step = files.step;
        let is_side_file = step.path != step.database();
        if is_side_file || !self.misses_log_of(live, step)? {
            return Ok(false);
        }
        let is_swapped = files.displaced(live)?.is_some() || files.looks_swapped(live)?;
        Ok(!is_swapped)
    }

    /// Finds the databases that a program has open, or has written to since the transaction was planned.
    pub(super) fn databases_in_use(
        &self,
        project: &Project,
        live: &Tree,
    ) -> Result<HashSet<&Path>> {
        let mut databases = HashSet::new();
        for step in &self.steps {
            let database = step.database();
            if sqlite::is_database(live, database)
                && self.is_database_in_use(project, live, step).at("look at", database)?
            {
                databases.insert(database);
            }
        }
        Ok(databases)
    }

    fn is_database_in_use(&self, project: &Project, live: &Tree, step: &Step) -> io::Result<bool> {
        Ok(step.is_edited(live)?
            || self.misses_log_of(live, step)?
            || is_open(project, live, step.database())?)
    }
}
