//! The envelope's verdicts on changes.
//!
//! This crate knows nothing of envelopes or permission sources. It shows each change to the caller's
//! [`Judge`], and acts on the [`Mark`] that it gets back.

use std::path::{Path, PathBuf};

use crate::files::Kind;

/// How much care a change needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// The change is adopted like any other, and pointed out.
    Flagged,
    /// The change is adopted only when it is named.
    Held,
    /// The change is never adopted.
    Denied,
}

impl Level {
    /// Whether a plain adoption leaves a change of this level staged.
    pub fn is_withheld(self) -> bool {
        match self {
            Self::Flagged => false,
            Self::Held | Self::Denied => true,
        }
    }

    /// The level's name, as reports have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Flagged => "flagged",
            Self::Held => "held",
            Self::Denied => "denied",
        }
    }
}

/// The envelope's verdict on a change.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mark {
    /// How much care the change needs.
    pub level: Level,
    /// Why it needs that care, as a clause.
    pub reason: String,
    /// Whether later runs are kept from seeing the change.
    pub is_set_aside: bool,
    /// The folder that the path is shown and decided with, if it is only part of a larger change.
    pub whole: Option<PathBuf>,
}

impl Mark {
    /// Makes a mark from its fields.
    pub fn new(level: Level, reason: String, is_set_aside: bool, whole: Option<PathBuf>) -> Self {
        Self { level, reason, is_set_aside, whole }
    }
}

/// Gives the envelope's verdict on a change, or `None` for one that needs no special care.
pub type Judge<'a> = &'a dyn Fn(&Subject) -> Option<Mark>;

/// Gives a digest of all that a [`Judge`] goes by in one folder. While that stays the same, so does its
/// verdict on each new path there.
pub type RulesDigest<'a> = &'a dyn Fn(&Path) -> String;

/// A change that the envelope is asked about.
pub struct Subject<'a> {
    /// The absolute path that is changed.
    pub path: &'a Path,
    /// What was at the path, if anything.
    pub before: Option<Kind>,
    /// What is staged at the path, or `None` for a deletion.
    pub after: Option<Kind>,
    /// Whether the path's mode changes.
    pub is_mode_changed: bool,
    /// Says whether something is at any path, once the stage's changes are applied.
    pub exists_after: &'a dyn Fn(&Path) -> bool,
    /// Reads the staged content, unless that is large or cannot be read.
    pub new_content: &'a dyn Fn() -> Option<Vec<u8>>,
    /// Reads the live content, unless that is large or cannot be read.
    pub old_content: &'a dyn Fn() -> Option<Vec<u8>>,
}

/// A path that holds a repository: a held or discarded one that its staged commits or index carry, or a
/// held file of its own state.
#[derive(Debug)]
pub(crate) struct CarriedPath {
    /// The path, in the working tree or the git directory.
    pub(crate) path: PathBuf,
    /// Whether adopting the staged file at that path also releases the repository: it is the version that
    /// every branch, stash and index ends up with.
    pub(crate) follows: bool,
    /// Whether the change was discarded, rather than being held.
    pub(crate) is_discarded: bool,
}
