//! Keeps what an undo has put in a private copy, if the run could not be given it.

use super::changeset::{CHANGESET, Changeset, Disposition};
use crate::error::{At, Result};
use crate::files::may_exist;
use crate::path_map::{PathMap, PathSet};
use crate::record::{self, Durability};
use crate::run::Decided;
use crate::stage::{MANIFEST, Stage};
use crate::unlisted::Listing;

impl Stage {
    /// Removes the stage's private copy. No decision may be under way or half done.
    ///
    /// What an undo has put there comes to this stage. If that has other changes in the way, or a run
    /// still has it, they move to a new stage, whose name is returned.
    pub fn close_private_copy(&mut self) -> Result<Option<String>> {
        if !self.has_private_copy() {
            return Ok(None);
        }
        let mut other = None;
        if let Some(decided) = Decided::load(self)? {
            other = self.keep_returned(&decided)?;
        }
        self.remove_private_copy()?;
        Ok(other)
    }

    fn keep_returned(&mut self, decided: &Decided) -> Result<Option<String>> {
        let returned = decided.returned().into_iter().map(|(path, _)| (path, Disposition::Dropped));
        let returned: PathMap<Disposition> = returned.collect();
        if returned.is_empty() {
            return Ok(None);
        }
        // A change may be in the way in any folder.
        self.list(Listing::All)?;
        let Stage { manifest, folder, .. } = &decided.after;
        let is_returned = |folder: &&_| !decided.before.manifest.repositories.contains(folder);
        let repositories = PathSet::of(manifest.repositories.paths().filter(is_returned));
        let mut refs = manifest.refs.clone();
        refs.retain(|path, _| repositories.covers(path));
        let changeset = Changeset::new(manifest, &returned, refs, &repositories);

        // With this record, a try that follows a kill goes on, and does not take its own work for an obstacle.
        let record = folder.join(CHANGESET);
        if may_exist(&record)
            || (!self.is_running && changeset.check_put_back(&self.manifest).is_ok())
        {
            record::save(&record, &changeset, Durability::Synced)?;
            changeset.put_back(self, folder)?;
            return Ok(None);
        }

        let name = Self::name_for_run();
        record::save(&folder.join(MANIFEST), &changeset.into_manifest(), Durability::Synced)?;
        decided.after.mark_unswept().at("write to", folder)?;
        record::rename(folder, &self.folder.with_file_name(&name), Durability::Synced)?;
        Ok(Some(name))
    }
}
