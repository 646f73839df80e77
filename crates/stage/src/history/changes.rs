//! Finds the paths in which two checkpoints differ.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Timeline;
use super::record::Checkpoint;
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::files::{Digest, Kind, Tree, is_named_as_index};
use crate::git::{self, Role};
use crate::path_map::PathSet;

/// What a checkpoint has staged at one path. A deletion has no kind and no mode.
#[derive(PartialEq)]
struct Version {
    kind_and_mode: Option<(Kind, u32)>,
    content: Option<Digest>,
}

impl Timeline {
    /// Lists the paths in which two checkpoints differ. A git directory stands for all of git's own files
    /// in it. What either has left out does not count.
    pub fn changes_between(&self, old: &Checkpoint, new: &Checkpoint) -> Result<Vec<PathBuf>> {
        let _objects = self.hold_objects()?;
        let changes = self.differences(&self.load(old.root)?, &self.load(new.root)?)?;
        Ok(changes.paths().map(Path::to_owned).collect())
    }

    /// Lists what a person would say has changed from `old` to `new`: no folder that only comes or goes with
    /// its content, and no file that has only left the stage by being adopted.
    pub(super) fn news(&self, old: &Snapshot, new: &Snapshot, live: &Tree) -> Result<PathSet> {
        let all = self.differences(old, new)?;
        let is_adopted = |path: &Path| {
            let has_left = version(new, path).is_none() && repository_of(old, path).is_none();
            has_left && is_as_live(old, path, live)
        };
        Ok(PathSet::of(all.paths().filter(|path| !all.has_below(path) && !is_adopted(path))))
    }

    fn differences(&self, old: &Snapshot, new: &Snapshot) -> Result<PathSet> {
        let sides = [old, new];
        let is_left_out = |path: &Path| sides.iter().any(|side| side.left_out.covers(path));
        let repository_of = |path| sides.iter().find_map(|side| repository_of(side, path));
        let mut changes = PathSet::default();

        let paths = old.manifest.entries.paths().chain(new.manifest.entries.paths());
        for path in BTreeSet::from_iter(paths) {
            if version(old, path) == version(new, path) || is_left_out(path) {
                continue;
            }
            match repository_of(path) {
                Some(folder) if git::role(folder, path) != Role::Settings => {
                    if !changes.contains(folder) && self.is_gits_work(sides, folder, path)? {
                        changes.insert(folder, ());
                    }
                }
                Some(_) | None => changes.insert(path, ()),
            }
        }

        for path in old.manifest.refs.paths().chain(new.manifest.refs.paths()) {
            let [before, after] =
                sides.map(|side| side.manifest.refs.get(path).map(|to| &to.staged));
            if before != after && !is_left_out(path) {
                changes.extend(repository_of(path).map(|folder| (folder, ())));
            }
        }
        Ok(changes)
    }

    /// Whether a difference at `path` changes the repository at `folder`, and is not just housekeeping.
    fn is_gits_work(&self, sides: [&Snapshot; 2], folder: &Path, path: &Path) -> Result<bool> {
        Ok(match git::role(folder, path) {
            Role::Object | Role::Temporary | Role::Reflog | Role::LastCommand => false,
            // The refs of a repository that has a record are compared by their values.
            Role::Ref | Role::PackedRefs | Role::Reftable => {
                !sides.iter().any(|side| side.manifest.repositories.contains(folder))
            }
            Role::Index => self.meaning(sides[0], path)? != self.meaning(sides[1], path)?,
            Role::Settings | Role::Other => true,
        })
    }

    /// Digests a staged index without what `git status` rewrites in it.
    fn meaning(&self, snapshot: &Snapshot, path: &Path) -> Result<Option<Digest>> {
        let Some(&content) = snapshot.contents.get(path) else { return Ok(None) };
        Ok(Some(Digest::of_bytes(path, &self.read_object(content)?)))
    }
}

fn version(snapshot: &Snapshot, path: &Path) -> Option<Version> {
    let entry = snapshot.manifest.change_at(path)?;
    let kind_and_mode = entry.staged.map(|staged| (staged.kind, staged.mode));
    Some(Version { kind_and_mode, content: snapshot.contents.get(path).copied() })
}

/// Returns the git directory that `path` is, or is in.
fn repository_of<'path>(snapshot: &Snapshot, path: &'path Path) -> Option<&'path Path> {
    let is_repository = |folder: &&Path| {
        folder.ends_with(".git") || snapshot.manifest.repositories.contains(folder)
    };
    path.ancestors().find(is_repository)
}

/// Whether the live `path` is as the snapshot has staged it.
fn is_as_live(snapshot: &Snapshot, path: &Path, live: &Tree) -> bool {
    let staged = snapshot.manifest.entries.get(path).and_then(|entry| entry.staged);
    match (staged, live.stat_if_visible(path)) {
        (None, None) => true,
        (Some(staged), Some(now)) if staged.kind == now.kind && staged.mode == now.mode => {
            let Some(&content) = snapshot.contents.get(path) else { return true };
            // What cannot be read is not known to be the same.
            let digest = || Digest::of(live, path, &now).ok();
            staged.size == now.size && !is_named_as_index(path) && digest() == Some(content)
        }
        (Some(_), _) | (None, Some(_)) => false,
    }
}
