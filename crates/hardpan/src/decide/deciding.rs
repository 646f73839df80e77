//! A locked stage, and the two decisions that can be made on it.

use std::path::PathBuf;

use hardpan_envelope::Flags;
use hardpan_stage::{Adoption, Cause, Change, Hunk, Listing, NewBranch, Options, Selection};
use hardpan_state::Lock;

use super::access::StageAccess;
use super::at::AtCheckpoint;
use super::recorded::adopt_asked;
use crate::error::Error;
use crate::locks::Turn;
use crate::notice::Notice;
use crate::receipts::convert::{at_checkpoint, text};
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
    /// Put the stage's commits on a new live branch of this name, with one more for the other changes. The
    /// working tree and the stage stay as they are.
    pub branch: Option<String>,
    /// The message of that one more commit.
    pub message: Option<String>,
    /// Only say what would be done.
    pub dry_run: bool,
}

/// What to discard. The default drops every change.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discard {
    /// Drop only the changes at or below these paths.
    pub paths: Vec<PathBuf>,
    /// Keep these changes.
    pub except: Vec<Change>,
    /// Of these modified files, drop only these hunks.
    pub hunks: Vec<(Change, Vec<Hunk>)>,
}

/// A stage that nothing else can change until a decision is made, or this is dropped.
///
/// Every other decision in the workspace waits meanwhile, so do not keep one for long. To ask a person, use
/// [`Self::ask`].
pub struct Deciding<'a> {
    review: Review<'a>,
    /// The error, if there was no room to take in the last run's writes.
    lack_of_space: Option<Error>,
    // Fields are dropped in this order, so the stage is let go of first.
    at: Option<AtCheckpoint<'a>>,
    access: StageAccess<'a>,
    journals_lock: Option<Lock>,
    _turn: Turn,
}

impl Workspace {
    /// Locks a stage for a decision.
    ///
    /// If a run has the stage, this makes a private copy, and live edits wait to flow in until the
    /// [`Deciding`] is gone. It fails with [`ErrorKind::Busy`](crate::ErrorKind::Busy) if that run is just
    /// starting or ending.
    ///
    /// A workspace makes one decision at a time, whichever stage it is on. While a [`Deciding`] is
    /// alive, another `decide`, an [`undo`](Self::undo), and the end of a run that is to be adopted all
    /// wait for it. So a thread that holds one and calls any of those waits for ever.
    pub fn decide(&self, stage: &str) -> Result<Deciding<'_>, Error> {
        self.existing_stage(stage)?;
        self.decide_on(stage, None, Listing::All)
    }

    /// Does what [`Self::decide`] does, for an adoption of the paths in `request` and no others. That is
    /// faster where the stage has a large ignored tree, which is then not looked into unless it is adopted.
    pub fn decide_to_adopt(&self, stage: &str, request: &Adopt) -> Result<Deciding<'_>, Error> {
        self.existing_stage(stage)?;
        let paths = self.possible_paths(&request.paths);
        let listing = match request.ignored {
            true if paths.is_empty() => Listing::All,
            true => Listing::Within(&paths),
            false => Listing::Named(&paths),
        };
        self.decide_on(stage, None, listing)
    }

    /// Does what [`Self::decide_to_adopt`] does, for a discard of these `paths`.
    pub fn decide_to_discard(&self, stage: &str, paths: &[PathBuf]) -> Result<Deciding<'_>, Error> {
        self.existing_stage(stage)?;
        let paths = self.possible_paths(paths);
        let listing = if paths.is_empty() { Listing::All } else { Listing::Within(&paths) };
        self.decide_on(stage, None, listing)
    }

    /// Does what [`Self::decide`] does, for an adoption of the stage as it was at a checkpoint, which is
    /// named by its number or its label. What the stage has gained since stays staged.
    pub fn decide_at(&self, stage: &str, checkpoint: &str) -> Result<Deciding<'_>, Error> {
        self.find_checkpoint(stage, checkpoint)?;
        self.decide_on(stage, Some(checkpoint), Listing::All)
    }

    fn decide_on(
        &self,
        name: &str,
        checkpoint: Option<&str>,
        listing: Listing,
    ) -> Result<Deciding<'_>, Error> {
        let turn = self.wait_for_turn(name)?;
        let journals_lock = self.lock_journals()?;
        let (opened, access) = self.access_stage(name, listing)?;
        let mut stage = opened.stage;
        let mut at = None;
        if let Some(checkpoint) = checkpoint {
            let (opened, written_out) = AtCheckpoint::open(self, stage, checkpoint)?;
            at = Some(opened);
            stage = written_out;
        }
        let inner = self.judge(stage, &Flags::default())?;
        Ok(Deciding {
            review: Review::new(self, inner),
            lack_of_space: opened.lack_of_space,
            at,
            access,
            journals_lock: Some(journals_lock),
            _turn: turn,
        })
    }
}

