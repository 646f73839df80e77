//! Drops what a run did to a database by merely reading it, and keeps any other change to one whole.
//!
//! SQLite makes side files when it opens a database. When it closes one it moves the log's pages
//! into the file and deletes the log, since inside a run it sees no other connection.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use crate::files::sqlite::{self, Database, JOURNAL, LOG};
use crate::files::{Digest, Kind, Tree};
use crate::manifest::{Base, Conflict, Entry, Manifest};

pub(super) fn record_run(manifest: &mut Manifest, tree: &Tree, live: &Tree) {
    let databases = manifest.entries.paths().filter_map(sqlite::database_of).map(Path::to_owned);
    for database in BTreeSet::from_iter(databases) {
        // What cannot be compared is a change.
        if was_only_read(manifest, tree, live, &database).unwrap_or(false) {
            for path in sqlite::files_of(&database) {
                manifest.entries.remove(&path);
            }
        } else if !manifest.entries.contains(&database) && sqlite::is_database(tree, &database) {
            // Without an entry, the log is adopted only beside a live database that is older than it.
            let entry = unchanged(tree, live, &database).ok().flatten();
            manifest.entries.extend(entry.map(|entry| (database, entry)));
        }
    }
}

/// The entry for a database of which only the log has changed. A log fits only that version, so the
/// two are staged together, and no later run plays it over a newer one.
fn unchanged(tree: &Tree, live: &Tree, database: &Path) -> io::Result<Option<Entry>> {
    let Some(staged) = tree.stat(database)? else { return Ok(None) };
    let digest = Digest::of(tree, database, &staged)?;
    let stat = live.stat(database)?;
    let now = stat.map(|stat| Digest::of(live, database, &stat)).transpose()?;
    let conflict = (now != Some(digest)).then_some(Conflict::Changed);
    let base = Base { stat, digest: Some(digest), conflict, ..Base::default() };
    Ok(Some(Entry { staged: Some(staged), base }))
}

fn was_only_read(
    manifest: &Manifest,
    tree: &Tree,
    live: &Tree,
    database: &Path,
) -> io::Result<bool> {
    let entries = sqlite::files_of(database).map(|path| manifest.entries.get(&path));
    let sides = entries.iter().flatten().flat_map(|entry| [entry.staged, entry.base.stat]);
    if !sqlite::is_database(live, database) || sides.flatten().any(|stat| stat.kind != Kind::File) {
        return Ok(false);
    }
    let mode = live.stat(database)?.map(|stat| stat.mode);
    let is_remoded = entries[0].is_some_and(|own| own.staged.map(|staged| staged.mode) != mode);
    if is_remoded || manifest.entries.contains(&sqlite::side_file(database, JOURNAL)) {
        return Ok(false);
    }
    let open = |side: &Tree, path: &Path| match side.stat(path)? {
        Some(stat) if stat.kind == Kind::File => side.open(path).map(Some),
        _ => Ok(None),
    };
    let staged = |path: &Path| match manifest.entries.get(path) {
        Some(entry) if entry.staged.is_none() => Ok(None),
        Some(_) => open(tree, path),
        None => open(live, path),
    };
    let log = sqlite::side_file(database, LOG);
    let Some((own, other)) = staged(database)?.zip(open(live, database)?) else { return Ok(false) };
    let own = Database::new(own, staged(&log)?)?;
    let other = Database::new(other, open(live, &log)?)?;
    // A live program may have committed since the run read the log.
    let has_moved = manifest.entries.get(&log).is_some_and(|entry| {
        entry.base.conflict.is_some() || live.stat(&log).is_ok_and(|now| now != entry.base.stat)
    });
    own.has_content_of(&other, has_moved)
}
