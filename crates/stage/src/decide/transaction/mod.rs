//! Replaces live paths so that the work can be finished, or taken back, after a stop at any point.
//!
//! Each new version is first built beside its path, as a *draft*, and each old one is linked or copied
//! into the journal. Then the two are swapped in one rename. So whatever has a temporary name in the
//! workspace, where `git clean` could take it, also exists elsewhere.
//!
//! Nothing is written to the journal between swaps. The inode of each draft is recorded beforehand,
//! so the files themselves say how far the work has got.
//!
//! This file has the stored record. `prepare`, `swap` and `rollback` have the phases, and `step` reads
//! one step's progress from the files.

mod databases;
mod drafts_folder;
mod git_locks;
mod modes;
mod prepare;
mod rename;
mod rollback;
mod step;
mod swap;
mod sync;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files::{Digest, Tree};
use crate::git::ReftableUndo;
use crate::path_map::PathMap;
use crate::record::StoredPath;
use crate::{clock, record};

const TEMPORARY_PREFIX: &str = ".hardpan-";

/// Whether `path` is named like a version that a transaction is moving in or out.
pub(crate) fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(TEMPORARY_PREFIX)
        && ["-new", "-old", "-copy"].iter().any(|role| name.ends_with(role))
}

/// All that one decision does to the live files.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Transaction {
    /// Sets this transaction's temporary names apart from any other's.
    #[serde(rename = "token")]
    token: String,
    #[serde(rename = "steps")]
    pub(super) steps: Vec<Step>,
    /// The paths whose mode changes, or would be in the way. They are kept unlocked until the end.
    #[serde(rename = "remodes")]
    pub(super) mode_changes: PathMap<ModeChange>,
    /// Whether the old versions go to the journal before the swap. In format 1 they moved there after it.
    #[serde(rename = "is_kept_first", default)]
    keeps_old_versions_first: bool,
    /// How to take back what the steps do to each reftable repository, by git directory.
    #[serde(rename = "reversals", default)]
    pub(super) reftable_undos: PathMap<ReftableUndo>,
    /// Whether a file is replaced even if a program has it open for writing.
    #[serde(rename = "is_forced", default)]
    pub(super) is_forced: bool,
    /// The git directory that has the temporary names of some steps.
    #[serde(rename = "drafts_in", default, skip_serializing_if = "Option::is_none")]
    git_folder: Option<StoredPath>,
}

/// Replaces, adds or removes one path, with all that is in it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(rename = "path", with = "record::path")]
    pub(super) path: PathBuf,
    /// The [`Digest::of_stats`] of the old version, as it was checked for conflicts. `None` if the
    /// path was free.
    #[serde(rename = "before")]
    pub(super) old_stats: Option<Digest>,
    /// If the old version is a git index, its [`Digest::of_tree`], which `git status` leaves as it is.
    #[serde(rename = "index_before", default, skip_serializing_if = "Option::is_none")]
    pub(super) old_index: Option<Digest>,
    /// Whether something is to be at the path afterwards. If not, the step is a deletion.
    #[serde(rename = "places")]
    pub(super) has_new_version: bool,
    /// How to recognise the new version. `None` until its draft has been built.
    #[serde(rename = "placed")]
    pub(super) new_version: Option<NewVersion>,
    /// Whether the step adds git objects, which neither a rollback nor an undo takes away.
    #[serde(rename = "is_lasting")]
    pub(super) is_kept_on_undo: bool,
    /// Whether its temporary names are in the transaction's git directory, and not beside its path.
    #[serde(rename = "is_built_in_git", default, skip_serializing_if = "std::ops::Not::not")]
    is_built_in_git: bool,
}

/// What a step's draft was when it had been built.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct NewVersion {
    /// A rename keeps the inode, so this shows which name the new version has now.
    #[serde(rename = "inode")]
    inode: u64,
    /// Its [`Digest::of_stats`], by which a rollback sees that it has been edited.
    #[serde(rename = "versions")]
    stats: Digest,
    /// Its [`Digest::of_tree`], by which an undo sees that it has been edited.
    #[serde(rename = "content")]
    pub(super) content: Digest,
}

