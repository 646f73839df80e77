//! Gives a stage another manifest, with new content for some paths, in one step.
//!
//! The new content waits in a stage of its own. Renaming that to `incoming` is the commit point. The rest
//! is renames too, which can be repeated after a kill, and which need no room on the disk.

use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::RenameFlags;

use super::bases::move_bases;
use super::{INCOMING, MANIFEST, Stage, TREE, UNSWEPT};
use crate::error::{At, Result};
use crate::files::{Tree, may_exist, open_live, remove_all};
use crate::manifest::Manifest;
use crate::path_map::{PathSet, is_below};
use crate::record::{self, Durability};

/// The record of the paths whose content comes in. Without it, what is left of `incoming` means nothing.
const MOVED: &str = "moved";

/// A stage's new manifest and content, which have yet to come in.
pub struct Incoming {
    folder: PathBuf,
}

impl Incoming {
    /// Gives them to the `stage` that they were prepared for. After a kill, that has all of them or none.
    pub fn commit(self, stage: &mut Stage) -> Result<()> {
        record::rename(&self.folder, &stage.folder.join(INCOMING), Durability::Synced)?;
        stage.finish_incoming()
    }
}

impl Stage {
    /// Prepares to make `manifest` the stage's, with the content of the `moved` paths from `source`, which
    /// is used up.
    pub(crate) fn prepare_incoming(
        &self,
        manifest: &Manifest,
        source: &Self,
        moved: &PathSet,
    ) -> Result<Incoming> {
        // Whatever needs room comes before the commit point: the folders, and each record.
        let tree = source.tree()?;
        let live = open_live()?;
        for (path, entry) in manifest.entries.iter() {
            if entry.is_staged_folder() && !tree.has_folder(path) {
                tree.remove(path)
                    .and_then(|()| tree.make_folders(path, &live))
                    .at("stage", path)?;
            }
        }
        self.tree()?;
        record::save(&source.folder.join(MANIFEST), manifest, Durability::Synced)?;
        record::save(&source.folder.join(MOVED), moved, Durability::Synced)?;
        self.mark_unswept().at("write to", &self.folder)?;
        Ok(Incoming { folder: source.folder.clone() })
    }

    /// Finishes what [`Incoming::commit`] has begun, if it has.
    pub(crate) fn finish_incoming(&mut self) -> Result<()> {
        let incoming = self.folder.join(INCOMING);
        if !may_exist(&incoming) {
            return Ok(());
        }
        if let Some(manifest) = record::load::<Manifest>(&incoming.join(MANIFEST))?
            && let Some(moved) = record::load::<PathSet>(&incoming.join(MOVED))?
        {
            let from = Tree::at(&incoming.join(TREE)).at("open", &incoming)?;
            move_in(&manifest, &moved, &from, &self.tree()?).at("move changes to", &self.folder)?;
            move_bases(&incoming, &self.folder).at("move changes to", &self.folder)?;
            record::rename(
                &incoming.join(MANIFEST),
                &self.folder.join(MANIFEST),
                Durability::Synced,
            )?;
            self.manifest = manifest;
        }
        if self.is_empty() {
            remove_all(&self.folder.join(MANIFEST)).at("tidy", &self.folder)?;
        }
        remove_all(&incoming).at("tidy", &self.folder)?;
        if may_exist(&self.folder.join(UNSWEPT)) { self.sweep() } else { Ok(()) }
    }
}

fn move_in(manifest: &Manifest, moved: &PathSet, from: &Tree, to: &Tree) -> io::Result<()> {
    let mut last_moved: Option<&Path> = None;
    for (path, entry) in manifest.entries.iter() {
        if last_moved.is_some_and(|folder| is_below(path, folder)) {
            continue;
        }
        let is_wanted =
            if entry.is_staged_folder() { !to.has_folder(path) } else { moved.contains(path) };
        // An earlier try may have moved it.
        if !is_wanted || !from.has(path) {
            continue;
        }
        // The folders above a root have no entries, and come with it.
        let top = path.ancestors().take_while(|above| !to.has_folder(above)).last().unwrap_or(path);
        to.remove(top)?;
        from.rename(top, to, top, RenameFlags::empty())?;
        last_moved = Some(top);
    }
    Ok(())
}
