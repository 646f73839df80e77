//! Brings a stage's tree in line with its manifest. Doing so twice is harmless, so a kill is too.

use std::io;
use std::path::Path;

use super::FLOW;
use super::{BASES, LOWER, MODES, OUTLINE, SNAPSHOT, Stage, TREE, UNSWEPT, WALKS};
use crate::error::{At, Result};
use crate::files::{Next, Tree, open_live, remove_all};
use crate::manifest::{Conflict, Manifest};
use crate::overlay;
use crate::path_map::is_below;
use crate::work_folders::release_work_folders;

impl Stage {
    /// Removes all that the manifest does not list, and all that only a run needs.
    pub(crate) fn sweep(&self) -> Result<()> {
        if self.is_empty() {
            self.remove_own(&[LOWER, BASES, OUTLINE, WALKS])?;
            self.empty_tree().at("tidy", &self.folder)?;
        } else {
            self.merge_lower_layer()?;
            self.sweep_tree()?;
        }
        release_work_folders(&self.folder).at("tidy", &self.folder)?;
        // The marker goes last, so that a kill before that leads to another sweep.
        self.remove_own(&[MODES, SNAPSHOT, FLOW, UNSWEPT])
    }

    fn remove_own(&self, names: &[&str]) -> Result<()> {
        for name in names {
            remove_all(&self.folder.join(name)).at("tidy", &self.folder)?;
        }
        Ok(())
    }

    /// Removes all of the tree but the folders that lead to the workspace. The next run needs those again.
    fn empty_tree(&self) -> io::Result<()> {
        let tree = match Tree::at(&self.folder.join(TREE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            opened => opened?,
        };
        let workspace = &self.project.workspace;
        tree.walk_paths(Path::new("/"), &mut |path| {
            let leads_there = is_below(workspace, path)
                && tree
                    .stat(path)?
                    .is_some_and(|stat| stat.is_folder() && stat.locked_mode().is_none())
                && !overlay::is_opaque(&tree, path);
            if leads_there {
                return Ok(Next::Descend);
            }
            tree.remove(path)?;
            Ok(Next::Skip)
        })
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
    Ok(if manifest.unlisted.has_folder(path) { Next::Skip } else { Next::Descend })
}
