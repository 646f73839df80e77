//! Takes in what a run wrote.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::census::Written;
use super::copy_record::Decided;
use super::private_writes::PrivateWrite;
use super::scan::ScanOptions;
use super::start::Start;
use super::state::RunState;
use crate::baseline::FlowLock;
use crate::error::{At, Result};
use crate::files::{Tree, Unsynced, open_live};
use crate::manifest::Manifest;
use crate::path_map::PathSet;
use crate::project::Project;
use crate::stage::{Outline, RUNNING, Stage, decision_on};
use crate::staging_method::StagingMethod;

/// What a run did to its stage.
#[derive(Debug, Default)]
pub struct RunWrites {
    /// All that the run wrote, by path, whether or not that left a change.
    pub census: Vec<Written>,
    /// Whether the stage's changes are other than they were before the run.
    pub has_changed_stage: bool,
}

impl Stage {
    /// Takes in what the run wrote, and drops what is no change.
    ///
    /// If the manifest changes, `more_rules` is asked for rules to keep beside those of `start`.
    pub fn end_run(&mut self, start: &Start, more_rules: &dyn Fn() -> Value) -> Result<RunWrites> {
        let refs_before = self.manifest.refs.clone();
        let mut census = Vec::new();
        let entries_before = self.record_run(start, Some(&mut census), more_rules)?;

        // The run's copy of a reftable stack is hardpan's own writing, unless the run moved a ref in it.
        let entries = &self.manifest.entries;
        let have_refs_moved = self.manifest.refs != refs_before;
        census.retain(|written| {
            !start.starting_refs.is_table(&written.path)
                || (have_refs_moved && entries.contains(&written.path))
        });

        // So are a lent index, and one that only had files to skip.
        if let Some(lent) = self.project.lent_index() {
            let index = lent.with_file_name("index");
            let is_only_skipping = !start.skipped.is_empty() && !entries.contains(&index);
            census.retain(|written| {
                written.path != lent && !(is_only_skipping && written.path == index)
            });
        }

        let is_change = |written: &Written| {
            entries.get(&written.path).is_some_and(|entry| !entry.is_unchanged_folder())
        };
        let has_changed_stage = entries.len() != entries_before || census.iter().any(is_change);
        Ok(RunWrites { census, has_changed_stage })
    }

    /// Scans the tree into a new manifest, stores that, and sweeps. No process may still write to the tree.
    /// Returns how many entries the old manifest had, with those of the folders that the run touched.
    pub(crate) fn record_run(
        &mut self,
        start: &Start,
        census: Option<&mut Vec<Written>>,
        more_rules: &dyn Fn() -> Value,
    ) -> Result<usize> {
        // A decision in mid-run comes to its end first.
        let announce = || (self.project.on_wait)(&decision_on(&self.name()));
        let flow_lock = FlowLock::wait_on(&self.folder, &announce)?;
        let mut state = RunState::load(self, start)?;
        if flow_lock.is_some()
            && let Some(decided) = Decided::load(self)?
        {
            let running = Self { is_running: true, has_flow_lock: true, ..self.clone() };
            state.take_in_decision(&running, &decided)?;
        }

        self.set_skip_worktree(start, false)?;
        self.list_touched(state.baseline())?;
        let entries_before = self.manifest.entries.len();
        let tree = self.tree()?;
        let mut manifest =
            state.scan(self, &tree, ScanOptions { census, ..ScanOptions::default() })?;

        // A run that has changed nothing waits for no disk, and adds none of its rules.
        if manifest == self.manifest || (manifest.entries.is_empty() && self.is_empty()) {
            self.sweep_after(RUNNING)?;
            return Ok(entries_before);
        }
        manifest.rules.add_all(&start.rules);
        manifest.rules.add_all(&state.baseline().rules);
        manifest.rules.add(more_rules());
        if flow_lock.is_some() {
            self.share_bases(&manifest, &self.folder).at("keep the bases in", &self.folder)?;
        }

        // The floor syncs nothing, and the manifest must not promise content that a crash could lose.
        self.sync_new_files(&manifest, &tree)?;
        self.manifest = manifest;
        self.commit(RUNNING)?;
        Ok(entries_before)
    }

    /// Syncs the files that `manifest` has and the stage's current manifest lacks.
    fn sync_new_files(&self, manifest: &Manifest, tree: &Tree) -> Result<()> {
        let mut unsynced = Unsynced::default();
        for (path, entry) in manifest.entries.iter() {
            // The whole tree is on one file system.
            if unsynced.covers_file_systems() {
                break;
            }
            let earlier = self.manifest.entries.get(path);
            if entry.is_staged_file()
                && earlier.is_none_or(|earlier| earlier.staged != entry.staged)
            {
                let file = tree.open(path).at("sync the staged", path)?;
                unsynced.add(file).at("sync the staged", path)?;
            }
        }
        unsynced.sync().at("sync", &self.folder)
    }

