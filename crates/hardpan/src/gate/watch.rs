//! Witnesses the protected paths before and after a run, and notes each change in its leg's report.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use hardpan_stage::{Backup, Kind, Stage, Written};

use super::census::LegRun;
use super::report::LegReport;
use super::setup::Setup;
use super::witness::Witness;
use crate::Error;
use crate::stages::{keep_from_cleaning, remove_locked};

const DETECTED: &str = "This was detected, not prevented";

/// Watches a run that cannot write the live protected paths. Any change is somebody else's, so it is
/// left alone.
pub(super) fn fenced(
    setup: &Setup,
    report: &mut LegReport,
    run: impl FnOnce() -> Result<LegRun, Error>,
) -> Result<LegRun, Error> {
    let before = witness_all(setup)?;
    let result = run();
    let after = witness_all(setup)?;

    for change in live_changes(&before, &after) {
        report.live_delta.extend(change.paths().into_iter().map(PathBuf::from));

        let what = change.describe(setup);
        if setup.file.outside_writers {
            report.notes.push(format!("{what}, by somebody else"));
        } else {
            report.refusals.push(format!(
                "{what}. The leg was fenced, so somebody else wrote it, and it is left alone. \
                 `outside_writers = true` accepts that"
            ));
        }
    }
    result
}

/// Watches a run that can write the live protected paths, and puts back what it changed.
pub(super) fn unfenced(
    setup: &Setup,
    report: &mut LegReport,
    run: impl FnOnce() -> Result<LegRun, Error>,
) -> Result<LegRun, Error> {
    let backup_folder = setup.workspace.own_state.homes().join(Stage::name_for_run());
    let _lock = keep_from_cleaning(&backup_folder)?;
    let shown_folder = setup.show(&backup_folder);
    let not_restored = |error: Error| {
        Error::refused(error.to_string(), format!("restore by hand from {shown_folder}/earlier"))
    };

    let before = witness_all(setup)?;
    let neighbours_before = list_neighbours(setup)?;
    let protected: Vec<_> = before.iter().map(Witness::path).collect();
    let backup = Backup::create(&backup_folder, &protected)?;

    // A run that ends in an error may have written too, so its result waits until all is restored.
    let result = run();

    let after = witness_all_even_if_closed(setup).map_err(not_restored)?;
    let changes = live_changes(&before, &after);
    for change in &changes {
        report.live_delta.extend(change.paths().into_iter().map(PathBuf::from));
        report.refusals.push(format!(
            "{}. {DETECTED}: the earlier bytes and mtime are restored, \
             and the displaced bytes are in {shown_folder}/displaced",
            change.describe(setup)
        ));
    }
    restore_all(&backup, &changes).map_err(not_restored)?;
    refuse_new_neighbours(setup, &neighbours_before, report);

    if changes.is_empty() {
        remove_locked(&backup_folder)?;
    } else {
        setup.workspace.remove_oldest_leftovers()?;
    }

    // No stage saw these writes, so the run's own census lacks them.
    let mut leg_run = result?;
    for change in &changes {
        leg_run.report.census.extend(change.census());
    }
    Ok(leg_run)
}

fn witness_all(setup: &Setup) -> Result<Vec<Witness>, Error> {
    setup.protected.iter().map(|path| Witness::of(path)).collect()
}

/// An unfenced leg may have taken away the owner's right to read a protected path.
fn witness_all_even_if_closed(setup: &Setup) -> Result<Vec<Witness>, Error> {
    // If the modes were not the cause, the second attempt gives the same error.
    if let Ok(witnesses) = witness_all(setup) {
        return Ok(witnesses);
    }
    for path in &setup.protected {
        Backup::open_up(path);
    }
    witness_all(setup)
}

/// Two witnesses of one protected path that differ.
struct LiveChange<'a> {
    before: &'a Witness,
    after: &'a Witness,
}

fn live_changes<'a>(before: &'a [Witness], after: &'a [Witness]) -> Vec<LiveChange<'a>> {
    let pairs = before.iter().zip(after).filter(|(before, after)| before != after);
    pairs.map(|(before, after)| LiveChange { before, after }).collect()
}

impl LiveChange<'_> {
    /// The paths that differ, at or below the protected one.
    fn paths(&self) -> Vec<&Path> {
        self.before.differences(self.after)
    }

    /// A sentence that gives both hashes. If they are equal, only the ctime shows the write.
    fn describe(&self, setup: &Setup) -> String {
        let hash = |witness: &Witness| witness.sha256().unwrap_or_else(|| "absent".to_owned());
        let old = hash(self.before);
        let new = hash(self.after);

        let path = setup.show(self.before.path());
        let what = if old == new {
            "was written and put back, or its mode or links changed: its ctime moved"
        } else {
            "changed"
        };
        format!("the live {path} {what} (sha256 before {old}, after {new})")
    }

    /// The change as entries of a census.
    fn census(&self) -> Vec<Written> {
        let mut census = Vec::new();
        for path in self.paths() {
            let existed = self.before.at(path).is_some();
            let kind = self.after.at(path).map(|seen| seen.kind);
            // A folder's times move with its entries, and those are listed themselves.
            let is_old_folder = existed && kind == Some(Kind::Folder);
            if !is_old_folder {
                census.push(Written::new(path.to_owned(), kind, existed));
            }
        }
        census
    }
}

/// Restores every changed path that it can, and returns the first error.
fn restore_all(backup: &Backup, changes: &[LiveChange]) -> Result<(), Error> {
    let mut outcome = Ok(());
    for change in changes {
        let restored =
            backup.restore_paths(&change.paths(), &change.before.entries, &change.after.entries);
        outcome = outcome.and(restored);
    }
    Ok(outcome?)
}

/// Refuses the leg for each file that has appeared beside a protected path.
fn refuse_new_neighbours(setup: &Setup, before: &BTreeSet<PathBuf>, report: &mut LegReport) {
    let after = match list_neighbours(setup) {
        Ok(after) => after,
        Err(error) => {
            report.refusals.push(format!("{error}, so the leg may have left anything there"));
            return;
        }
    };

    for path in after.difference(before) {
        report.refusals.push(format!(
            "{} appeared beside a protected path. {DETECTED}, and it is left there",
            setup.show(path)
        ));
        report.live_delta.push(path.clone());
    }
}

/// What else is in the folders of the protected paths. An unfenced leg can make files there, since
/// saving by rename needs that.
fn list_neighbours(setup: &Setup) -> Result<BTreeSet<PathBuf>, Error> {
    let mut neighbours = BTreeSet::new();
    for path in &setup.protected {
        // A folder that cannot be looked at is in one that cannot be entered, and that fails below.
        let Some(folder) = path.ancestors().skip(1).find(|above| above.is_dir()) else { continue };
        let cannot_list = |error| {
            let message = format!("cannot list {}: {error}", setup.show(folder));
            Error::refused(message, "open it with `chmod u+rx`")
        };

        // Opening `folder/.` takes the right to enter the folder, as well as to read it.
        for entry in std::fs::read_dir(folder.join(".")).map_err(cannot_list)? {
            let name = entry.map_err(cannot_list)?.file_name();
            neighbours.insert(folder.join(name));
        }
    }

    neighbours.retain(|path| !setup.is_protected(path));
    Ok(neighbours)
}
