//! Why a change cannot simply be adopted.

use crate::manifest::Conflict;

/// What an adoption would do about a change whose live side has moved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Obstacle {
    /// It would merge the two edits.
    Merges,
    /// It would keep the live version, for this reason.
    Conflict {
        /// As a clause, such as "the live version was deleted".
        reason: String,
        /// Whether `--force` would take the staged version.
        can_be_forced: bool,
    },
}

impl From<Conflict> for Obstacle {
    fn from(conflict: Conflict) -> Self {
        Self::Conflict { reason: conflict.to_string(), can_be_forced: conflict.can_be_forced() }
    }
}
