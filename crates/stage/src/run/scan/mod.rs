//! Reads what a run left in its stage's tree, and makes a manifest of it.
//!
//! This file walks the tree. For each path, `base` works out what it was changed from, and `classify`
//! whether it is a change at all.

mod base;
mod classify;
mod content;
mod databases;
mod modes;
mod visit;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use self::base::BaseFinder;
use self::classify::Classified;
pub(crate) use self::content::LARGEST_DIGESTED;
use self::modes::ModeLog;
use self::visit::{Live, Parent, Visit};
use super::census::{self, Written};
use super::start::Start;
use super::state::RunState;
use crate::error::{At, Result};
use crate::files::{FileStat, Kind, Tree, is_too_deep, open_live};
use crate::manifest::{Base, Conflict, Entry, Manifest};
use crate::path_map::PathSet;
use crate::stage::Stage;
use crate::staging_method::StagingMethod;
use crate::{git, overlay};

/// Which part of a run's tree is scanned, and what else is wanted of the scan.
#[derive(Default)]
pub(crate) struct ScanOptions<'a> {
    /// The paths to look at, with all that is in them. By default those are the run's roots.
    pub(crate) scope: Option<&'a PathSet>,
    /// The list to fill in with all that the run wrote.
    pub(crate) census: Option<&'a mut Vec<Written>>,
    /// If there is this list, the ignored folders that are staged are added to it, and not looked into.
    pub(crate) ignored_trees: Option<&'a mut PathSet>,
}

impl RunState {
    /// Makes the manifest that `stage` gets from what the run has left in its `tree`.
    pub(crate) fn scan(
        &self,
        stage: &Stage,
        tree: &Tree,
        options: ScanOptions,
    ) -> Result<Manifest> {
        let stage = self.as_of_now(stage, tree);
        let mut manifest = self.scan_files(&stage, tree, options)?;
        git::scan_repositories(&mut manifest, &stage, &self.start, tree)?;
        Ok(manifest)
    }

    /// Does all of [`Self::scan`] but for the refs of repositories.
    pub(super) fn scan_files(
        &self,
        stage: &Stage,
        tree: &Tree,
        options: ScanOptions,
    ) -> Result<Manifest> {
        let start = &self.start;
        let scope = options.scope.unwrap_or(&start.roots);
        let manifest = carried_over(stage, start, scope);
        let roots = manifest.roots.clone();
        let mut scan = Scan {
            stage,
            start,
            scope,
            tree,
            live: open_live()?,
            bases: BaseFinder::new(stage, self, tree, &roots)?,
            modes: ModeLog::load(&stage.folder)?,
            census: options.census,
            ignored_trees: options.ignored_trees,
            manifest,
        };
        for root in start.roots.paths() {
            // A root inside another is reached from that one.
            if !root.parent().is_some_and(|parent| start.roots.covers(parent)) {
                scan.visit_root(root, &roots)?;
            }
        }

        scan.keep_unmarked_deletions();
        databases::reconcile(&mut scan.manifest, tree, &scan.live);
        if let Some(census) = scan.census {
            census::finish(census, &stage.manifest, &scan.manifest, self.baseline(), tree);
        }
        scan.manifest.drop_dead_ends();
        Ok(scan.manifest)
    }

    /// Works out the base of one path that the run has written, as a scan would. `staged` is what it
    /// has left there.
    pub(crate) fn find_base(
        &self,
        stage: &Stage,
        tree: &Tree,
        path: &Path,
        staged: Option<FileStat>,
    ) -> Result<Base> {
        let bases = BaseFinder::new(stage, self, tree, &self.start.roots)?;
        let folder = path.parent().and_then(|parent| bases.live.stat_if_visible(parent));
        let parent = Parent { live: folder.filter(FileStat::is_folder), ..Parent::default() };
        let visit = Visit { path, staged, live: Live::at(&bases.live, path), parent };
        Ok(bases.classify(&visit).at("record the change to", path)?.entry.base)
    }
}

/// Returns the part of the new manifest that does not depend on what the run wrote.
fn carried_over(stage: &Stage, start: &Start, scope: &PathSet) -> Manifest {
    let earlier = &stage.manifest;
    let mut manifest = Manifest::default();

    manifest.roots.insert_all(&earlier.roots);
    manifest.roots.insert_all(&start.roots);
    manifest.envelopes.insert_all(&earlier.envelopes);
    manifest.envelopes.insert_all(&start.envelopes);
    manifest.unlisted = earlier.unlisted.clone();
    if !stage.is_empty() {
        manifest.rules = earlier.rules.clone();
    }
    if !stage.is_empty() || !earlier.repositories.is_empty() {
        manifest.discarded = earlier.discarded.clone();
    }

    // The entries that the scan does not come to, such as those under other roots, stay as they are.
    for (path, entry) in earlier.entries.iter() {
        if !scope.covers(path) {
            manifest.entries.insert(path, entry.clone());
        }
    }
    manifest
}

/// A scan in progress.
///
/// While the run is still going, a file may change or vanish as it is read. Such a scan is only a
/// preview, so it passes over the paths that fail.
struct Scan<'a> {
    stage: &'a Stage,
    start: &'a Start,
    scope: &'a PathSet,
    tree: &'a Tree,
    live: Tree,
    bases: BaseFinder<'a>,
    modes: ModeLog,
    census: Option<&'a mut Vec<Written>>,
    ignored_trees: Option<&'a mut PathSet>,
    /// The new manifest, as far as the scan has got.
    manifest: Manifest,
}

