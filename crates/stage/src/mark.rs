//! The envelope's verdicts on changes.

use std::path::{Path, PathBuf};

use crate::files::Kind;

/// How much care a change needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// Adopted like any other, and pointed out.
    Flagged,
    /// Adopted only when named.
    Held,
    /// Never adopted.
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

    /// As reports have it.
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
    /// How much care it needs.
    pub level: Level,
    /// Why.
    pub reason: String,
    /// Whether later runs are kept from seeing it.
    pub is_set_aside: bool,
    /// The folder that it is shown and decided with, if it is only part of one change.
    pub whole: Option<PathBuf>,
}

impl Mark {
    /// Makes a mark from its fields.
    pub fn new(level: Level, reason: String, is_set_aside: bool, whole: Option<PathBuf>) -> Self {
        Self { level, reason, is_set_aside, whole }
    }
}

/// Gives the envelope's verdict on a change.
pub type Judge<'a> = &'a dyn Fn(&Subject) -> Option<Mark>;

/// A change that the envelope is asked about.
pub struct Subject<'a> {
    /// Where it is.
    pub path: &'a Path,
    /// What was there.
    pub before: Option<Kind>,
    /// What is staged there.
    pub after: Option<Kind>,
    /// Whether its mode changes.
    pub is_remoded: bool,
    /// Whether something is at a path, with the stage's changes.
    pub has: &'a dyn Fn(&Path) -> bool,
    /// Its staged content, unless that is large.
    pub content: &'a dyn Fn() -> Option<Vec<u8>>,
    /// Its live content, unless that is large.
    pub old_content: &'a dyn Fn() -> Option<Vec<u8>>,
}

/// Why a repository is held.
#[derive(Debug)]
pub(crate) struct CarriedPath {
    /// The path, in the working tree.
    pub(crate) path: PathBuf,
    /// Whether adopting the staged file at that path also settles this: it is the version that
    /// every branch, stash and index ends up with.
    pub(crate) follows: bool,
    /// Whether the change was discarded, rather than being held.
    pub(crate) is_discarded: bool,
}
