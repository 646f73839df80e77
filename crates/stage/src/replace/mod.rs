//! Replaces some of a stage's changes with those of another stage.
//!
//! This is how a stage is restored and forked, and how it gets new bases once a checkpoint of it has been
//! adopted. This file works out the new manifest, `restore` picks the paths for a restore, and the
//! stage's own `incoming` carries it out.

mod restore;

use std::collections::BTreeSet;
use std::path::Path;

pub use self::restore::{Restore, RestoreScope, RunLimits};
use crate::error::Result;
use crate::files::{FileStat, Tree, TreeFile, is_gits_index, is_same, open_live};
use crate::live_state::LiveState;
use crate::manifest::{Entry, Manifest};
use crate::path_map::{PathMap, PathSet};
use crate::stage::{Stage, StagedView};

/// A stage and the one that is to replace parts of it.
pub(crate) struct Replacement<'a> {
    current: &'a Stage,
    source: &'a Stage,
    current_tree: Tree,
    source_tree: Tree,
    live: Tree,
}

/// What a stage is to become.
pub(crate) struct Replaced {
    pub(crate) manifest: Manifest,
    /// The paths whose content comes from the other stage.
    pub(crate) moved: PathSet,
}

impl Stage {
    /// Takes all changes of `source`, which is used up, in place of its own.
    pub fn replace_with(&mut self, source: &Self) -> Result<()> {
        self.replace_where(source, &|_| true)
    }

    /// Does what [`Self::replace_with`] does, for the paths that `is_taken` picks. Of a git directory, that
    /// has to pick all of git's own files or none.
    pub(crate) fn replace_where(
        &mut self,
        source: &Self,
        is_taken: &dyn Fn(&Path) -> bool,
    ) -> Result<()> {
        let Replaced { manifest, moved } = Replacement::new(self, source)?.plan(is_taken);
        self.prepare_incoming(&manifest, source, &moved)?.commit(self)
    }
}

impl<'a> Replacement<'a> {
    pub(crate) fn new(current: &'a Stage, source: &'a Stage) -> Result<Self> {
        let live = open_live()?;
        Ok(Self {
            current,
            source,
            current_tree: current.tree()?,
            source_tree: source.tree()?,
            live,
        })
    }