impl<'a> Deciding<'a> {
    /// Returns the review of the stage's changes.
    pub fn review(&self) -> &Review<'a> {
        &self.review
    }

    /// Calls `ask`, which may wait for a person. Only decisions on this stage wait meanwhile.
    pub fn ask<T>(&mut self, ask: impl FnOnce(&Review) -> Result<T, Error>) -> Result<T, Error> {
        self.journals_lock = None;
        let answer = ask(&self.review);
        self.journals_lock = Some(self.review.workspace.lock_journals()?);
        answer
    }

    /// Ends the decision with something that only reads the stage, and that other stages need not wait for.
    pub(crate) fn without_blocking_others<T>(mut self, read: impl FnOnce(&Review) -> T) -> T {
        self.journals_lock = None;
        read(&self.review)
    }

    /// Returns the changes that [`Self::adopt`] would try to adopt, whatever `request.except` says.
    pub fn adoptable(&self, request: &Adopt) -> Result<Vec<Change>, Error> {
        let selection = self.select_adoptable(request)?;
        Ok(self.review.inner.changes(&selection))
    }

    /// Has the review show the files of the ignored trees that `request` would adopt.
    ///
    /// A private copy leaves their content out until it is needed, so only a running stage needs this, and
    /// only to show patches.
    pub fn with_ignored(self, request: &Adopt) -> Result<Self, Error> {
        self.with_ignored_at(&request.paths, !request.ignored)
    }

    /// Copies the ignored trees at or in `paths` to the private copy, and judges that again.
    fn with_ignored_at(mut self, paths: &[PathBuf], needs_naming: bool) -> Result<Self, Error> {
        let (StageAccess::Running(mid_run), None) = (&mut self.access, &self.at) else {
            return Ok(self);
        };
        let mut paths = self.review.staged_paths(paths);
        if paths.is_empty() {
            paths.push("/".into());
        }
        let mut private_copy = self.review.inner.stage().clone();
        let has_copied = mid_run.copy_ignored(&mut private_copy, &paths, needs_naming)?;
        if has_copied {
            self.review.inner = self.review.workspace.judge(private_copy, &Flags::default())?;
        }
        Ok(self)
    }

    /// Makes changes live. Those in conflict stay staged, and the rest are adopted. So does what a run is
    /// in the middle of writing.
    pub fn adopt(self, request: &Adopt) -> Result<Adoption, Error> {
        self.with_ignored(request)?.adopt_reviewed(request)
    }

    fn adopt_reviewed(mut self, request: &Adopt) -> Result<Adoption, Error> {
        if let Some(error) = self.lack_of_space {
            return Err(error.with_work_in(&self.review.stage_name()));
        }
        if !request.hunks.is_empty() && (self.at.is_some() || request.branch.is_some()) {
            let message = "hunks cannot be adopted from a checkpoint, or to a branch";
            return Err(Error::refused(
                message,
                "adopt whole files, or discard the other hunks first",
            ));
        }
        let selection = narrowed(self.select_adoptable(request)?, &request.except, &request.hunks);
        let workspace = self.review.workspace;
        let review = self.review.inner;
        let named = self.at.as_ref().map(|at| &at.named);
        let options = Options {
            force: request.force,
            at: named.map(|named| named.number),
            is_dry_run: request.dry_run,
            ..Options::default()
        };
        let mut asked = adopt_asked(&review, &options, &request.paths);
        asked.checkpoint = named.map(|named| at_checkpoint(named.number, &named.checkpoint));
        asked.branch = request.branch.as_ref().map(text);

        let default_message = format!("Uncommitted changes of the stage {}", asked.stage);
        let adopt = || match &request.branch {
            Some(name) => {
                let message = request.message.as_deref().unwrap_or(&default_message);
                workspace.journals().adopt_to_branch(
                    review,
                    &selection,
                    options,
                    NewBranch { name, message },
                )
            }
            None => {
                let progress = |done, all| workspace.notify(Notice::Progress(done, all));
                workspace.journals().adopt(review, &selection, options, &progress)
            }
        };
        if request.dry_run {
            return Ok(adopt()?);
        }

        // A branch takes nothing out of the stage, and changes none of its bases.
        let Some(at) = self.at.as_mut().filter(|_| request.branch.is_none()) else {
            return workspace.record_adoption(asked, adopt);
        };
        at.record_stage();
        let adoption = workspace.record_adoption(asked, adopt)?;
        if let Some(number) = adoption.number {
            at.keep_the_rest(number);
        }
        Ok(adoption)
    }

    /// Drops the changes at or below `paths`, and returns them.
    ///
    /// With no paths it drops all of them, and the workspace's cache layer too, unless a run is using
    /// that. On a full disk, the largest files are dropped for good. What a run is in the middle of
    /// writing stays, and a [notice](crate::Notice::MidWrite) says so. If that is all there is, this fails.
    pub fn discard(self, paths: &[PathBuf]) -> Result<Vec<Change>, Error> {
        self.discard_some(&Discard { paths: paths.to_vec(), ..Discard::default() })
    }

    /// Does what [`Self::discard`] does, for a request that can keep some of those changes.
    pub fn discard_some(self, request: &Discard) -> Result<Vec<Change>, Error> {
        if self.at.is_some() {
            return Err(Error::refused("a checkpoint cannot be changed", "discard from its stage"));
        }
        self.with_ignored_at(&request.paths, false)?.discard_reviewed(request)
    }

    fn discard_reviewed(self, request: &Discard) -> Result<Vec<Change>, Error> {
        let workspace = self.review.workspace;
        let paths = &request.paths[..];
        let is_whole = request.except.is_empty() && request.hunks.is_empty();
        let selection = narrowed(self.review.select(paths)?, &request.except, &request.hunks);
        match &self.lack_of_space {
            _ if selection.is_empty() => {}
            None => {
                workspace.checkpoint_unasked(self.review.inner.stage(), Cause::BeforeDiscard, &[])
            }
            Some(error) => {
                workspace.notify(Notice::NoCheckpoint(Cause::BeforeDiscard, error.clone()))
            }
        }
        let staged_paths = self.review.staged_paths(paths);
        let folder = workspace.stage_folder(&self.review.stage_name())?;

        let can_drop_for_good = is_whole && matches!(self.access, StageAccess::Idle(_));
        let mut lack_of_space = self.lack_of_space;
        if can_drop_for_good && lack_of_space.is_none() {
            lack_of_space = self.review.inner.check_room_to_keep(&selection).err().map(Error::from);
        }
        let first_try = match lack_of_space {
            Some(error) => Err(error),
            None => workspace.discard(self.review.inner, &selection, paths),
        };
        let discarded = match first_try {
            Ok(discarded) => discarded,
            Err(error) if error.is_lack_of_space() && can_drop_for_good => {
                workspace.discard_on_full_disk(&folder, &staged_paths, error)?
            }
            Err(error) => return Err(error),
        };

        let cache = workspace.own_state.cache();
        if paths.is_empty() && is_whole && cache.exists() {
            remove_if_free(&cache)?;
        }
        Ok(discarded)
    }

    /// Selects what the request's paths cover, without what is denied, or held and not named.
    fn select_adoptable(&self, request: &Adopt) -> Result<Selection, Error> {
        let named = match request.branch {
            Some(_) => {
                self.review.inner.select_for_branch(&self.review.staged_paths(&request.paths))?
            }
            None => self.review.select(&request.paths)?,
        };
        Ok(self.review.inner.adoptable(named, request.ignored))
    }
}

/// Leaves these changes out of a selection, and takes only these hunks of those.
fn narrowed(
    mut selection: Selection,
    except: &[Change],
    hunks: &[(Change, Vec<Hunk>)],
) -> Selection {
    for change in except {
        selection.remove(change);
    }
    for (change, hunks) in hunks {
        selection.limit(change, hunks.clone());
    }
    selection
}
