//! Keeps the trees that have unlisted folders out of a run's upper layer.
//!
//! Only a walk could tell what a run has changed in its upper layer. So for the length of a run, each
//! such tree is moved to a layer between that and the live files. The kernel then copies up whatever the
//! run writes there, and a folder that the upper layer lacks is untouched. The sweep after the run merges
//! the two again, by renames that can be repeated after a kill.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::RenameFlags;

use crate::error::{At, Result};
use crate::files::{Tree, remove_all};
use crate::path_map::PathSet;
use crate::stage::{LOWER, Stage, TREE};

impl Stage {
    /// Lists each tree that a run with these `roots` cannot be given as a lower layer, and could write to.
    pub(crate) fn list_immovable(&mut self, roots: &PathSet, has_overlay: bool) -> Result<()> {
        let entries = self.manifest.entries.iter();
        let locked =
            PathSet::of(entries.filter(|(_, entry)| entry.is_locked()).map(|(path, _)| path));
        self.list_trees(|top, _| {
            let has_root_inside = roots.within(top).next().is_some();
            // Nothing can be moved into or out of a locked folder.
            let is_locked = locked.covers(top) || locked.has_below(top);
            has_root_inside || (roots.covers(top) && (is_locked || !has_overlay))
        })
    }

    /// Moves the trees in `roots` that have unlisted folders to the lower layer.
    pub(crate) fn move_to_lower_layer(&self, roots: &PathSet) -> Result<()> {
        for top in self.manifest.unlisted.paths().filter(|top| roots.covers(top)) {
            self.move_down(top).at("prepare the staged", top)?;
        }
        Ok(())
    }

    fn move_down(&self, top: &Path) -> io::Result<()> {
        let upper = Tree::at(&self.folder.join(TREE))?;
        let lower = Tree::open_or_create(&self.folder.join(LOWER))?;
        lower.make_parents(top, &upper)?;
        let rename = || upper.rename(top, &lower, top, RenameFlags::NOREPLACE);
        keeping_time_of(&upper, top.parent().unwrap_or(top), rename)
    }

    /// Makes the stage's tree what its run saw, and removes the lower layer. The run has been scanned, so
    /// nothing is locked, and its manifest is stored.
    pub(crate) fn merge_lower_layer(&self) -> Result<()> {
        let folder = self.folder.join(LOWER);
        let lower = match Tree::at(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened.at("open", &folder)?,
        };
        let upper = Tree::open_or_create(&self.folder.join(TREE)).at("open", &self.folder)?;
        let layers = Layers { upper, lower };
        layers.merge_in(Path::new("/")).at("tidy", &folder)?;
        remove_all(&folder).at("tidy", &folder)
    }
}

struct Layers {
    upper: Tree,
    lower: Tree,
}

impl Layers {
    /// Moves to the upper layer all that the lower one shows in `folder`, which both have.
    ///
    /// What the upper layer hides stays behind. Its whiteouts and marks are swept only once the lower
    /// layer is gone, so a second try comes to the same.
    fn merge_in(&self, folder: &Path) -> io::Result<()> {
        let mut shown = Vec::new();
        for path in self.lower.children(folder)? {
            match self.upper.stat(&path)? {
                None => shown.push(path),
                Some(upper) => {
                    let is_merged = upper.is_folder()
                        && !self.upper.has_opaque_mark(&path)
                        && self.lower.has_folder(&path);
                    if is_merged {
                        self.merge_in(&path)?;
                    }
                }
            }
        }
        if shown.is_empty() {
            return Ok(());
        }
        keeping_time_of(&self.upper, folder, || {
            for path in &shown {
                self.lower.rename(path, &self.upper, path, RenameFlags::NOREPLACE)?;
            }
            Ok(())
        })
    }
}

/// Calls `change`, and then gives `folder` its mtime back. Build tools go by that.
fn keeping_time_of(
    tree: &Tree,
    folder: &Path,
    change: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let folder = File::from(tree.open_folder(folder)?);
    let modified = folder.metadata()?.modified()?;
    change()?;
    folder.set_modified(modified)
}
