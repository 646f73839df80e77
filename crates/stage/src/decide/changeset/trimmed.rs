//! Discards some of a file's hunks. Its entry stays in the stage, and its whole version goes to the journal.

use std::io::{self, Write};
use std::path::Path;

use rustix::fs::RenameFlags;

use super::Changeset;
use crate::error::{At, Error, Result};
use crate::files::{FileStat, Tree};
use crate::manifest::Manifest;
use crate::path_map::PathMap;
use crate::record::Bytes;
use crate::stage::{Stage, TREE};
use crate::text::LARGEST_TEXT;

impl Changeset {
    /// Adds files of `manifest` that are to stay staged with this content.
    pub(in crate::decide) fn add_trimmed(
        &mut self,
        manifest: &Manifest,
        contents: &PathMap<Bytes>,
    ) {
        for (path, entry) in manifest.entries.iter() {
            if let Some(content) = contents.get(path) {
                self.trimmed.insert(path, (entry.clone(), content.clone()));
            }
        }
    }

    pub(in crate::decide) fn trims(&self, path: &Path) -> bool {
        self.trimmed.contains(path)
    }

    /// Moves each such file to the folder `store`, and stages what is left of it.
    pub(super) fn trim(&self, stage: &mut Stage, store: &Path) -> io::Result<()> {
        let from = Tree::open_or_create(&stage.folder.join(TREE))?;
        let to = Tree::open_or_create(&store.join(TREE))?;
        for (path, (entry, Bytes(content))) in self.trimmed.iter() {
            let Some(whole) = entry.staged else { continue };
            // An earlier try may have moved it, and begun the new one.
            if !to.has(path) && from.has(path) {
                to.make_parents(path, &from)?;
                from.rename(path, &to, path, RenameFlags::empty())?;
            }
            from.remove(path)?;
            let mut file = from.create(path)?;
            file.write_all(content)?;
            from.set_mode(path, whole.unlocked_mode())?;
            file.sync_all()?;
            if let Some(own) = stage.manifest.entries.get_mut(path) {
                own.staged = from.stat(path)?.map(|rest| FileStat { mode: whole.mode, ..rest });
            }
        }
        Ok(())
    }

    /// Checks that each such file is still what was left of it.
    pub(in crate::decide) fn check_trimmed(&self, stage: &Stage) -> Result<()> {
        for (path, (entry, Bytes(content))) in self.trimmed.iter() {
            let has_same_base = stage
                .manifest
                .entries
                .get(path)
                .is_some_and(|own| own.base.digest == entry.base.digest);
            let staged = stage.tree()?.read(path, LARGEST_TEXT).at("read the staged", path)?;
            if !has_same_base || staged.as_ref() != Some(content) {
                return Err(Error::Restaged(path.to_owned()));
            }
        }
        Ok(())
    }

    /// Gives `manifest` the entries of their whole versions again.
    pub(super) fn restore_trimmed_entries(&self, manifest: &mut Manifest) {
        manifest
            .entries
            .extend(self.trimmed.iter().map(|(path, (entry, _))| (path, entry.clone())));
    }

    /// Moves their whole versions back, unless an earlier try has.
    pub(super) fn move_trimmed_back(&self, from: &Tree, to: &Tree) -> io::Result<()> {
        for path in self.trimmed.paths().filter(|path| from.has(path)) {
            from.rename(path, to, path, RenameFlags::empty())?;
        }
        Ok(())
    }
}
