//! Looking at what is staged.
//!
//! [`Workspace::review`] compares a stage with the live files. Each [`Change`] says what happened at
//! one path, and its [`Mark`] says whether it is flagged, held or denied, and why. Looking changes
//! nothing: to adopt or discard, see [`decide`](crate::decide).
//!
//! ```no_run
//! use hardpan::{DEFAULT_STAGE, Workspace};
//!
//! let workspace = Workspace::current()?;
//! for change in workspace.review(DEFAULT_STAGE)?.changes(&[])? {
//!     if let Some(mark) = &change.mark {
//!         println!("{:?} is {}: {:?}", change.path, mark.level.name(), mark.reason);
//!     }
//! }
//! # Ok::<(), hardpan::Error>(())
//! ```

mod compare;
mod holding;

use std::path::{Path, PathBuf};

use hardpan_envelope::Flags;
pub use hardpan_protocol::review::LineCounts;
pub use hardpan_stage::{
    Change, ChangeKind, Commit, DiffStyle, FileStat, FlowNote, History, Hunk, Kind, Level, Mark,
    Obstacle, Patch,
};
use hardpan_stage::{Listing, Selection, Stage};

pub use self::compare::Side;
pub(crate) use self::holding::{MOST_EXPLORED, Purpose};
use crate::error::Error;
use crate::hosts::Hosts;
use crate::run::EnvelopeNotes;
use crate::temporary::Temporary;
use crate::text::normalized;
use crate::workspace::Workspace;

/// A stage's changes, compared with the live files.
///
/// Paths that are passed in start from the caller's folder, and those that come out are absolute.
pub struct Review<'a> {
    pub(crate) workspace: &'a Workspace,
    pub(crate) inner: hardpan_stage::Review,
    /// The folder that has the files, if they have been written out for this review.
    _temporary: Option<Temporary>,
}

impl Workspace {
    /// Looks at a stage. This keeps no lock, so it works while a run is going.
    pub fn review(&self, stage: &str) -> Result<Review<'_>, Error> {
        self.review_listing(stage, Listing::All)
    }

    fn review_listing(&self, stage: &str, listing: Listing) -> Result<Review<'_>, Error> {
        let folder = self.existing_stage(stage)?;
        // What the user has just saved may be a conflict. A run that cannot be reached is shown as it is.
        if Stage::has_unfinished_work(&folder) {
            let _ = self.let_run_catch_up(stage);
        }
        let stage = self.open_stage_for_reading(&folder, listing)?;
        let inner = self.judge_to_look(stage, &Flags::default())?;
        Ok(Review::new(self, inner))
    }

    /// Lists each absolute path that one of the `typed` ones may turn out to mean in a stage.
    pub(crate) fn possible_paths(&self, typed: &[PathBuf]) -> Vec<PathBuf> {
        typed.iter().flat_map(|path| self.meanings_of(path)).collect()
    }

    /// Lists what a path may mean in a stage, the likeliest first.
    fn meanings_of(&self, typed: &Path) -> Vec<PathBuf> {
        // A staged path may lead through what is now a live symlink, so the path as written comes first.
        let written = normalized(&self.host.folder.join(typed));
        let mut meanings = vec![written.clone()];

        // The last name may be a symlink that is itself the change, so that is resolved last.
        if let Some(parent) = written.parent()
            && let Some(name) = written.file_name()
        {
            meanings.push(self.host.resolve(parent).join(name));
        }
        meanings.push(self.host.resolve(typed));
        meanings
    }
}

impl<'a> Review<'a> {
    pub(crate) fn new(workspace: &'a Workspace, inner: hardpan_stage::Review) -> Self {
        Self { workspace, inner, _temporary: None }
    }

    /// Sets how the patches that follow are made.
    pub fn set_style(&mut self, style: DiffStyle) {
        self.inner.set_style(style);
    }

