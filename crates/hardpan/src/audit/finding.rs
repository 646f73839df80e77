//! One risk that an audit has found.

use std::path::{Path, PathBuf};

use hardpan_envelope::Origin;
use hardpan_view::Reach;

use super::checks::{Check, POSSIBLE_SOURCE};

/// What hardpan does about a risk. Each is worse than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// The kernel refuses it.
    Prevented,
    /// It waits in the stage until it is adopted by name.
    Held,
    /// It can happen, and is reported afterwards.
    DetectedOnly,
    /// It can happen unnoticed.
    Open,
}

impl Protection {
    /// Every protection, in the order that an audit lists its findings.
    pub const WORST_FIRST: [Self; 4] =
        [Self::Open, Self::DetectedOnly, Self::Held, Self::Prevented];

    /// Returns the words that reports have for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Prevented => "prevented",
            Self::Held => "held",
            Self::DetectedOnly => "detected only",
            Self::Open => "open",
        }
    }

    /// Returns what protects a permission source at a path where a run has this access.
    pub(crate) fn of_source(reach: Reach) -> Self {
        match reach {
            Reach::Absent | Reach::Hidden | Reach::Private | Reach::Read | Reach::Scratch => {
                Self::Prevented
            }
            Reach::Stage => Self::Held,
            Reach::Write => Self::DetectedOnly,
            // `Reach` is non-exhaustive. No protection is claimed for an access that is unknown here.
            _ => Self::Open,
        }
    }
}

/// One risk.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The name of the check that found it, such as `present-source`.
    pub rule: &'static str,
    /// What hardpan does about it.
    pub protection: Protection,
    /// The path that it is about, if any. For a `possible-source`, this is the writable folder.
    pub path: Option<PathBuf>,
    /// Why it matters.
    pub message: String,
    /// The change to the envelope that closes it.
    pub fix: Option<String>,
    /// Where the rule that causes it was written, if one does.
    pub origin: Option<Origin>,
    pub(crate) check: &'static Check,
}

impl Finding {
    /// Whether this is about a permission source that a run could make, and that need not exist now.
    pub fn is_possible_source(&self) -> bool {
        self.rule == POSSIBLE_SOURCE.name
    }

    pub(super) fn new(
        check: &'static Check,
        protection: Protection,
        message: impl Into<String>,
    ) -> Self {
        let message = message.into();
        Self { rule: check.name, protection, path: None, message, fix: None, origin: None, check }
    }

    /// Makes a finding that hardpan has no protection against, with the way to close it.
    pub(super) fn open(check: &'static Check, message: impl Into<String>, fix: String) -> Self {
        Self::new(check, Protection::Open, message).with_fix(fix)
    }

    pub(super) fn at(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }

    pub(super) fn caused_by(self, origin: &Origin) -> Self {
        Self { origin: Some(origin.clone()), ..self }
    }

    pub(super) fn with_fix(self, fix: String) -> Self {
        Self { fix: Some(fix), ..self }
    }
}
