//! Takes a snapshot of the refs that a run starts from.
//!
//! An overlay lets a run see live refs move, and does not say which value the run read. So they are
//! read before it starts, and kept in the record of its start. When it ends, they give each changed
//! ref its base.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::layout::{TABLE_LIST, is_git_directory, owner_of_table};
use super::ref_files::{Format, RefFiles};
use crate::Stage;
use crate::files::{Tree, is_too_deep};
use crate::path_map::{PathMap, PathSet};
use crate::staging_method::StagingMethod;

/// A snapshot of each repository that a run stages, by its common folder.
///
/// A repository can be without one. Then each ref that moves live during the run gets an uncertain
/// base, which is the safe side.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StartingRefs(PathMap<Snapshot>);

/// One repository's refs at the start of a run. The names of the fields are part of the stored format.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// The live files.
    pub(super) live: RefFiles,
    /// The files that the run sees instead, if earlier runs have changed the repository.
    pub(super) staged: Option<RefFiles>,
}

impl StartingRefs {
    /// Reads the refs of the repositories that a run will stage: the workspace's, those at the top of
    /// other `roots`, those that earlier runs changed, and the submodules of each. Those in a
    /// `covered` folder are not staged, unless a root in that folder has them.
    pub(crate) fn take(stage: &Stage, live: &Tree, roots: &PathSet, covered: &[&Path]) -> Self {
        let is_staged = |folder: &Path| {
            let Some((root, ())) = roots.enclosing(folder) else { return false };
            !covered.iter().any(|cover| folder.starts_with(cover) && !root.starts_with(cover))
        };

        let mut candidates: BTreeSet<_> = roots.paths().map(|root| root.join(".git")).collect();
        if let Some(repository) = &stage.project.repository {
            candidates.insert(repository.common_folder.clone());
        }
        candidates.extend(stage.manifest.repositories.paths().map(Path::to_owned));

        let mut waiting = Vec::from_iter(candidates);
        let mut snapshots = PathMap::default();
        while let Some(folder) = waiting.pop() {
            if snapshots.contains(&folder)
                || !is_staged(&folder)
                || !is_git_directory(live, &folder)
            {
                continue;
            }
            find_submodules(live, &folder.join("modules"), &mut waiting);
            // The run may never touch this repository. If it does, its adoption names the error.
            if let Ok(snapshot) = Snapshot::take(live, &folder) {
                snapshots.insert(folder, snapshot);
            }
        }
        Self(snapshots)
    }

    /// Reads what the run will see of the repositories that earlier runs changed, now that the stage's
    /// `tree` is ready for it. Returns whether there are any.
    pub(crate) fn add_staged(&mut self, stage: &Stage, tree: &Tree, method: StagingMethod) -> bool {
        let changed = self.0.paths().filter(|folder| stage.manifest.entries.contains(folder));
        let changed: Vec<PathBuf> = changed.map(Path::to_owned).collect();
        for folder in &changed {
            let Some(snapshot) = self.0.get_mut(folder) else { continue };
            let seen = Format::read_live(folder)
                .and_then(|format| snapshot.live.as_seen_by_run(tree, method, folder, format));
            // What cannot be read now is reported when the run ends, unless the run mends it.
            snapshot.staged = seen.ok();
        }
        !changed.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether there is a snapshot of this repository.
    pub(crate) fn has(&self, common_folder: &Path) -> bool {
        self.0.contains(common_folder)
    }

    /// The common folders of the repositories that have a snapshot.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &Path> {
        self.0.paths()
    }

    /// The common folder of the innermost of those repositories that `path` is, or is in.
    pub(crate) fn enclosing<'path>(&self, path: &'path Path) -> Option<&'path Path> {
        Some(self.0.enclosing(path)?.0)
    }

    pub(super) fn insert(&mut self, common_folder: &Path, snapshot: Snapshot) {
        self.0.insert(common_folder, snapshot);
    }

    pub(super) fn get(&self, common_folder: &Path) -> Option<&Snapshot> {
        self.0.get(common_folder)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Path, &Snapshot)> {
        self.0.iter()
    }

    /// Whether `path` is in a stack of reftables of which the run has a private copy.
    pub(crate) fn is_table(&self, path: &Path) -> bool {
        let Some(git_folder) = owner_of_table(path) else { return false };
        let Some((_, snapshot)) = self.0.enclosing(path) else { return false };
        snapshot.live.get(&git_folder.join(TABLE_LIST)).is_some()
    }
}

impl Snapshot {
    fn take(live: &Tree, common_folder: &Path) -> io::Result<Self> {
        let format = Format::read_live(common_folder)?;
        Ok(Self { live: RefFiles::read_live(live, common_folder, format)?, staged: None })
    }
}

/// Adds the git directories in `folder` to `found`. A submodule's name can have slashes, so its git
/// directory is at any depth.
fn find_submodules(live: &Tree, folder: &Path, found: &mut Vec<PathBuf>) {
    // Most repositories have no such folder. Those in one that cannot be listed go without a snapshot.
    let Ok(children) = live.children(folder) else { return };
    for child in children {
        if is_git_directory(live, &child) {
            found.push(child);
        } else if !is_too_deep(&child) {
            find_submodules(live, &child, found);
        }
    }
}
