//! Makes a transaction's names durable.
//!
//! Syncing a file does not sync its name. A new or renamed entry is sure to outlast a power failure
//! only when its folder has been synced too.

use std::path::Path;

use super::Transaction;
use crate::error::{At, Result};
use crate::files::{Tree, Unsynced};
use crate::path_map::PathSet;

impl Transaction {
    /// Syncs the live folder of every step, together with the files in `unsynced`.
    pub(super) fn sync_folders(&self, live: &Tree, mut unsynced: Unsynced) -> Result<()> {
        let mut folders = PathSet::of(self.steps.iter().filter_map(|step| step.path.parent()));
        folders.extend(self.git_folder.iter().map(|folder| (&folder.0, ())));
        for folder in folders.paths() {
            // A folder that somebody has removed meanwhile has no names left to sync.
            if live.has_folder(folder) {
                let handle = live.open_folder(folder).at("sync", folder)?;
                unsynced.add(handle).at("sync", folder)?;
            }
        }

        let first = folders.paths().next().unwrap_or(Path::new("/"));
        unsynced.sync().at("sync", first)
    }
}

/// Syncs the top of the journal's tree, together with the files in `unsynced`.
pub(super) fn sync_journal(journal: &Tree, mut unsynced: Unsynced) -> Result<()> {
    let name = Path::new("the journal");
    let top = journal.open_folder(Path::new("/")).at("sync", name)?;
    unsynced.add(top).at("sync", name)?;
    unsynced.sync().at("sync", name)
}
