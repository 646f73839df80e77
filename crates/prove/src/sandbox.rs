//! The sandbox that cards are played against.

use hardpan::envelope::Floor;

/// What stands between a card and its fixture.
#[derive(Clone, Debug, PartialEq)]
pub enum Sandbox {
    /// hardpan itself, on this floor, or else on the default one.
    Hardpan(Option<Floor>),
    /// The sandbox that this command prefix starts. The prefix is shell text.
    Other(String),
}