    /// Gives the stage, in memory, the manifest that it would get if its run ended now.
    pub(crate) fn preview(&mut self, start: &Start) -> Result<()> {
        // The floor may not have made the tree yet, or the run's end may just have swept it away. This
        // is only a preview, and nothing is adopted from it.
        let Ok(tree) = self.existing_tree() else { return Ok(()) };
        let state = RunState::load(self, start)?;
        self.manifest = state.manifest_so_far(self, &tree, None)?;
        self.flow_notes.clone_from(&state.baseline().notes);
        Ok(())
    }

    /// Stages `files`, each a path and what the run that began at `start` did to its private copy
    /// of that. Call this after [`Self::end_run`].
    pub fn take_in(
        &mut self,
        start: &Start,
        files: &[(PathBuf, PrivateWrite)],
        more_rules: &dyn Fn() -> Value,
    ) -> Result<RunWrites> {
        // They are written as if by a second run. With the first one's time, a live edit since that began
        // is a conflict.
        let roots = files.iter().filter_map(|(path, _)| nearest_live_folder(path));
        let mut second = Start::now(&self.project, roots, StagingMethod::Overlay);
        second.time = start.time;
        second.rules = start.rules.clone();
        second.is_kept = true;
        self.begin_run(&mut second, &[])?;

        // The run is ended even if a write fails, so that the files before that one are staged.
        let written = write_files(&self.tree()?, &open_live()?, files);
        let writes = self.end_run(&second, more_rules)?;
        written?;
        Ok(writes)
    }
}

impl Start {
    /// Lists what the run wrote to the stage in the folder `store`, which is about to be dropped.
    pub fn census(&self, store: &Path, project: Arc<Project>) -> Result<Vec<Written>> {
        let stage = Stage::read(store, project)?;
        let mut census = Vec::new();
        let state = RunState::load(&stage, self)?;
        let options = ScanOptions { census: Some(&mut census), ..ScanOptions::default() };
        state.scan_files(&stage, &stage.tree()?, options)?;
        Ok(census)
    }
}

impl RunState {
    /// Returns the manifest that `stage` would get if its run ended now. With a `scope`, only what the
    /// run has written at or in those paths counts.
    pub(crate) fn manifest_so_far(
        &self,
        stage: &Stage,
        tree: &Tree,
        scope: Option<&PathSet>,
    ) -> Result<Manifest> {
        let mut stage = Cow::Borrowed(stage);
        if !stage.manifest.unlisted.is_empty() {
            stage.to_mut().list_touched(self.baseline())?;
        }
        self.scan_with_rules(&stage, tree, ScanOptions { scope, ..ScanOptions::default() })
    }

    /// Returns that manifest's outline, without looking into any ignored tree.
    pub(crate) fn outline_so_far(&self, stage: &Stage, tree: &Tree) -> Result<Outline> {
        let mut ignored_trees = PathSet::default();
        let options =
            ScanOptions { ignored_trees: Some(&mut ignored_trees), ..ScanOptions::default() };
        let mut stage = Cow::Borrowed(stage);
        if !stage.manifest.unlisted.is_empty() {
            stage.to_mut().list_unignored()?;
        }
        let manifest = self.scan_with_rules(&stage, tree, options)?;
        // The scan has not come to those that earlier runs staged in other folders.
        let mut outline = Outline::of(&manifest, &stage.project);
        outline.ignored_trees.insert_all(&ignored_trees);
        Ok(outline)
    }

    fn scan_with_rules(
        &self,
        stage: &Stage,
        tree: &Tree,
        options: ScanOptions,
    ) -> Result<Manifest> {
        let mut manifest = self.scan(stage, tree, options)?;
        manifest.rules.add_all(&self.start.rules);
        manifest.rules.add_all(&self.baseline().rules);
        Ok(manifest)
    }
}

fn nearest_live_folder(path: &Path) -> Option<&Path> {
    path.ancestors().skip(1).find(|folder| folder.is_dir())
}

fn write_files(tree: &Tree, live: &Tree, files: &[(PathBuf, PrivateWrite)]) -> Result<()> {
    for (path, write) in files {
        write.repeat_in(tree, live, path).at("stage", path)?;
    }
    Ok(())
}
