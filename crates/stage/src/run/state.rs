//! All that is known of what a run was shown: its start, its copies, and what it has been given since.

use std::borrow::Cow;
use std::path::Path;

use super::copy::Snapshot;
use super::start::Start;
use crate::baseline::{Baseline, GitState, Given, Log, Standing, Update};
use crate::error::Result;
use crate::files::{Kind, Tree};
use crate::manifest::Entry;
use crate::stage::{SNAPSHOT, Stage};
use crate::staging_method::StagingMethod;
use crate::{clock, record};

/// What a run's writes are compared with.
pub(crate) struct RunState {
    /// The run's start, with the refs as they were last given to it.
    pub(crate) start: Start,
    /// What was copied for the run, or `None` if it has an overlay.
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) log: Log,
}

impl RunState {
    /// Reads the records of the run that began at `start` on `stage`.
    pub(crate) fn load(stage: &Stage, start: &Start) -> Result<Self> {
        let snapshot = match start.method {
            StagingMethod::Overlay => None,
            StagingMethod::Copy => {
                Some(record::load(&stage.folder.join(SNAPSHOT))?.unwrap_or_default())
            }
        };
        let mut state = Self { start: start.clone(), snapshot, log: Log::new(&stage.folder) };

        // The log is not synced, so a power failure may have left any part of it.
        if start.boot_id == clock::boot_id() {
            state.read_new()?;
        }
        Ok(state)
    }

    /// Takes in what other commands have recorded. Returns whether there was anything.
    pub(crate) fn read_new(&mut self) -> Result<bool> {
        let has_news = self.log.read_new()?;
        if has_news && let Some(git) = &self.log.baseline.git {
            self.start.starting_refs = git.starting_refs.clone();
        }
        Ok(has_news)
    }

    pub(crate) fn baseline(&self) -> &Baseline {
        &self.log.baseline
    }

    /// Records the version that the run has been given at `path`.
    pub(crate) fn give(&mut self, path: &Path, given: Given) -> Result<()> {
        if self.baseline().paths.get(path) == Some(&given) {
            return Ok(());
        }
        self.log.add(Update::Path(path.to_owned(), given))
    }

    /// Returns the version that the run was last given at `path`, if any record has that. Otherwise an
    /// overlay shows the run a live version that it has had no news of.
    pub(crate) fn given(&self, stage: &Stage, path: &Path) -> Option<Given> {
        if let Some(given) = self.baseline().paths.get(path) {
            return Some(given.clone());
        }
        if let Some(entry) = stage.manifest.entries.get(path)
            && !entry.is_unchanged_folder()
        {
            return Some(Given::based_on(entry.base.clone()));
        }
        if let Some(snapshot) = &self.snapshot {
            let Some(original) = snapshot.get(path) else { return Some(Given::of(None)) };
            let copy = original.copy.filter(|copy| !copy.is_folder());
            return Some(Given { copy, ..Given::of(Some(original.live)) });
        }
        self.baseline().is_in_complete_folder(path).then(|| Given::of(None))
    }

    /// Returns the state of the repositories as it was last recorded.
    pub(crate) fn git(&self, stage: &Stage) -> GitState {
        match &self.baseline().git {
            Some(git) => git.clone(),
            None => GitState {
                starting_refs: self.start.starting_refs.clone(),
                refs: stage.manifest.refs.clone(),
                repositories: stage.manifest.repositories.clone(),
                discarded: stage.manifest.discarded.clone(),
            },
        }
    }

    pub(crate) fn set_git(&mut self, stage: &Stage, git: GitState) -> Result<()> {
        if git == self.git(stage) {
            return Ok(());
        }
        self.start.starting_refs = git.starting_refs.clone();
        self.log.add(Update::Git(git))
    }

    /// Returns `stage` as it would be if the run had begun with all that it has been given since.
    pub(super) fn as_of_now<'a>(&self, stage: &'a Stage, tree: &Tree) -> Cow<'a, Stage> {
        let baseline = self.baseline();
        if baseline.is_empty() {
            return Cow::Borrowed(stage);
        }

        let mut stage = stage.clone();
        let manifest = &mut stage.manifest;
        for (path, given) in baseline.paths.iter() {
            manifest.entries.remove(path);
            // Like an earlier run's file, this one hides a live edit, which a commit may then revert.
            if given.standing == Standing::Behind && !given.is_folder() {
                let staged =
                    tree.stat_if_visible(path).filter(|staged| staged.kind != Kind::Special);
                manifest.entries.insert(path, Entry { staged, base: given.base.clone() });
            }
        }
        if let Some(git) = &baseline.git {
            manifest.refs = git.refs.clone();
            manifest.repositories = git.repositories.clone();
            manifest.discarded = git.discarded.clone();
        }
        Cow::Owned(stage)
    }
}
