//! Adopting, discarding and undoing.
//!
//! Each decision is planned in full, written to a journal, and then carried out in steps that can be
//! repeated. So whatever stops one midway, the next command can finish it or roll it back.
//!
//! A decision has two halves. Its `transaction` replaces live paths, and its `changeset` moves
//! entries between the stage and the journal. `journal` puts the two in order.

mod adopt;
mod aside;
mod changeset;
mod decision;
mod discard;
mod draft;
mod journal;
mod journals;
mod late_undo;
mod plan;
mod planner;
mod recover;
mod reversal;
mod space;
mod transaction;
mod undo;

pub use self::adopt::{Adoption, Options};
pub use self::decision::{Action, Decision, SyncPart};
pub use self::discard::Discard;
pub use self::journals::Journals;
pub(crate) use self::plan::{Desired, Plan};
pub use self::recover::{Recovered, Recovery};
pub use self::reversal::Since;
pub(crate) use self::transaction::is_temporary;

/// A callback that is given the number of files that are done, and the number of all files.
pub type Progress<'a> = &'a dyn Fn(usize, usize);