/// A path's mode on each side of a transaction. It is `None` where the path is missing, or has a
/// mode that needs no attention.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct ModeChange {
    #[serde(rename = "before")]
    pub(super) before: Option<u32>,
    #[serde(rename = "after")]
    pub(super) after: Option<u32>,
}

/// The state of the live files before a transaction, or after it.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Before,
    After,
}

/// What a rollback could not put back, because it had been edited or opened since the swap.
#[derive(Debug, Default)]
pub(super) struct Leftovers {
    /// The paths that keep the new version.
    pub(super) stayed: Vec<PathBuf>,
    /// The temporary names that their old versions are left under.
    pub(super) left: Vec<PathBuf>,
}

/// A step, with every name that its two versions can have on the way.
///
/// The temporary names are in the path's own folder, or on the same mount, since a rename cannot cross a mount.
struct StepFiles<'a> {
    step: &'a Step,
    /// Where the new version is built. An exchange leaves the old version here.
    draft: PathBuf,
    /// Where the old version goes without an exchange.
    spare: PathBuf,
    /// Where a rollback rebuilds the old version from the journal, if it has been removed.
    rebuilt: PathBuf,
    /// Where the old version is kept, in the journal's tree.
    in_journal: PathBuf,
}

impl Transaction {
    pub(super) fn new() -> Self {
        Self {
            token: format!("{:x}", clock::now()),
            steps: Vec::new(),
            mode_changes: PathMap::default(),
            keeps_old_versions_first: true,
            reftable_undos: PathMap::default(),
            is_forced: false,
            git_folder: None,
        }
    }

    /// Adds a step, and notes its folder's mode if that has to be unlocked meanwhile.
    pub(super) fn add(&mut self, live: &Tree, step: Step) -> io::Result<()> {
        // Making and renaming a draft both need write permission on the folder.
        if let Some(parent) = step.path.parent()
            && !self.mode_changes.contains(parent)
            && let Some(folder) = live.stat(parent)?
            && let Some(mode) = folder.locked_mode()
        {
            self.mode_changes.insert(parent, ModeChange { before: Some(mode), after: Some(mode) });
        }
        self.steps.push(step);
        Ok(())
    }

    /// Whether `path` is, or is in, the path of a step.
    pub(super) fn covers(&self, path: &Path) -> bool {
        self.steps.iter().any(|step| path.starts_with(&step.path))
    }

    /// Where the journal's tree keeps the old version of the step with this index.
    pub(super) fn path_in_journal(index: usize) -> PathBuf {
        format!("/{index}").into()
    }

    fn files_of(&self, index: usize) -> StepFiles<'_> {
        let step = &self.steps[index];
        let temporary = |role| {
            let name = format!("{TEMPORARY_PREFIX}{}-{index}-{role}", self.token);
            match &self.git_folder {
                Some(StoredPath(folder)) if step.is_built_in_git => folder.join(name),
                Some(_) | None => step.path.with_file_name(name),
            }
        };
        StepFiles {
            step,
            draft: temporary("new"),
            spare: temporary("old"),
            rebuilt: temporary("copy"),
            in_journal: Self::path_in_journal(index),
        }
    }

    fn step_files(&self) -> impl DoubleEndedIterator<Item = StepFiles<'_>> {
        (0..self.steps.len()).map(|index| self.files_of(index))
    }
}

impl Step {
    /// Makes a step whose draft is still to be built, and that an undo takes back.
    pub(super) fn new(path: &Path, old_stats: Option<Digest>, has_new_version: bool) -> Self {
        let path = path.to_owned();
        Self {
            path,
            old_stats,
            old_index: None,
            has_new_version,
            new_version: None,
            is_kept_on_undo: false,
            is_built_in_git: false,
        }
    }

    /// Whether something was at the path, for the step to replace or remove.
    pub(super) fn has_old_version(&self) -> bool {
        self.old_stats.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::tests::assert_round_trip;

    #[test]
    fn a_transaction_keeps_its_stored_names() {
        assert_round_trip::<Transaction>(
            r#"{
                "token": "1f",
                "steps": [{"path": "/w/a", "before": null, "places": true, "is_lasting": true, "placed": {
                    "inode": 1,
                    "versions": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef",
                    "content": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
                }}],
                "remodes": [["/w", {"before": 365, "after": null}]],
                "is_kept_first": true, "reversals": [], "is_forced": true
            }"#,
        );
    }
}
