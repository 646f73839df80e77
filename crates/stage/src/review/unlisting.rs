//! Decides which folders of an ignored tree need no entries for their content, and for how long.
//!
//! Such a folder is new, and so is all that is in it. None of that is held under the rules whose digest
//! is kept with it. A review that finds other rules, or a live folder in its place, lists it again.

use std::path::Path;

use super::Review;
use crate::error::{At, Result};
use crate::files::Tree;
use crate::ignored::Ignored;
use crate::manifest::Entry;
use crate::mark::RulesDigest;
use crate::path_map::{PathMap, PathSet};
use crate::stage::Stage;

/// A tree with fewer paths is scanned in about the time that moving it takes.
const FEWEST_PATHS: usize = 200;
/// Copying this many bytes takes about as long as scanning one path. Each run that writes to a file in a
/// lower layer has to copy it, so a tree whose largest file outweighs its paths stays as it is.
const BYTES_FOR_A_PATH: u64 = 256 << 10;

/// Lists each tree of `stage` whose unlisted folders may no longer be as harmless as they were.
pub(super) fn list_outdated(
    stage: &mut Stage,
    live: &Tree,
    ignored: &Ignored,
    rules_digest: RulesDigest,
) -> Result<()> {
    stage.list_trees(|top, tree| {
        let are_still_new = tree.folders.paths().all(|path| matches!(live.stat(path), Ok(None)));
        !(are_still_new && ignored.is_top(top) && tree.rules == rules_digest(top))
    })
}

impl Review {
    /// Returns the digest of the rules for each ignored tree that is worth unlisting.
    pub(super) fn trees_to_unlist(&self, rules_digest: RulesDigest) -> PathMap<String> {
        let mut trees = PathMap::default();
        for items in self.items.chunk_by(|one, other| one.ignored == other.ignored) {
            let Some(top) = items[0].ignored.as_deref() else { continue };
            let is_large =
                items.len() >= FEWEST_PATHS || self.stage.manifest.unlisted.contains(top);
            if is_large {
                trees.insert(top, rules_digest(top));
            }
        }
        trees
    }

    /// Whether [`Self::unlist`] would drop any entry.
    pub fn can_unlist(&self) -> bool {
        !self.folders_to_unlist().is_empty()
    }

    /// Stores the stage with as few entries as its ignored trees allow, and returns it. The caller holds
    /// the stage's lock, and no run is going.
    pub fn unlist(self) -> Result<Stage> {
        let plain = self.folders_to_unlist();
        let mut stage = self.into_stage();
        for (top, (folders, rules)) in plain.iter() {
            stage.manifest.unlist(top, folders, rules);
        }
        if !plain.is_empty() {
            stage.save_keeping_age()?;
        }
        Ok(stage)
    }

    /// Lists the folders to unlist in each tree that has any, with the digest of that tree's rules.
    fn folders_to_unlist(&self) -> PathMap<(PathSet, String)> {
        let trees = self.unlistable.iter().filter(|(top, _)| self.is_worth_moving(top));
        let mut plain: PathMap<_> =
            trees.map(|(top, rules)| (top, (self.plain_folders_in(top), rules.clone()))).collect();
        plain.retain(|_, (folders, _)| !folders.is_empty());
        plain
    }

    /// Whether the tree `top` can be a run's lower layer, and would not cost more as one than it saves.
    fn is_worth_moving(&self, top: &Path) -> bool {
        let manifest = &self.stage.manifest;
        let inside = || manifest.entries.within(top).map(|(_, entry)| entry);
        let above = top.ancestors().filter_map(|folder| manifest.entries.get(folder));
        if inside().chain(above).any(Entry::is_locked) {
            return false;
        }
        let paths = inside().count() + manifest.unlisted.get(top).map_or(0, |tree| tree.files);
        let largest = inside().filter_map(|entry| Some(entry.staged?.size)).max().unwrap_or(0);
        largest <= paths as u64 * BYTES_FOR_A_PATH
    }

    /// Finds the outermost folders of the tree `top` that have entries to lose, and only plain additions.
    fn plain_folders_in(&self, top: &Path) -> PathSet {
        let manifest = &self.stage.manifest;
        let records = manifest.repositories.within(top).map(|(path, _)| path);
        let mut needed =
            PathSet::of(records.chain(manifest.discarded.within(top).map(|(path, _)| path)));
        let marked = self.items[self.items_within(top)].iter().filter(|item| item.mark.is_some());
        needed.extend(marked.map(|item| (item.path.as_path(), ())));
        let others = manifest.entries.within(top).filter(|(_, entry)| !entry.is_plain_addition());
        needed.extend(others.map(|(path, _)| (path, ())));

        let mut folders = PathSet::default();
        for (path, entry) in manifest.entries.within(top) {
            let is_plain = entry.is_staged_folder()
                && !folders.covers(path)
                && manifest.entries.has_below(path)
                && needed.within(path).next().is_none()
                && matches!(self.live.stat(path), Ok(None))
                // An entry that names its live folder cannot be made again.
                && manifest.entries.below(path).all(|(_, entry)| entry.base.parent.is_none());
            if is_plain {
                folders.insert(path, ());
            }
        }
        folders
    }

    /// Fails if `is_taken` picks an unlisted folder. A decision would take that without judging its content.
    pub(crate) fn refuse_unlisted(&self, is_taken: impl Fn(&Path) -> bool) -> Result<()> {
        let Some(folder) = self.stage.manifest.unlisted.folders().find(|folder| is_taken(folder))
        else {
            return Ok(());
        };
        Err(std::io::Error::other("the stage was opened for other paths")).at("decide on", folder)
    }
}
