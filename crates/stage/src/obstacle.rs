//! What stands in the way of adopting a change, in the form that is reported.

use crate::manifest::Conflict;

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
}

impl From<Conflict> for Obstacle {
    fn from(conflict: Conflict) -> Self {
        Self::Conflict { reason: conflict.to_string(), can_be_forced: conflict.can_be_forced() }
    }
}
