//! Adopting, discarding and undoing.
//!
//! Each is planned in full, written to a journal, and then carried out in steps that can be repeated.
//! So whatever stops one midway, the next command can finish it or roll it back.

mod adopt;
mod aside;
mod changeset;
mod discard;
mod draft;
mod journal;
mod plan;
mod space;
mod transaction;
mod undo;

pub use self::adopt::{Adoption, Options};
pub use self::journal::{Action, Decision, Journals, Recovered, Recovery};
pub(crate) use self::plan::{Desired, Plan};

/// Is told how many of how many files are done.
pub type Progress<'a> = &'a dyn Fn(usize, usize);
