//! A stage between runs: its folder, and the manifest that has been read from there.
//!
//! The tree and the manifest cannot be changed together atomically. So a marker file says which of the
//! two is ahead, and [`Stage::open`] goes by that after a crash:
//!
//! | Marker | Meaning | Recovery |
//! | --- | --- | --- |
//! | `running` | The tree has changes that the manifest lacks | Scan the tree |
//! | `incoming` | The stage is to be the one in this folder | Move that in |
//! | `unswept` | The manifest is right, and the tree may have more | Sweep the tree |

mod bases;
mod fill;
mod incoming;
mod name;
mod outline;
mod sweep;
mod view;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

pub(crate) use self::bases::move_bases;
pub use self::incoming::Incoming;
pub use self::name::{DEFAULT_STAGE, decision_on, name_flag};
pub(crate) use self::outline::Outline;
pub(crate) use self::view::StagedView;
use crate::clock;
use crate::error::{At, Result};
use crate::files::{Digest, Tree, may_exist, remove_all};
use crate::flow_note::FlowNote;
use crate::manifest::Manifest;
use crate::path_map::PathSet;
use crate::project::Project;
use crate::record::{self, Durability};

/// The stage's [`Manifest`]. An empty stage has none.
pub(crate) const MANIFEST: &str = "manifest";
/// The folder with the staged content, by absolute path.
pub(crate) const TREE: &str = "tree";
/// The folder with the staged trees that the current run has as a lower layer. The floor knows this name too.
pub(crate) const LOWER: &str = "lower";
/// The folder with the versions that edited files were made from, by digest.
pub(crate) const BASES: &str = "bases";
/// The folder with the changes that are kept from the current run.
pub(crate) const ASIDE: &str = "aside";
/// The marker for a tree that has changes which the manifest lacks. It holds the run's start.
pub(crate) const RUNNING: &str = "running";
/// The marker for a tree that may differ from the manifest, which is right.
pub(crate) const UNSWEPT: &str = "unswept";
/// The record of the live files that were copied for the current run.
pub(crate) const SNAPSHOT: &str = "snapshot";
/// The log of the modes that staged paths had before a scan unlocked them.
pub(crate) const MODES: &str = "modes";
/// The folder with the baseline of the run that is going, and the bases that this names.
pub(crate) const FLOW: &str = "flow";
/// The folder with the private copy of that run which is being decided on.
pub(crate) const PRIVATE_COPY: &str = "checkpoint";
/// The folder with a checkpoint that is being adopted, written out as a stage.
const AT: &str = "at";
/// The folder with the manifest and the content that are about to replace the stage's own.
const INCOMING: &str = "incoming";
/// The stage's [`Outline`], if it has ignored trees.
const OUTLINE: &str = "outline";
/// The folder with what long walks through its repositories' commits have found.
pub(crate) const WALKS: &str = "walks";

/// The changes that wait in one stage.
#[derive(Clone)]
pub struct Stage {
    pub(crate) folder: PathBuf,
    pub(crate) project: Arc<Project>,
    pub(crate) manifest: Manifest,
    /// Whether `manifest` lists folders that the stored one does not.
    pub(crate) has_listed_more: bool,
    /// Whether the tree has a run's writes that are not taken in. Then the manifest is only a preview,
    /// and reading the stage must not change it.
    pub(crate) is_running: bool,
    /// Whether the reader holds the lock of that run's flow, and so may keep the bases that it finds.
    pub(crate) has_flow_lock: bool,
    /// Whether that run is known to have ended.
    pub(crate) is_idle: bool,
    /// In a private copy, the files and git directories that the run was still writing to.
    pub(crate) mid_write: PathSet,
    /// The other stage that [`Self::open`] has made, for what an undo brought back to a killed run.
    pub(crate) returned_to: Option<String>,
    /// In a preview, the ways in which live edits do not reach the run.
    pub(crate) flow_notes: Vec<FlowNote>,
    /// In a preview, the bases that were found and may not be written. Its clones share them.
    pub(crate) unsaved_bases: Arc<Mutex<HashMap<Digest, Vec<u8>>>>,
}

impl Stage {
    /// Reads the manifest in `folder` as it is, whatever the markers say, and lists all of its folders.
    pub(crate) fn read(folder: &Path, project: Arc<Project>) -> Result<Self> {
        let mut stage = Self::read_unlisted(folder, project)?;
        stage.list_trees(|_, _| true)?;
        Ok(stage)
    }

