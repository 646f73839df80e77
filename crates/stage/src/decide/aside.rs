//! Keeps some changes from a run without dropping them.
//!
//! An agent's settings that one run has staged must not steer the next, so they wait in the stage's
//! `aside` folder meanwhile. An ignored tree that is out of date moves to a stage of its own.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::changeset::{CHANGESET, Changeset};
use super::discard::dropping;
use crate::error::{At, Result};
use crate::files::remove_all;
use crate::record::{self, Durability};
use crate::review::{Item, Review};
use crate::stage::{ASIDE, MANIFEST, Stage};

impl Review {
    /// Lists the paths that [`Self::set_aside`] would take out although staged git state may name them.
    pub fn aside_from_git(&self) -> Vec<PathBuf> {
        if self.items.iter().all(|item| item.repository.is_none()) {
            return Vec::new();
        }
        let carried: HashSet<&PathBuf> =
            self.carried.values().flatten().map(|carried| &carried.path).collect();

        let mut paths = Vec::new();
        for index in self.selection_where(Item::is_set_aside).items() {
            let path = &self.items[index].path;
            // Git may track any file that existed before the run.
            if carried.contains(path) || self.entry(index).base.stat.is_some() {
                paths.push(path.clone());
            }
        }
        paths
    }

    /// Lists the paths that [`Self::set_aside`] would take out.
    pub fn paths_to_set_aside(&self) -> Vec<PathBuf> {
        let items = self.items.iter().filter(|item| item.is_set_aside());
        items.map(|item| item.path.clone()).collect()
    }

    /// Takes out the changes that no later run may obey. They come back with [`Stage::take_back`],
    /// or when the stage is next opened.
    pub fn set_aside(self) -> Result<Stage> {
        let selection = self.selection_where(Item::is_set_aside);
        if selection.is_empty() {
            return Ok(self.into_stage());
        }
        let changeset = dropping(&self, &selection);
        let mut stage = self.into_stage();

        // The record goes first, so that after a kill at any point there is one to put all back by.
        let folder = stage.folder.join(ASIDE);
        fs::create_dir_all(&folder).at("make", &folder)?;
        record::save(&folder.join(CHANGESET), &changeset, Durability::Synced)?;

        changeset.take_out(&mut stage, &folder)?;
        Ok(stage)
    }

    /// Moves everything in these ignored trees to a new stage in the empty folder `other`.
    pub fn move_trees(self, trees: &[PathBuf], other: &Path) -> Result<Stage> {
        let is_moved = |top: &Path| trees.iter().any(|tree| tree == top);
        let selection = self.selection_where(|item| item.ignored.as_deref().is_some_and(is_moved));
        let changeset = dropping(&self, &selection);
        self.refuse_unlisted(|path| changeset.takes(path))?;
        let mut stage = self.into_stage();

        changeset.take_out(&mut stage, other)?;
        record::save(&other.join(MANIFEST), &changeset.into_manifest(), Durability::Synced)?;
        Ok(stage)
    }
}

impl Stage {
    /// Lists the paths that are set aside now.
    pub(crate) fn paths_aside(&self) -> Result<Vec<PathBuf>> {
        match record::load::<Changeset>(&self.original_folder().join(ASIDE).join(CHANGESET))? {
            Some(changeset) => Ok(changeset.leaving_paths()),
            None => Ok(Vec::new()),
        }
    }

    /// Puts back what was set aside. Where a run has staged something else since, the older version
    /// moves to a new stage, whose name is returned.
    pub fn take_back(&mut self) -> Result<Option<String>> {
        let folder = self.folder.join(ASIDE);
        let changeset_file = folder.join(CHANGESET);

        if let Some(mut changeset) = record::load::<Changeset>(&changeset_file)? {
            let overtaken = changeset.split_off_overtaken(&self.manifest);
            changeset.put_back(self, &folder)?;

            // The folder has the rest of the content in its tree, so a manifest makes it a stage.
            if !overtaken.is_empty() {
                let name = Self::name_for_run();
                let manifest = overtaken.into_manifest();
                record::save(&folder.join(MANIFEST), &manifest, Durability::Synced)?;
                record::rename(&folder, &self.folder.with_file_name(&name), Durability::Synced)?;
                return Ok(Some(name));
            }

            // This goes first, so that a kill cannot leave a record without its content.
            remove_all(&changeset_file).at("remove", &folder)?;
        }

        remove_all(&folder).at("remove", &folder)?;
        Ok(None)
    }
}
