//! Gives a run its own copy of each stack of reftables.
//!
//! Git deletes tables as it compacts them, so a staged `tables.list` would soon name live ones that
//! are gone. Each run therefore gets a copy of the live stack, with the staged changes as one more
//! table on top.

use std::io::{self, Write};
use std::path::Path;

use super::objects::StagedObjects;
use super::record::RepositoryRecord;
use super::ref_edits::RefEdits;
use super::ref_files::{Format, RefFiles};
use super::refs::Refs;
use super::starting_refs::StartingRefs;
use crate::Stage;
use crate::error::{At, Result};
use crate::files::Tree;

/// Puts a copy of each stack that `starting_refs` has in the stage's tree.
pub(crate) fn copy_stacks(stage: &Stage, starting_refs: &StartingRefs, live: &Tree) -> Result<()> {
    for (common_folder, snapshot) in starting_refs.iter() {
        let has_stack = snapshot.live.table_lists().next().is_some();
        if has_stack {
            let tree = stage.tree()?;
            let copier = StackCopier { stage, tree: &tree, live, common_folder };
            copier.copy(&snapshot.live).at("copy the refs of", common_folder)?;
        }
    }
    Ok(())
}

/// Writes the stacks of one repository into the stage's `tree`.
struct StackCopier<'a> {
    stage: &'a Stage,
    tree: &'a Tree,
    live: &'a Tree,
    common_folder: &'a Path,
}

impl StackCopier<'_> {
    fn copy(&self, live_files: &RefFiles) -> io::Result<()> {
        for (path, content) in live_files.iter() {
            self.write(path, content)?;
        }
        if let Some(record) = self.stage.manifest.repositories.get(self.common_folder) {
            self.append_staged_changes(live_files, record)?;
        }
        Ok(())
    }

    /// Adds a table with what earlier runs did to each stack that they changed.
    fn append_staged_changes(
        &self,
        live_files: &RefFiles,
        record: &RepositoryRecord,
    ) -> io::Result<()> {
        let Self { stage, tree, common_folder, .. } = *self;
        let format = Format::read_live(common_folder)?;
        let live_refs = Refs::parse(live_files, common_folder, format)?;

        let mut edits = RefEdits::default();
        for (path, change) in stage.manifest.refs.below(common_folder) {
            // A submodule's refs are below this folder too.
            let owner = stage.manifest.repositories.enclosing(path);
            if owner.is_some_and(|(owner, _)| owner == common_folder) {
                edits.refs.insert(path, change.staged.clone());
            }
        }
        edits.set_reflogs(common_folder, &record.reflogs, &live_refs);

        // The objects only serve to peel tags. A damaged pack is the adoption's to report.
        let objects = StagedObjects::open(stage, tree, common_folder, format.hash, true).objects;
        for (path, content) in
            edits.applied_to(live_files, &live_refs, common_folder, format, &objects).iter()
        {
            if live_files.get(path) != Some(content) {
                self.write(path, content)?;
            }
        }
        Ok(())
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let parent = path.parent().unwrap_or(path);
        let nearest_entry = self.stage.manifest.entries.enclosing(parent);
        // An earlier run has deleted this working tree, or the whole repository.
        if nearest_entry.is_some_and(|(_, entry)| !entry.is_staged_folder()) {
            return Ok(());
        }

        self.tree.make_folders(parent, self.live)?;
        self.tree.remove(path)?;
        self.tree.create(path)?.write_all(content)?;
        let mode = self.live.stat(path)?.map_or(0o644, |stat| stat.mode);
        self.tree.set_mode(path, mode)
    }
}
