//! Brings a stage's tree in line with its manifest. Doing so twice is harmless, so a kill is too.

use std::io;
use std::path::Path;

use super::FLOW;
use super::{BASES, MODES, OUTLINE, SNAPSHOT, Stage, TREE, UNSWEPT, WORK};
use crate::error::{At, Result};
use crate::files::{Next, Tree, open_live, remove_all};
use crate::manifest::{Conflict, Manifest};
use crate::overlay;

impl Stage {
    /// Removes all that the manifest does not list, and all that only a run needs.
    pub(crate) fn sweep(&self) -> Result<()> {
        if self.is_empty() {
            self.remove_own(&[TREE, BASES, OUTLINE])?;
        } else {
            self.sweep_tree()?;
        }
        // The marker goes last, so that a kill before that leads to another sweep.
        self.remove_own(&[WORK, MODES, SNAPSHOT, FLOW, UNSWEPT])
    }

    fn remove_own(&self, names: &[&str]) -> Result<()> {
        for name in names {
            remove_all(&self.folder.join(name)).at("tidy", &self.folder)?;
        }
        Ok(())
    }

    fn sweep_tree(&self) -> Result<()> {
        let tree = self.tree()?;
        let live = open_live()?;

        let top = Path::new("/");
        let swept = tree.walk_paths(top, &mut |path| {
            if path == top { Ok(Next::Descend) } else { sweep_path(&self.manifest, &tree, path) }
        });
        swept.at("tidy", &self.folder)?;

        // The manifest can list folders that no run has written in, such as those between two roots.
        for (path, entry) in self.manifest.entries.iter() {
            if entry.is_staged_folder() {
                tree.make_folders(path, &live).at("tidy the staged", path)?;
            }
        }
        Ok(())
    }
}

/// Removes `path` if the manifest has no content for it, and otherwise unlocks it.
fn sweep_path(manifest: &Manifest, tree: &Tree, path: &Path) -> io::Result<Next> {
    let entry = manifest.entries.get(path);

    // The folders above the roots have no entries.
    if entry.is_none() && manifest.roots.has_below(path) {
        return Ok(Next::Descend);
    }
    let (Some(entry), Some(staged)) = (entry, entry.and_then(|entry| entry.staged)) else {
        tree.remove(path)?;
        return Ok(Next::Skip);
    };

    // Any other file has its mode from the manifest already, and is not worth a `stat`.
    if (staged.is_folder() || staged.locked_mode().is_some())
        && let Some(found) = tree.stat(path)?
        && found.mode != staged.unlocked_mode()
    {
        tree.set_mode(path, staged.unlocked_mode())?;
    }

    // What is in a folder past the limits has no entries, and is kept all the same.
    if !staged.is_folder() || entry.base.conflict == Some(Conflict::TooDeep) {
        return Ok(Next::Skip);
    }

    // The manifest lists what a replaced folder hides, and a file made live later is not hidden.
    overlay::clear_opaque(tree, path)?;
    Ok(Next::Descend)
}
