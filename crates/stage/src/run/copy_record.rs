//! Takes into a run's baseline what a decision has done to its private copy.
//!
//! A decision changes the private copy as it would any stage. Comparing the private copy with the record of
//! how it was made then shows which changes have left, and which an undo has brought back. So whoever
//! takes the lock next can do this, if the command that decided was killed.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::state::RunState;
use crate::baseline::{DecidedWrite, Given, Standing, Update};
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Tree, open_live, remove_all};
use crate::manifest::{Base, Entry, Manifest};
use crate::overlay;
use crate::path_map::PathMap;
use crate::record::{self, Durability};
use crate::stage::{PRIVATE_COPY, Stage};

/// A private copy as it was made. No decision begins before this is stored.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CopyRecord {
    #[serde(rename = "manifest")]
    pub(crate) manifest: Manifest,
    /// The digest of each file that was copied.
    #[serde(rename = "digests")]
    pub(crate) digests: PathMap<Digest>,
}

/// A private copy that a decision is done with.
pub(crate) struct Decided {
    pub(crate) before: CopyRecord,
    pub(crate) after: Stage,
}

impl CopyRecord {
    pub(crate) fn load(stage: &Stage) -> Result<Option<Self>> {
        record::load(&record_file(stage))
    }

    pub(crate) fn save(&self, stage: &Stage) -> Result<()> {
        record::save(&record_file(stage), self, Durability::Synced)
    }
}

impl Stage {
    /// Removes the stage's private copy, if it has one.
    pub(crate) fn remove_private_copy(&self) -> Result<()> {
        // The record goes first. Beside half a private copy, it would say that the rest was decided on.
        let folder = self.folder.join(PRIVATE_COPY);
        remove_all(&record_file(self)).at("remove", &folder)?;
        remove_all(&folder).at("remove", &folder)
    }
}

fn record_file(stage: &Stage) -> PathBuf {
    // No stage has a name that starts with a dot.
    stage.folder.join(PRIVATE_COPY).join(".before")
}

/// Whether two entries have other versions staged. Of a folder, only the mode counts.
fn has_other_version(before: &Entry, after: &Entry) -> bool {
    match (before.staged, after.staged) {
        (Some(old), Some(new)) if old.is_folder() => !old.looks_like(&new),
        (Some(old), Some(new)) => !old.is_same_version(&new),
        (old, new) => old.is_some() != new.is_some(),
    }
}

impl Decided {
    /// Reads the private copy of `stage`, if it has one that was finished. No decision may be under way.
    pub(crate) fn load(stage: &Stage) -> Result<Option<Self>> {
        let Some(before) = CopyRecord::load(stage)? else { return Ok(None) };
        let after = Stage::read(&Stage::private_copy_of(&stage.folder), stage.project.clone())?;
        Ok(Some(Self { before, after }))
    }

    /// Lists the changes that an undo or a restore has brought back, which the run has yet to be given.
    pub(crate) fn returned(&self) -> Vec<(&Path, &Entry)> {
        let is_new = |&(path, entry): &(&Path, &Entry)| {
            let before = self.before.manifest.change_at(path);
            !entry.is_unchanged_folder()
                && before.is_none_or(|before| has_other_version(before, entry))
        };
        self.after.manifest.entries.iter().filter(is_new).collect()
    }
}

impl RunState {
    /// Records that what has left the private copy is no change of the run's any more. Doing so twice is
    /// harmless. The caller holds the flow's lock.
    pub(crate) fn take_in_decision(&mut self, stage: &Stage, decided: &Decided) -> Result<()> {
        let tree = stage.tree()?;
        let live = open_live()?;
        for (path, before) in decided.before.manifest.entries.iter() {
            if before.is_unchanged_folder() {
                continue;
            }
            match decided.after.manifest.change_at(path) {
                None => self.take_in_departure(path, before, decided, &tree, &live)?,
                // The run's version gives way to another, which the flow will bring.
                Some(after) if has_other_version(before, after) => {
                    self.take_in_departure(path, before, decided, &tree, &live)?;
                }
                // Some of its hunks have been adopted, or that has been undone.
                Some(after) if after.base != before.base => {
                    self.take_over_base(stage, path, after, decided)?;
                }
                // Its folder is about to be shown to the run again, and this must not come back with it.
                Some(after) if after.staged.is_none() && !self.baseline().paths.contains(path) => {
                    self.take_over_base(stage, path, after, decided)?;
                }
                Some(_) => {}
            }
        }
        self.take_in_repositories(stage, &decided.before.manifest, &decided.after.manifest)
    }

    /// Makes the run's own version the base of `path`, until the live one flows in.
    fn take_in_departure(
        &mut self,
        path: &Path,
        entry: &Entry,
        decided: &Decided,
        tree: &Tree,
        live: &Tree,
    ) -> Result<()> {
        let digest = decided.before.digests.get(path).copied();
        let mut given = Given::based_on(Base { stat: entry.staged, digest, ..Base::default() });
        given.standing = Standing::Decided;
        given.copy = entry.staged.filter(|staged| !staged.is_folder());

        if let Some(staged) = entry.staged.filter(FileStat::is_folder) {
            let was_complete = self.baseline().paths.get(path).is_some_and(|old| old.is_complete);
            given.is_complete = was_complete || !entry.was_folder();
            if let Some(folder) = live.stat_if_visible(path).filter(FileStat::is_folder) {
                given.base.stat = Some(FileStat { mode: staged.mode, ..folder });
            }
            if given.is_complete && self.snapshot.is_none() {
                overlay::set_opaque(tree, path).at("mark the staged", path)?;
            }
        }
        self.give(path, given)?;

        let kind = entry.staged.map(|staged| staged.kind);
        let write = DecidedWrite { kind, existed: entry.base.stat.is_some() };
        if self.baseline().decided.get(path).is_some_and(|known| known.kind == kind) {
            return Ok(());
        }
        self.log.add(Update::Decided(path.to_owned(), write))
    }

    /// Gives `path` the base that its `entry` has in the private copy.
    pub(crate) fn take_over_base(
        &mut self,
        stage: &Stage,
        path: &Path,
        entry: &Entry,
        decided: &Decided,
    ) -> Result<()> {
        if let Some(digest) = entry.base.digest
            && let Some(content) = decided.after.saved_base(path, &entry.base)
        {
            stage.save_base(digest, &content).at("keep the base of", path)?;
        }
        self.give(path, Given::based_on(entry.base.clone()))
    }

    /// Makes the same changes to the recorded state of git as turned `before` into `after`.
    fn take_in_repositories(
        &mut self,
        stage: &Stage,
        before: &Manifest,
        after: &Manifest,
    ) -> Result<()> {
        let mut git = self.git(stage);
        repeat_changes(&mut git.refs, &before.refs, &after.refs);
        repeat_changes(&mut git.repositories, &before.repositories, &after.repositories);
        repeat_changes(&mut git.discarded, &before.discarded, &after.discarded);
        self.set_git(stage, git)
    }
}

fn repeat_changes<T: Clone + PartialEq>(
    map: &mut PathMap<T>,
    before: &PathMap<T>,
    after: &PathMap<T>,
) {
    map.retain(|path, _| after.contains(path) || !before.contains(path));
    for (path, value) in after.iter() {
        if before.get(path) != Some(value) {
            map.insert(path, value.clone());
        }
    }
}