    /// Does what [`Self::read`] does, and leaves its unlisted folders so.
    pub(crate) fn read_unlisted(folder: &Path, project: Arc<Project>) -> Result<Self> {
        Ok(Self::with_manifest(folder, project, load_manifest(folder)?))
    }

    fn with_manifest(folder: &Path, project: Arc<Project>, manifest: Manifest) -> Self {
        Self {
            folder: folder.to_owned(),
            project,
            manifest,
            has_listed_more: false,
            is_running: false,
            has_flow_lock: false,
            is_idle: false,
            mid_write: PathSet::default(),
            returned_to: None,
            flow_notes: Vec::new(),
            unsaved_bases: Arc::default(),
        }
    }

    /// Whether a run is using the stage in `folder`, or a hardpan was killed while it did.
    pub fn has_unfinished_work(folder: &Path) -> bool {
        [RUNNING, UNSWEPT, ASIDE, PRIVATE_COPY, INCOMING]
            .iter()
            .any(|marker| may_exist(&folder.join(marker)))
    }

    /// Whether the stage in `folder` has changes, or cannot be shown to have none.
    pub fn may_have_changes(folder: &Path) -> bool {
        Self::has_unfinished_work(folder) || may_exist(&folder.join(MANIFEST))
    }

    /// Adds up the sizes of the files that wait in the stage in `folder`, as of its last run's end.
    pub fn size(folder: &Path) -> Result<u64> {
        Ok(load_manifest(folder)?.size_of_files())
    }

    /// Adds up the sizes of its files, with those that a run has written so far.
    pub fn size_of_files(&self) -> u64 {
        self.manifest.size_of_files()
    }

    /// Returns when the changes in the stage in `folder` were last added to or decided on, or `None`
    /// if it has none or their age cannot be told.
    pub fn last_changed(folder: &Path) -> Option<SystemTime> {
        folder.join(MANIFEST).metadata().and_then(|metadata| metadata.modified()).ok()
    }

    /// Returns where the stage in `folder` has its copy of `root`, for
    /// [`StagingMethod::Copy`](crate::StagingMethod::Copy).
    pub fn copy_of(folder: &Path, root: &Path) -> PathBuf {
        folder.join(TREE).join(root.strip_prefix("/").unwrap_or(root))
    }

    /// Returns where the stage in `folder` has its private copy. That is a stage too, of the same name.
    pub(crate) fn private_copy_of(folder: &Path) -> PathBuf {
        folder.join(PRIVATE_COPY).join(folder.file_name().unwrap_or_default())
    }

    /// Whether this is the private copy of a run that is going.
    pub(crate) fn is_private_copy(&self) -> bool {
        let stage = self.folder.ancestors().nth(2);
        stage.is_some_and(|stage| Self::private_copy_of(stage) == self.folder)
    }

    /// The folder of the stage that this is the private copy of, or else its own.
    pub(crate) fn original_folder(&self) -> &Path {
        let original = self.folder.ancestors().nth(2).filter(|_| self.is_private_copy());
        original.unwrap_or(&self.folder)
    }

    /// Returns where a checkpoint of the stage in `folder` is written out to be adopted. That is a stage
    /// of the same name, which the recovery of its adoption can find.
    pub fn place_to_adopt_from(folder: &Path) -> PathBuf {
        folder.join(AT).join(folder.file_name().unwrap_or_default())
    }

    /// The ways in which live edits do not reach the run that is going.
    pub fn flow_notes(&self) -> &[FlowNote] {
        &self.flow_notes
    }

    /// Makes a name that no other run or stage has, and that sorts by time.
    pub fn name_for_run() -> String {
        let now = clock::unique_since_1970();
        format!("run-{}-{:09}-{}", now.as_secs(), now.subsec_nanos(), std::process::id())
    }

    /// Whether `name` has the form that [`Self::name_for_run`] gives.
    pub fn is_named_for_run(name: &str) -> bool {
        let parts: Vec<&str> = name.split('-').collect();
        let ["run", seconds, nanoseconds, pid] = parts[..] else { return false };
        let are_numbers =
            [seconds, nanoseconds, pid].iter().all(|part| part.parse::<u64>().is_ok());
        are_numbers && seconds.len() >= 10 && nanoseconds.len() == 9
    }