    /// Lists the workspace's other stages that have changes or a run.
    pub fn other_stages(&self) -> Vec<String> {
        let Workspace { state, own_state, .. } = self.workspace;
        // This is only a pointer. If they cannot be listed, `Workspace::stages` says why.
        let mut names = own_state.stage_names().unwrap_or_default();
        names.retain(|name| {
            *name != self.stage_name()
                && Stage::may_have_changes(&own_state.stages().join(name))
                && !state.has_open_call(name)
        });
        names
    }

    /// Returns the name of the stage.
    pub fn stage_name(&self) -> String {
        self.inner.stage().name()
    }

    /// Whether a run was writing to the stage, so that more may come.
    pub fn is_running(&self) -> bool {
        self.inner.stage().is_running()
    }

    /// Returns the ways in which live edits do not reach that run as they should.
    pub fn flow_notes(&self) -> &[FlowNote] {
        self.inner.stage().flow_notes()
    }

    /// Returns the edits to its envelope that have not reached that run.
    pub fn envelope_notes(&self) -> EnvelopeNotes {
        if !self.is_running() {
            return EnvelopeNotes::default();
        }
        self.workspace.envelope_notes(&self.stage_name())
    }

    /// Returns what that run's network has been denied so far, and is waiting for.
    pub fn hosts(&self) -> Hosts {
        if !self.is_running() {
            return Hosts::default();
        }
        // A run that cannot be asked is shown without them. Its receipts have each denial too.
        self.workspace.hosts(&self.stage_name()).unwrap_or_default()
    }

    /// Returns the changes at or below `paths`, or all of them if `paths` is empty.
    ///
    /// An ignored tree is one change unless it is named.
    pub fn changes(&self, paths: &[PathBuf]) -> Result<Vec<Change>, Error> {
        if self.inner.is_comparison() {
            return Ok(self.inner.differences(&self.staged_paths(paths)));
        }
        let selection = self.select(paths)?;
        Ok(self.inner.changes(&selection))
    }

    /// Folds each new folder among `changes` that is large or ignores itself into one change, for a
    /// listing. Held changes, conflicts and renames stay as they are, and so does a folder that is `named`.
    pub fn fold_new_folders(&self, changes: Vec<Change>, named: &[PathBuf]) -> Vec<Change> {
        self.inner.fold_new_folders(changes, &self.staged_paths(named))
    }

    /// Returns what stands in the way of adopting a change, if anything does.
    pub fn obstacle(&self, change: &Change) -> Option<Obstacle> {
        self.inner.obstacle(change)
    }

    /// Returns a change in git's patch format. A repository and a folded tree have no patch.
    pub fn patches(&self, change: &Change) -> Vec<Patch> {
        self.inner.patches(change)
    }

    /// Counts the lines that a change adds and removes. Returns `None` if it is binary.
    pub fn line_counts(&self, change: &Change) -> Option<LineCounts> {
        if self.inner.is_binary_by_size(change) {
            return None;
        }
        let mut total = LineCounts::default();
        for patch in self.inner.packed_patches(change) {
            let (added, removed) = patch.counts()?;
            total.added += added;
            total.removed += removed;
        }
        Some(total)
    }

    /// Returns the commits that a repository's change adds, up to 1,000. Any other change has none.
    pub fn commits(&self, change: &Change) -> Vec<Commit> {
        self.inner.commits(change)
    }

    /// Returns a repository's new commits and index, with what they change that the files' patches
    /// do not show.
    pub fn history(&self, change: &Change) -> History {
        self.inner.history(change)
    }

    /// Selects the changes at or below `paths`, or all of them if `paths` is empty.
    pub(crate) fn select(&self, paths: &[PathBuf]) -> Result<Selection, Error> {
        Ok(self.inner.select(&self.staged_paths(paths))?)
    }

    /// Turns paths as the user typed them into the absolute ones that the stage knows.
    pub(crate) fn staged_paths(&self, typed: &[PathBuf]) -> Vec<PathBuf> {
        typed.iter().map(|path| self.staged_path(path)).collect()
    }

    fn staged_path(&self, typed: &Path) -> PathBuf {
        let mut meanings = self.workspace.meanings_of(typed);
        let staged = meanings.iter().position(|path| self.inner.has_changes_at(path));
        meanings.swap_remove(staged.unwrap_or(0))
    }
}
