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
use self::modes::ModeLog;
use self::visit::{Live, Parent, Visit};
use super::census::{self, Written};
use super::copy::Snapshot;
use super::start::Start;
use crate::error::{At, Result};
use crate::files::{FileStat, Kind, Tree, is_too_deep, open_live};
use crate::manifest::{Conflict, Entry, Manifest};
use crate::path_map::PathSet;
use crate::stage::{SNAPSHOT, Stage};
use crate::staging_method::StagingMethod;
use crate::{overlay, record};

/// Makes the manifest of `tree`, as the run that began at `start` left it, and fills in its `census`.
///
/// `stage` has the manifest from before the run. The refs of repositories are left to `git`.
pub(super) fn scan(
    stage: &Stage,
    start: &Start,
    tree: &Tree,
    census: Option<&mut Vec<Written>>,
) -> Result<Manifest> {
    let live = open_live()?;
    let snapshot: Option<Snapshot> = match start.method {
        StagingMethod::Overlay => None,
        StagingMethod::Copy => {
            Some(record::load(&stage.folder.join(SNAPSHOT))?.unwrap_or_default())
        }
    };
    let modes = ModeLog::load(&stage.folder)?;

    let manifest = carried_over(stage, start);
    let roots = manifest.roots.clone();
    let bases = BaseFinder::new(stage, start, tree, &roots, snapshot.as_ref())?;
    let mut scan = Scan { stage, start, tree, live, bases, modes, census, manifest };

    for root in start.roots.paths() {
        // A root inside another is reached from that one.
        if !root.parent().is_some_and(|parent| start.roots.covers(parent)) {
            scan.visit_root(root, &roots)?;
        }
    }
    scan.keep_unmarked_deletions();
    databases::reconcile(&mut scan.manifest, tree, &scan.live);

    if let Some(census) = scan.census {
        census::finish(census, &stage.manifest, &scan.manifest, tree);
    }
    scan.manifest.drop_dead_ends();
    Ok(scan.manifest)
}

/// Returns the part of the new manifest that does not depend on what the run wrote.
fn carried_over(stage: &Stage, start: &Start) -> Manifest {
    let earlier = &stage.manifest;
    let mut manifest = Manifest::default();

    manifest.roots.insert_all(&earlier.roots);
    manifest.roots.insert_all(&start.roots);
    manifest.envelopes.insert_all(&earlier.envelopes);
    manifest.envelopes.insert_all(&start.envelopes);
    if !stage.is_empty() {
        manifest.rules = earlier.rules.clone();
        manifest.discarded = earlier.discarded.clone();
    }

    // The run could not see the entries under other roots, so they stay as they are.
    for (path, entry) in earlier.entries.iter() {
        if !start.roots.covers(path) {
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
    tree: &'a Tree,
    live: Tree,
    bases: BaseFinder<'a>,
    modes: ModeLog,
    census: Option<&'a mut Vec<Written>>,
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

        let Classified { mut entry, is_change } = match self.bases.classify(&visit) {
            Err(_) if self.stage.is_running => return Ok(()),
            classified => classified.at("record the change to", path)?,
        };
        if let Some(census) = &mut self.census {
            census::add_if_written(census, &self.stage.manifest, path, &entry);
        }

        let mut as_parent = self.bases.as_parent(&visit, &entry);
        as_parent.is_opaque = !entry.is_staged_folder()
            || parent.is_opaque
            || (self.start.method == StagingMethod::Overlay && overlay::is_opaque(self.tree, path));

        let mut children = self.staged_children(path, &entry)?;
        let has_staged_children = !children.is_empty();

        // In a copy and in an opaque folder, a deletion leaves no whiteout. It shows only as a live
        // path that has no staged one.
        let hides_live_children = as_parent.is_opaque || self.start.method == StagingMethod::Copy;
        if hides_live_children && visit.live.stat().is_some_and(|live| live.is_folder()) {
            match self.bases.children_seen_by_runs(path, &self.live) {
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

    fn staged_children(&self, path: &Path, entry: &Entry) -> Result<BTreeSet<PathBuf>> {
        if !entry.is_staged_folder() {
            return Ok(BTreeSet::new());
        }
        match self.tree.children(path) {
            Err(_) if self.stage.is_running => Ok(BTreeSet::new()),
            listed => Ok(listed.at("read the staged", path)?.into_iter().collect()),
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