    /// The folder that the stage is stored in.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The stage's name, which is that of its folder.
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Whether the stage holds no change.
    pub fn is_empty(&self) -> bool {
        self.manifest.entries.is_empty()
    }

    /// Whether a run was still writing to the stage when it was read.
    pub fn is_running(&self) -> bool {
        self.is_running && !self.is_idle
    }

    /// Lists its changes, but for the folders that only come or go with what is in them.
    pub fn changed_paths(&self) -> Vec<PathBuf> {
        let entries = &self.manifest.entries;
        let changes = entries
            .iter()
            .filter(|(path, entry)| !entry.is_unchanged_folder() && !entries.has_below(path));
        changes.map(|(path, _)| path.to_owned()).collect()
    }

    /// Whether a decision in mid-run has left its private copy.
    pub fn has_private_copy(&self) -> bool {
        may_exist(&self.folder.join(PRIVATE_COPY))
    }

    /// The folders that its changes are in.
    pub fn roots(&self) -> impl Iterator<Item = &Path> {
        self.manifest.roots.paths()
    }

    /// The live folders that lead to its changes.
    pub fn live_folders(&self) -> impl Iterator<Item = &Path> {
        self.manifest.entries.iter().filter(|(_, entry)| entry.was_folder()).map(|(path, _)| path)
    }

    /// The files that its runs were given as `--envelope`.
    pub fn envelopes(&self) -> impl Iterator<Item = &Path> {
        self.manifest.envelopes.paths()
    }

    /// Has its changes judged by the rules of `other` too.
    pub fn add_rules_of(&mut self, other: &Self) {
        self.manifest.rules.add_all(&other.manifest.rules);
        self.manifest.envelopes.insert_all(&other.manifest.envelopes);
    }

    /// The rules that its runs were made under, as they gave them.
    pub fn rules(&self) -> impl Iterator<Item = &serde_json::Value> {
        self.manifest.rules.iter()
    }

    /// Opens the staged content, and makes its folder if that is missing.
    pub(crate) fn tree(&self) -> Result<Tree> {
        let tree = Tree::open_or_create(&self.folder.join(TREE));
        tree.and_then(|tree| tree.over(&self.folder.join(LOWER))).at("open", &self.folder)
    }

    /// Opens the staged content, and changes nothing.
    pub(crate) fn existing_tree(&self) -> io::Result<Tree> {
        Tree::at(&self.folder.join(TREE))?.over(&self.folder.join(LOWER))
    }

    /// Notes that the tree is about to differ from the manifest, until the next sweep.
    pub(crate) fn mark_unswept(&self) -> io::Result<()> {
        fs::write(self.folder.join(UNSWEPT), "")
    }

    /// Stores the manifest, durably.
    pub(crate) fn save_manifest(&self) -> Result<()> {
        record::save(&self.folder.join(MANIFEST), &self.manifest, Durability::Synced)
    }

    /// Stores a manifest that has the same changes as the last, so [`Self::last_changed`] stays as it is.
    pub(crate) fn save_keeping_age(&mut self) -> Result<()> {
        let path = self.folder.join(MANIFEST);
        let metadata = path.metadata().at("read", &path)?;
        let modified = metadata.modified().at("read", &path)?;

        self.save_manifest()?;
        self.has_listed_more = false;
        let file = File::open(&path).at("write", &path)?;
        file.set_modified(modified).at("write", &path)
    }

    /// Stores the manifest, and then brings the tree in line with it. `marker` is the one that is there now.
    pub(crate) fn commit(&self, marker: &str) -> Result<()> {
        if self.is_empty() {
            let path = self.folder.join(MANIFEST);
            remove_all(&path).at("remove", &path)?;
        } else {
            self.save_manifest()?;
        }
        self.sweep_after(marker)
    }

    /// Replaces `marker` with `unswept`, now that the stored manifest is right, and sweeps the tree.
    pub(crate) fn sweep_after(&self, marker: &str) -> Result<()> {
        // A sweep removes whiteouts, so a half-swept tree must not be taken for a run's and scanned.
        record::rename(&self.folder.join(marker), &self.folder.join(UNSWEPT), Durability::Cached)?;
        self.sweep()
    }
}

fn load_manifest(folder: &Path) -> Result<Manifest> {
    let manifest = record::load(&folder.join(MANIFEST))?;
    Ok(manifest.unwrap_or_default())
}