impl Scan<'_> {
    fn visit_root(&mut self, root: &Path, all_roots: &PathSet) -> Result<()> {
        let Some(staged) = self.stat_and_unlock_staged(root).at("read the staged", root)? else {
            return Ok(());
        };
        self.visit(root, Some(staged), Parent::default())?;

        // An earlier run's root may be above this one, and every folder between the two is listed.
        for folder in root.ancestors().skip(1) {
            if all_roots.covers(folder)
                && !self.manifest.entries.contains(folder)
                && let Some(live) = self.live.stat_if_visible(folder)
            {
                self.manifest.entries.insert(folder, Entry::unchanged_folder(live));
            }
        }
        Ok(())
    }

    /// Adds `path` and all that is in it to the manifest. `staged` is `None` where the run left nothing.
    fn visit(&mut self, path: &Path, staged: Option<FileStat>, parent: Parent) -> Result<()> {
        let visit = Visit { path, staged, live: Live::at(&self.live, path), parent };
        if self.bases.is_untouched_copy(&visit) {
            return Ok(());
        }
        if let Some(trees) = &mut self.ignored_trees
            && visit.is_staged_folder()
            && self.bases.ignored.is_top(path)
        {
            trees.insert(path, ());
            return Ok(());
        }

        // Each unlisted folder that the run has touched has been listed by now.
        if self.stage.manifest.unlisted.has_folder(path)
            && let Some(earlier) = self.bases.earlier(path)
        {
            self.manifest.entries.insert(path, earlier.clone());
            return Ok(());
        }

        let Classified { mut entry, is_change } = match self.bases.classify(&visit) {
            Err(_) if self.stage.is_running => return Ok(()),
            classified => classified.at("record the change to", path)?,
        };
        if let Some(census) = &mut self.census {
            let is_given = self.bases.baseline.paths.contains(path);
            let earlier = self.bases.earlier(path).filter(|_| !is_given);
            census::add_if_written(census, earlier, path, &entry);
        }

        let mut as_parent = self.bases.as_parent(&visit, &entry);
        as_parent.is_opaque = !entry.is_staged_folder()
            || parent.is_opaque
            || (self.start.method == StagingMethod::Overlay && overlay::is_opaque(self.tree, path));

        let Some(mut children) = self.staged_children(path, &entry)? else {
            self.manifest.entries.insert(path, entry);
            return Ok(());
        };
        let has_staged_children = !children.is_empty();

        // In a copy and in an opaque folder, a deletion leaves no whiteout. It shows only as a live
        // path that has no staged one.
        let hides_live_children = as_parent.is_opaque
            || as_parent.is_complete
            || self.start.method == StagingMethod::Copy;
        if hides_live_children && visit.live.stat().is_some_and(|live| live.is_folder()) {
            match self.bases.children_seen_by_runs(path, as_parent, &self.live) {
                Ok(seen) => children.extend(seen),
                // Whatever the cause, the folder is then a conflict, and is not adopted.
                Err(_) => entry.base.conflict = Some(Conflict::Unreadable),
            }
        }
        if is_too_deep(path) && !children.is_empty() {
            entry.base.conflict = Some(Conflict::TooDeep);
            children.clear();
        }

        // A folder that turns out to lead to no change is dropped at the end.
        if is_change || entry.is_staged_folder() {
            self.manifest.entries.insert(path, entry);
        }

        if !self.scope.covers(path) {
            children.retain(|child| self.scope.within(child).next().is_some());
        }
        for child in children {
            let mut staged = None;
            if has_staged_children {
                staged = match self.stat_and_unlock_staged(&child) {
                    // A run that is still going can remove or lock the path at any moment.
                    Err(_) if self.stage.is_running => continue,
                    found => found.at("read the staged", &child)?,
                };
            }
            self.visit(&child, staged, as_parent)?;
        }
        Ok(())
    }

    /// Lists a staged folder. Returns `None` if a run that is still going has just removed or locked it,
    /// which must not look as if it had been emptied.
    fn staged_children(&self, path: &Path, entry: &Entry) -> Result<Option<BTreeSet<PathBuf>>> {
        if !entry.is_staged_folder() {
            return Ok(Some(BTreeSet::new()));
        }
        match self.tree.children(path) {
            Err(_) if self.stage.is_running => Ok(None),
            listed => Ok(Some(listed.at("read the staged", path)?.into_iter().collect())),
        }
    }

    /// Returns what the run left at `path`, with the mode that it gave that, and unlocks it to be read.
    fn stat_and_unlock_staged(&mut self, path: &Path) -> io::Result<Option<FileStat>> {
        let Some(mut stat) = self.tree.stat(path)? else { return Ok(None) };

        // A whiteout is a deletion, and a socket is never staged.
        if stat.kind == Kind::Special {
            return Ok(None);
        }
        if let Some(mode) = self.modes.get(stat.inode) {
            stat.mode = mode;
        }

        if stat.locked_mode().is_some() && !self.stage.is_running {
            // The mode is logged first, so that a kill cannot turn our own chmod into the run's.
            self.modes.append(stat.inode, stat.mode)?;
            self.tree.unlock(path, &stat)?;
        }
        Ok(Some(stat))
    }

    /// Keeps the earlier deletions that the scan has not come to.
    ///
    /// A deletion gets no whiteout while its live path is away. A run can only take it back by putting
    /// something there.
    fn keep_unmarked_deletions(&mut self) {
        let entries = &mut self.manifest.entries;
        for (path, earlier) in self.stage.manifest.entries.iter() {
            if earlier.staged.is_none()
                && path.parent().is_some_and(|parent| entries.contains(parent))
                && !entries.contains(path)
                && !self.tree.has(path)
            {
                entries.insert(path, earlier.clone());
            }
        }
    }
}
