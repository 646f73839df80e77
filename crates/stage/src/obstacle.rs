//! What stands in the way of adopting a change, in the form that is reported.

use crate::manifest::Conflict;

/// How the reason starts if the live git has a lock that an adoption needs.
pub(crate) const GIT_AT_WORK: &str = "git is at work there";

/// What an adoption would do about a change whose live side has moved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Obstacle {
    /// An adoption would merge the two edits.
    Merges,
    /// An adoption would keep the live version, and leave the change staged.
    Conflict {
        /// Why, as a clause such as "the live version was deleted".
        reason: String,
        /// Whether `--force` would take the staged version.
        can_be_forced: bool,
    },
}

impl Obstacle {
    /// Whether it is only that a run is in the middle of writing, which passes by itself.
    pub fn is_mid_write(&self) -> bool {
        *self == Conflict::MidWrite.into()
    }

    /// Whether it is only that the live git has a lock, which passes when that git is done.
    pub fn is_git_at_work(&self) -> bool {
        matches!(self, Self::Conflict { reason, .. } if reason.starts_with(GIT_AT_WORK))
    }
}

impl From<Conflict> for Obstacle {
    fn from(conflict: Conflict) -> Self {
        Self::Conflict { reason: conflict.to_string(), can_be_forced: conflict.can_be_forced() }
    }
}
