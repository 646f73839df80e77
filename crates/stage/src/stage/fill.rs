//! Makes a stage from a manifest whose content is elsewhere: in a checkpoint, or in another stage.

use std::path::{Path, PathBuf};

use super::{ASIDE, Stage};
use crate::error::{At, Result};
use crate::files::{Copier, FileStat, Linking, Tree, Unsynced, open_live};
use crate::manifest::{Conflict, Manifest};
use crate::path_map::PathSet;

/// Puts one file, symlink or FIFO in a tree, as its `stat` says, and adds it to what has to be synced.
type WriteEntry<'a> = &'a mut dyn FnMut(&Tree, &Path, &FileStat, &mut Unsynced) -> Result<()>;

impl Stage {
    /// Gives this stage, which is empty, the changes of `manifest`.
    pub(crate) fn fill(&mut self, mut manifest: Manifest, write: WriteEntry) -> Result<()> {
        let tree = self.tree()?;
        let live = open_live()?;
        let mut unsynced = Unsynced::default();
        for (path, entry) in manifest.entries.iter_mut() {
            let Some(staged) = entry.staged else { continue };
            if staged.is_folder() {
                let made = tree.make_folders(path, &live);
                made.and_then(|()| tree.set_mode(path, staged.unlocked_mode())).at("copy", path)?;
                continue;
            }
            write(
                &tree,
                path,
                &FileStat { mode: staged.unlocked_mode(), ..staged },
                &mut unsynced,
            )?;
            // A run's scan knows the file by its inode and times.
            let copy = tree.stat(path).at("copy", path)?;
            entry.staged = copy.map(|copy| FileStat { mode: staged.mode, ..copy });
        }
        unsynced.sync().at("sync", &self.folder)?;
        self.manifest = manifest;
        if self.is_empty() { Ok(()) } else { self.save_manifest() }
    }

    /// Makes a copy of this stage in `folder`, which has none. Returns it, with the paths that it lacks
    /// because a run was writing to them, or they are nested too deep.
    pub fn copy_to(&self, folder: &Path) -> Result<(Self, Vec<PathBuf>)> {
        let original = if self.is_empty() { open_live()? } else { self.tree()? };
        let lacking = self.manifest.entries.iter().filter(|(path, entry)| {
            let is_uncopied = entry.is_staged_non_folder() && !original.has(path);
            let is_repository = entry.is_staged_folder() && path.ends_with(".git");
            entry.base.conflict == Some(Conflict::TooDeep)
                || (self.mid_write.contains(path) && (is_uncopied || is_repository))
        });
        let lacking = PathSet::of(lacking.map(|(path, _)| path));
        let manifest = self.manifest.without(&lacking);

        let mut copy = Self::read(folder, self.project.clone())?;
        copy.fill(manifest, &mut |tree, path, staged, unsynced| {
            let mut copier = Copier { from: &original, to: tree, unsynced };
            copier.copy_entry(path, staged, path).at("copy the staged", path)
        })?;
        self.share_bases(&copy.manifest, folder).at("keep the bases in", folder)?;
        self.copy_aside(&mut copy)?;
        Ok((copy, lacking.paths().map(Path::to_owned).collect()))
    }

    /// Gives `copy` the changes that are kept from the run which has this stage.
    fn copy_aside(&self, copy: &mut Self) -> Result<()> {
        let aside = Path::new("/").join(ASIDE);
        let from = Tree::at(self.original_folder()).at("open", &self.folder)?;
        if !from.has(&aside) {
            return Ok(());
        }
        let to = Tree::at(&copy.folder).at("open", &copy.folder)?;
        let mut unsynced = Unsynced::default();
        let mut copier = Copier { from: &from, to: &to, unsynced: &mut unsynced };
        copier.copy_tree(&aside, &aside, Linking::Never).at("copy", &self.folder)?;
        unsynced.sync().at("sync", &copy.folder)?;
        // Where the run has written the same setting again, its version is the one to copy.
        copy.take_back()?;
        Ok(())
    }
}
