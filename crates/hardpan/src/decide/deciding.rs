//! A locked stage, and the two decisions that can be made on it.

use super::access::StageAccess;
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
    // Fields are dropped in this order, so the stage is let go of first.
    access: StageAccess<'a>,
    _journals_lock: Lock,
}

impl Workspace {
    /// Locks a stage for a decision.
    ///
    /// If a run has the stage, this takes a checkpoint, and live edits wait to flow in until the
    /// [`Deciding`] is gone. It fails with [`ErrorKind::Busy`](crate::ErrorKind::Busy) if that run is just
    /// starting or ending.
    ///
    /// A workspace makes one decision at a time, whichever stage it is on. While a [`Deciding`] is
    /// alive, another `decide`, an [`undo`](Self::undo), and the end of a run that is to be adopted all
    /// wait for it. So a thread that holds one and calls any of those waits for ever.
    pub fn decide(&self, stage: &str) -> Result<Deciding<'_>, Error> {
        self.existing_stage(stage)?;
        let journals_lock = self.lock_journals()?;
        let (opened, access) = self.access_stage(stage)?;
        let inner = self.judge(opened.stage, &Flags::default())?;
        Ok(Deciding {
            review: Review { workspace: self, inner },
            lack_of_space: opened.lack_of_space,
            access,
            _journals_lock: journals_lock,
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

    /// Has the review show the files of the ignored trees that `request` would adopt.
    ///
    /// A checkpoint leaves their content out until it is needed, so only a running stage needs this, and
    /// only to show patches.
    pub fn with_ignored(self, request: &Adopt) -> Result<Self, Error> {
        self.with_ignored_at(&request.paths, !request.ignored)
    }

    /// Copies the ignored trees at or in `paths` to the checkpoint, and judges that again.
    fn with_ignored_at(mut self, paths: &[PathBuf], needs_naming: bool) -> Result<Self, Error> {
        let StageAccess::Running(mid_run) = &mut self.access else { return Ok(self) };
        let mut paths = self.review.staged_paths(paths);
        if paths.is_empty() {
            paths.push("/".into());
        }
        let mut checkpoint = self.review.inner.stage().clone();
        let has_copied = mid_run.copy_ignored(&mut checkpoint, &paths, needs_naming)?;
        if has_copied {
            self.review.inner = self.review.workspace.judge(checkpoint, &Flags::default())?;
        }
        Ok(self)
    }

    /// Makes changes live. Those in conflict stay staged, and the rest are adopted. So does what a run is
    /// in the middle of writing.
    pub fn adopt(self, request: &Adopt) -> Result<Adoption, Error> {
        self.with_ignored(request)?.adopt_reviewed(request)
    }

    fn adopt_reviewed(self, request: &Adopt) -> Result<Adoption, Error> {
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

        let options = Options { force: request.force, ..Options::default() };
        self.review.workspace.adopt(self.review.inner, &selection, options, &request.paths)
    }

    /// Drops the changes at or below `paths`, and returns them.
    ///
    /// With no paths it drops all of them, and the workspace's cache layer too, unless a run is using
    /// that. On a full disk, the largest files are dropped for good. What a run is in the middle of
    /// writing stays, and a [notice](crate::Notice::MidWrite) says so. If that is all there is, this fails.
    pub fn discard(self, paths: &[PathBuf]) -> Result<Vec<Change>, Error> {
        self.with_ignored_at(paths, false)?.discard_reviewed(paths)
    }

    fn discard_reviewed(self, paths: &[PathBuf]) -> Result<Vec<Change>, Error> {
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
            Err(error)
                if error.is_lack_of_space() && matches!(self.access, StageAccess::Idle(_)) =>
            {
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
