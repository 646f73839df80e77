//! Gives the paths in unlisted folders their entries back.

use std::io;
use std::path::{Path, PathBuf};

use crate::baseline::Baseline;
use crate::error::{At, Result};
use crate::files::Tree;
use crate::ignored::Ignored;
use crate::manifest::{Base, Entry, Manifest, Unlisted};
use crate::stage::{LOWER, Stage, TREE};

/// Which ignored trees have to be listed path by path. Each other may stay as one sum.
#[derive(Clone, Copy, Debug)]
pub enum Listing<'a> {
    /// Every tree.
    All,
    /// The trees that one of these absolute paths is, or is in.
    Named(&'a [PathBuf]),
    /// Those, and the trees in one of these paths.
    Within(&'a [PathBuf]),
}

impl Listing<'_> {
    /// No tree.
    pub const NONE: Listing<'static> = Listing::Named(&[]);

    fn covers(self, top: &Path) -> bool {
        match self {
            Self::All => true,
            Self::Named(paths) => paths.iter().any(|path| path.starts_with(top)),
            Self::Within(paths) => {
                paths.iter().any(|path| path.starts_with(top) || top.starts_with(path))
            }
        }
    }
}

impl Stage {
    /// Lists the trees that `listing` asks for. This changes nothing that is stored.
    pub fn list(&mut self, listing: Listing) -> Result<()> {
        self.list_trees(|top, _| listing.covers(top))
    }

    /// Lists each tree that the live rules no longer ignore, since a checkpoint or an adoption takes those.
    pub(crate) fn list_unignored(&mut self) -> Result<()> {
        let project = self.project.clone();
        let roots = self.manifest.roots.clone();
        let ignored = Ignored::new(&project, &roots, &self.manifest.envelopes);
        self.list_trees(|top, _| !ignored.is_top(top))
    }

    /// Lists each tree that `is_wanted` picks, by its top and its unlisted part.
    pub(crate) fn list_trees(
        &mut self,
        is_wanted: impl Fn(&Path, &Unlisted) -> bool,
    ) -> Result<()> {
        // A private copy has no content for such a tree. Whoever makes one lists what it will need.
        if self.is_private_copy() {
            return Ok(());
        }
        let wanted = self.manifest.unlisted.iter().filter(|(top, tree)| is_wanted(top, tree));
        let tops: Vec<PathBuf> = wanted.map(|(top, _)| top.to_owned()).collect();
        for top in tops {
            let content = self.layer_with(&top).at("list the staged", &top)?;
            self.list_in(&top, &content, |_| true)?;
        }
        Ok(())
    }

    /// Lists the folders that the run has written in or removed, and those that its `baseline` has paths of.
    /// What stays unlisted is as it was before the run.
    pub(crate) fn list_touched(&mut self, baseline: &Baseline) -> Result<()> {
        let tops: Vec<PathBuf> = self.manifest.unlisted.paths().map(Path::to_owned).collect();
        if tops.is_empty() {
            return Ok(());
        }
        let merged = self.tree()?;
        for top in tops {
            // A tree that is not in the lower layer is under none of the run's roots.
            let Some(lower) = self.lower_layer_with(&top).at("list the staged", &top)? else {
                continue;
            };
            let is_touched = |folder: &Path| {
                merged.lower_showing(folder).is_none()
                    || baseline.paths.within(folder).next().is_some()
            };
            self.list_in(&top, &lower, is_touched)?;
        }
        Ok(())
    }

    /// Lists each unlisted folder of the tree `top` that `is_wanted` picks, and then each folder in that.
    fn list_in(
        &mut self,
        top: &Path,
        content: &Tree,
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let mut tree = self.manifest.unlisted.remove(top).expect("the tree has unlisted folders");
        let folders = std::mem::take(&mut tree.folders);
        let mut pending: Vec<PathBuf> = folders.paths().map(Path::to_owned).collect();
        while let Some(folder) = pending.pop() {
            if is_wanted(&folder) {
                let inside = list_folder(&mut self.manifest, &mut tree, content, &folder);
                pending.extend(inside.at("list the staged", &folder)?);
                self.has_listed_more = true;
            } else {
                tree.folders.insert(folder, ());
            }
        }
        if !tree.folders.is_empty() {
            self.manifest.unlisted.insert(top, tree);
        }
        Ok(())
    }

    /// Opens the layer that has the tree `top` as the manifest counts it.
    fn layer_with(&self, top: &Path) -> io::Result<Tree> {
        match self.lower_layer_with(top)? {
            Some(lower) => Ok(lower),
            None => Tree::at(&self.folder.join(TREE)),
        }
    }

    fn lower_layer_with(&self, top: &Path) -> io::Result<Option<Tree>> {
        let lower = match Tree::at(&self.folder.join(LOWER)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        Ok(lower.stat(top)?.map(|_| lower))
    }
}

/// Makes an entry for each path directly in `folder`. Returns the folders among those.
fn list_folder(
    manifest: &mut Manifest,
    tree: &mut Unlisted,
    content: &Tree,
    folder: &Path,
) -> io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for path in content.children(folder)? {
        let Some(staged) = content.stat(&path)? else { continue };
        tree.subtract(&staged);
        if staged.is_folder() {
            folders.push(path.clone());
        }
        manifest.entries.insert(path, Entry { staged: Some(staged), base: Base::default() });
    }
    Ok(folders)
}
