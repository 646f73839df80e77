//! Deciding on staged changes: adopting them, discarding them, and undoing either.
//!
//! [`Workspace::decide`](crate::Workspace::decide) locks a stage and gives a [`Deciding`], so that what
//! is adopted is exactly what was reviewed. Each decision goes through a journal, which the next
//! command finishes or rolls back if hardpan is killed, and has a receipt before and after.
//!
//! If a run has the stage, the decision is made on a private copy of the changes, which no process of
//! the run can reach. The run goes on, and sees the result as soon as the call returns.
//!
//! ```no_run
//! use hardpan::decide::Adopt;
//! use hardpan::{DEFAULT_STAGE, Workspace};
//!
//! let workspace = Workspace::current()?;
//! let adoption = workspace.decide(DEFAULT_STAGE)?.adopt(&Adopt::default())?;
//! if !adoption.adopted.is_empty() && !adoption.conflicts.is_empty() {
//!     workspace.undo()?;
//! }
//! # Ok::<(), hardpan::Error>(())
//! ```

mod access;
mod at;
mod deciding;
mod full_disk;
mod recorded;
mod undo;

pub use hardpan_stage::{Action as Decision, Adoption, Branch, Recovery, Resolution};

pub(crate) use self::access::StageAccess;
pub use self::deciding::{Adopt, Deciding, Discard};
pub use self::undo::Undone;
