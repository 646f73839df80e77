//! Keeping some changes from a run, without dropping them.

use std::path::{Path, PathBuf};

use super::changeset::Changeset;
use super::discard::changeset;
use super::journal::CHANGESET;
use crate::Stage;
use crate::error::{At, Result};
use crate::files::remove_all;
use crate::record::{self, Durability};
use crate::review::Review;
use crate::review::selection::Selection;
use crate::stage::{ASIDE, MANIFEST};

impl Review {
    /// The paths that [`Self::set_aside`] would take out although staged git state may name them.
    pub fn aside_from_git(&self) -> Vec<PathBuf> {
        let carried =
            self.carried.values().flatten().map(|carried| &carried.path).collect::<Vec<_>>();
        let has_git = self.items.iter().any(|item| item.repository.is_some());
        let aside = self.items.iter().enumerate().filter(|(_, item)| {
            has_git && item.mark.as_ref().is_some_and(|mark| mark.is_set_aside)
        });
        let is_known = |index: usize, path: &PathBuf| {
            carried.contains(&path) || self.entry(index).base.stat.is_some()
        };
        aside
            .filter(|(index, item)| is_known(*index, &item.path))
            .map(|(_, item)| item.path.clone())
            .collect()
    }

    /// Takes out the changes that no later run may obey. They come back with [`Stage::take_back`],
    /// or when the stage is next opened.
    pub fn set_aside(self) -> Result<Stage> {
        let is_aside =
            |&item: &usize| self.items[item].mark.as_ref().is_some_and(|mark| mark.is_set_aside);
        let selection = Selection::from_items((0..self.items.len()).filter(is_aside));
        if selection.items().next().is_none() {
            return Ok(self.into_stage());
        }
        let changeset = changeset(&self, &selection);
        let mut stage = self.into_stage();
        let folder = stage.folder.join(ASIDE);
        std::fs::create_dir_all(&folder).at("make", &folder)?;
        record::save(&folder.join(CHANGESET), &changeset, Durability::Synced)?;
        changeset.take_out(&mut stage, &folder)?;
        Ok(stage)
    }
}

impl Stage {
    /// The paths that are set aside now.
    pub(crate) fn paths_aside(&self) -> Result<Vec<PathBuf>> {
        let changeset = record::load::<Changeset>(&self.folder.join(ASIDE).join(CHANGESET))?;
        Ok(changeset.map(|changeset| changeset.leaving()).unwrap_or_default())
    }

    /// Puts back what was set aside. Where a run has staged something else since, the older version
    /// moves to a new stage, whose name is returned.
    pub fn take_back(&mut self) -> Result<Option<String>> {
        let folder: &Path = &self.folder.join(ASIDE);
        if let Some(mut changeset) = record::load::<Changeset>(&folder.join(CHANGESET))? {
            let replaced = changeset.yield_to(&self.manifest);
            changeset.put_back(self, folder)?;
            if !replaced.is_empty() {
                let name = Self::name_for_run();
                record::save(
                    &folder.join(MANIFEST),
                    &replaced.into_manifest(),
                    Durability::Synced,
                )?;
                record::rename(folder, &self.folder.with_file_name(&name), Durability::Synced)?;
                return Ok(Some(name));
            }
            // This goes first, so that a kill cannot leave a record without its content.
            remove_all(&folder.join(CHANGESET)).at("remove", folder)?;
        }
        remove_all(folder).at("remove", folder).map(|()| None)
    }
}
