//! Drops what a run did to a database by merely reading it, and keeps any other change to one whole.
//!
//! SQLite makes side files when it opens a database. When it closes one it moves the log's pages
//! into the file and deletes the log, since inside a run it sees no other connection.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::files::sqlite::{self, Commits, Database, JOURNAL, LOG};
use crate::files::{Digest, Tree};
use crate::manifest::{Base, Conflict, Entry, Manifest};

/// Makes `manifest` have either all of a change to each database whose side files it lists, or none.
pub(super) fn reconcile(manifest: &mut Manifest, tree: &Tree, live: &Tree) {
    let databases: BTreeSet<PathBuf> =
        manifest.entries.paths().filter_map(sqlite::database_of).map(Path::to_owned).collect();

    for database in databases {
        // What cannot be compared is a change.
        if was_only_read(manifest, tree, live, &database).unwrap_or(false) {
            for path in sqlite::files_of(&database) {
                manifest.entries.remove(&path);
            }
            continue;
        }

        // Without an entry, the log is adopted only beside a live database that is older than it. So
        // failing to make one is safe.
        if !manifest.entries.contains(&database)
            && sqlite::is_database(tree, &database)
            && let Ok(Some(entry)) = entry_beside_log(tree, live, &database)
        {
            manifest.entries.insert(database, entry);
        }
    }
}

/// Makes the entry for a database of which only the log has changed.
///
/// A log fits only that version, so the two are staged together, and no later run plays it over a newer one.
fn entry_beside_log(tree: &Tree, live: &Tree, database: &Path) -> io::Result<Option<Entry>> {
    let Some(staged) = tree.stat(database)? else { return Ok(None) };
    let digest = Digest::of(tree, database, &staged)?;

    let stat = live.stat(database)?;
    let is_same_as_live = match &stat {
        Some(stat) => Digest::of(live, database, stat)? == digest,
        None => false,
    };
    let conflict = if is_same_as_live { None } else { Some(Conflict::Changed) };

    let base = Base { stat, digest: Some(digest), conflict, ..Base::default() };
    Ok(Some(Entry { staged: Some(staged), base }))
}

/// Whether the staged database and its log together have just the pages of the live two.
fn was_only_read(
    manifest: &Manifest,
    tree: &Tree,
    live: &Tree,
    database: &Path,
) -> io::Result<bool> {
    if !sqlite::is_database(live, database) || !has_only_page_changes(manifest, live, database)? {
        return Ok(false);
    }

    let open_staged = |path: &Path| match manifest.entries.get(path) {
        Some(entry) if entry.staged.is_none() => Ok(None),
        Some(_) => open_file(tree, path),
        None => open_file(live, path),
    };
    let Some(staged_file) = open_staged(database)? else { return Ok(false) };
    let Some(live_file) = open_file(live, database)? else { return Ok(false) };

    let log = sqlite::side_file(database, LOG);
    let staged_database = Database::new(staged_file, open_staged(&log)?)?;
    let live_database = Database::new(live_file, open_file(live, &log)?)?;

    // A live program may have committed since the run read the log. If the log cannot be looked at,
    // the stricter comparison applies.
    let has_log_moved = manifest.entries.get(&log).is_some_and(|entry| {
        entry.base.conflict.is_some() || live.stat(&log).is_ok_and(|now| now != entry.base.stat)
    });
    let commits = if has_log_moved { Commits::Any } else { Commits::Latest };
    staged_database.has_content_of(&live_database, commits)
}

/// Whether comparing pages would show all that the run did to a database's files.
fn has_only_page_changes(manifest: &Manifest, live: &Tree, database: &Path) -> io::Result<bool> {
    for path in sqlite::files_of(database) {
        let Some(entry) = manifest.entries.get(&path) else { continue };
        let sides = [entry.staged, entry.base.stat];
        if sides.iter().any(|side| side.is_some_and(|stat| !stat.is_file())) {
            return Ok(false);
        }
    }

    let live_mode = live.stat(database)?.map(|stat| stat.mode);
    if let Some(entry) = manifest.entries.get(database)
        && entry.staged.map(|staged| staged.mode) != live_mode
    {
        return Ok(false);
    }

    // A rollback journal is not read here.
    Ok(!manifest.entries.contains(&sqlite::side_file(database, JOURNAL)))
}

fn open_file(tree: &Tree, path: &Path) -> io::Result<Option<File>> {
    if tree.stat_file(path)?.is_none() {
        return Ok(None);
    }
    Ok(Some(tree.open(path)?))
}
