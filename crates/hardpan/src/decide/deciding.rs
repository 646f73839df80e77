//! A locked stage, and the two decisions that can be made on it.

use std::path::PathBuf;

use hardpan_envelope::Flags;
use hardpan_stage::{Adoption, Change, Hunk, Options, Selection};
use hardpan_state::Lock;

use crate::error::Error;
use crate::review::Review;
use crate::stages::remove_if_free;
use crate::workspace::Workspace;

/// What to adopt, and how. The default takes every change that is not held, denied or ignored.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Adopt {
    /// Adopt only the changes at or below these paths. A held change needs its own path here.
    pub paths: Vec<PathBuf>,
    /// Adopt ignored trees too, even if they are not named.
    pub ignored: bool,
    /// In a conflict, take the staged version.
    pub force: bool,
    /// Leave these changes out.
    pub except: Vec<Change>,
    /// Of these modified files, adopt only these hunks.
    pub hunks: Vec<(Change, Vec<Hunk>)>,
}

/// A stage that nothing else can change until a decision is made, or this is dropped.
///
/// Every other decision in the workspace waits meanwhile, so do not keep one for long.
pub struct Deciding<'a> {
    review: Review<'a>,
    /// The error, if there was no room to take in the last run's writes.
    lack_of_space: Option<Error>,
    _journals_lock: Lock,
    _stage_lock: Lock,
}

impl Workspace {
    /// Locks a stage for a decision.
    ///
    /// If a run has the stage, this fails with [`ErrorKind::Busy`](crate::ErrorKind::Busy).
    ///
    /// A workspace makes one decision at a time, whichever stage it is on. While a [`Deciding`] is
    /// alive, another `decide`, an [`undo`](Self::undo), and the end of a run that is to be adopted all
    /// wait for it. So a thread that holds one and calls any of those waits for ever.
    pub fn decide(&self, stage: &str) -> Result<Deciding<'_>, Error> {
        let folder = self.existing_stage(stage)?;
        let journals_lock = self.lock_journals()?;
        let stage_lock = self.stage_lock(stage)?;

        let opened = self.open_locked_stage(&folder)?;
        let inner = self.judge(opened.stage, &Flags::default())?;
        Ok(Deciding {
            review: Review { workspace: self, inner },
            lack_of_space: opened.lack_of_space,
            _journals_lock: journals_lock,
            _stage_lock: stage_lock,
        })
    }
}

impl<'a> Deciding<'a> {
    /// Returns the review of the stage's changes.
    pub fn review(&self) -> &Review<'a> {
        &self.review
    }

    /// Returns the changes that [`Self::adopt`] would try to adopt, whatever `request.except` says.
    pub fn adoptable(&self, request: &Adopt) -> Result<Vec<Change>, Error> {
        let selection = self.select_adoptable(request)?;
        Ok(self.review.inner.changes(&selection))
    }

    /// Makes changes live. Those in conflict stay staged, and the rest are adopted.
    pub fn adopt(self, request: &Adopt) -> Result<Adoption, Error> {
        if let Some(error) = self.lack_of_space {
            return Err(error.with_work_in(&self.review.stage_name()));
        }

        let mut selection = self.select_adoptable(request)?;
        for change in &request.except {
            selection.remove(change);
        }
        for (change, hunks) in &request.hunks {
            selection.limit(change, hunks.clone());
        }

        let options = Options { force: request.force, keeps_times: false };
        self.review.workspace.adopt(self.review.inner, &selection, options, &request.paths)
    }

    /// Drops the changes at or below `paths`, and returns them.
    ///
    /// With no paths it drops all of them, and the workspace's cache layer too, unless a run is using
    /// that. On a full disk, the largest files are dropped for good.
    pub fn discard(self, paths: &[PathBuf]) -> Result<Vec<Change>, Error> {
        let workspace = self.review.workspace;
        let selection = self.review.select(paths)?;
        let staged_paths = self.review.staged_paths(paths);
        let folder = workspace.stage_folder(&self.review.stage_name())?;

        let first_try = match self.lack_of_space {
            Some(error) => Err(error),
            None => workspace.discard(self.review.inner, &selection, paths),
        };
        let discarded = match first_try {
            Ok(discarded) => discarded,
            Err(error) if error.is_lack_of_space() => {
                workspace.discard_on_full_disk(&folder, &staged_paths, error)?
            }
            Err(error) => return Err(error),
        };

        let cache = workspace.own_state.cache();
        if paths.is_empty() && cache.exists() {
            remove_if_free(&cache)?;
        }
        Ok(discarded)
    }

    /// Selects what the request's paths cover, without what is denied, or held and not named.
    fn select_adoptable(&self, request: &Adopt) -> Result<Selection, Error> {
        let named = self.review.select(&request.paths)?;
        Ok(self.review.inner.adoptable(named, request.ignored))
    }
}