    /// Lists each path at which either stage has a change.
    fn changed_paths(&self) -> BTreeSet<&'a Path> {
        let sides = [self.current, self.source];
        let entries = sides.into_iter().flat_map(|side| side.manifest.entries.iter());
        entries.filter(|(_, entry)| !entry.is_unchanged_folder()).map(|(path, _)| path).collect()
    }

    /// Whether a run would see the same at `path` with either stage.
    fn shows_the_same(&self, path: &Path) -> bool {
        let [current, source] =
            [self.current, self.source].map(|side| side.manifest.change_at(path));
        let (Some(current), Some(source)) = (current, source) else {
            return current.is_none() && source.is_none();
        };
        match (current.staged, source.staged) {
            (Some(own), Some(other)) => {
                let own = TreeFile { tree: &self.current_tree, stat: own };
                let other = TreeFile { tree: &self.source_tree, stat: other };
                // What cannot be compared is replaced.
                is_same(path, own, other).unwrap_or(false)
            }
            (own, other) => own.is_none() && other.is_none(),
        }
    }

    pub(crate) fn plan(&self, is_taken: &dyn Fn(&Path) -> bool) -> Replaced {
        let source = &self.source.manifest;
        let mut manifest = self.current.manifest.clone();
        let mut moved = PathSet::default();
        let mut taken = self.changed_paths();
        taken.retain(|path| is_taken(path));
        for &path in &taken {
            match source.change_at(path) {
                None => drop(manifest.entries.remove(path)),
                // Two indexes with the same entries can name other trees, whose objects may be about to go.
                Some(entry) if self.shows_the_same(path) && !is_gits_index(path) => {
                    manifest.entries.insert(path, self.with_better_base(path, entry));
                }
                Some(entry) => {
                    manifest.entries.insert(path, entry.clone());
                    moved.extend(entry.is_staged_non_folder().then_some((path, ())));
                }
            }
        }

        manifest.roots.insert_all(&source.roots);
        manifest.envelopes.insert_all(&source.envelopes);
        // What was held when it was written stays held, whichever stage it comes from.
        manifest.rules.add_all(&source.rules);
        take_where(&mut manifest.refs, &source.refs, is_taken);
        take_where(&mut manifest.repositories, &source.repositories, is_taken);
        take_where(&mut manifest.discarded, &source.discarded, is_taken);

        self.list_folders(&mut manifest, &taken);
        manifest.drop_dead_ends();
        moved
            .retain(|path, ()| manifest.entries.get(path).is_some_and(Entry::is_staged_non_folder));
        Replaced { manifest, moved }
    }

    /// Returns the entry for a path whose file stays. It keeps its own base if that is the live version.
    fn with_better_base(&self, path: &Path, from_source: &Entry) -> Entry {
        let manifest = &self.current.manifest;
        let own = manifest.entries.get(path).expect("both sides have a change");
        let current = StagedView { manifest, tree: &self.current_tree, live: &self.live };
        if current.live_state(path, own) == LiveState::Clean {
            return own.clone();
        }
        Entry { staged: own.staged, base: from_source.base.clone() }
    }

    /// Mends the places where the two stages meet. Each entry needs one for the folder above it, and
    /// whatever a run is to see needs a folder there.
    fn list_folders(&self, manifest: &mut Manifest, taken: &BTreeSet<&Path>) {
        // Each folder that has to be listed, and whether it has to be there for a run.
        let mut needed = PathMap::default();
        let mut add_above = |path: &Path, is_seen: bool| {
            for folder in path.ancestors().skip(1).filter(|folder| manifest.roots.covers(folder)) {
                if needed.get(folder).is_some_and(|&known| known || !is_seen) {
                    break;
                }
                needed.insert(folder, is_seen);
            }
        };
        for (path, entry) in manifest.entries.iter() {
            if !entry.is_unchanged_folder() {
                add_above(path, entry.staged.is_some());
            }
        }
        for path in taken {
            let is_back_to_live = !manifest.entries.contains(path) && self.live.has(path);
            if is_back_to_live && !self.source.manifest.hides_folder(path) {
                add_above(path, true);
            }
        }

        for (folder, &is_seen) in needed.iter() {
            let entry = manifest.entries.get(folder);
            if !entry.is_some_and(|entry| entry.is_staged_folder() || !is_seen) {
                manifest.entries.extend(self.entry_of_folder(folder).map(|entry| (folder, entry)));
            }
        }

        // These only led to changes that have gone, and their place is another's now.
        let is_cut_off = |path: &Path| path.parent().is_some_and(|up| manifest.hides_folder(up));
        let cut_off = manifest.entries.iter().filter(|(_, entry)| entry.is_unchanged_folder());
        let cut_off = PathSet::of(cut_off.map(|(path, _)| path).filter(|path| is_cut_off(path)));
        manifest.entries.retain(|path, _| !cut_off.contains(path));
    }

    /// Returns an entry that has a folder at `path`: the live one, or else that of either stage.
    fn entry_of_folder(&self, path: &Path) -> Option<Entry> {
        if let Some(live) = self.live.stat_if_visible(path).filter(FileStat::is_folder) {
            return Some(Entry::unchanged_folder(live));
        }
        let entries = [self.source, self.current].map(|side| side.manifest.entries.get(path));
        let mut entries = entries.into_iter().flatten();
        if let Some(entry) = entries.clone().find(|entry| entry.is_staged_folder()) {
            return Some(entry.clone());
        }
        // The live folder is away. What is in it is a conflict until it is back.
        let base = entries.find_map(|entry| entry.base.stat.filter(FileStat::is_folder))?;
        Some(Entry::unchanged_folder(base))
    }
}

/// Replaces the values at the paths that `is_taken` picks with those that `source` has there.
fn take_where<T: Clone>(
    map: &mut PathMap<T>,
    source: &PathMap<T>,
    is_taken: &dyn Fn(&Path) -> bool,
) {
    map.retain(|path, _| !is_taken(path));
    let taken = source.iter().filter(|(path, _)| is_taken(path));
    map.extend(taken.map(|(path, value)| (path, value.clone())));
}
