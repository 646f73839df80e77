//! Going back, and trying two ways: checkpoints, the log, restoring and forking.
//!
//! A *checkpoint* is an unchangeable record of a stage at one moment. hardpan takes one at the end of each
//! run, whenever a long run has stopped writing for a moment, and before it drops staged work. Checkpoints
//! and decisions are numbered together, and a checkpoint is named by its number or its label.
//!
//! ```no_run
//! use hardpan::run::Run;
//! use hardpan::{DEFAULT_STAGE, Workspace};
//!
//! hardpan::init();
//! let workspace = Workspace::current()?;
//! workspace.checkpoint(DEFAULT_STAGE, Some("before"))?;
//! if workspace.run(&Run::new(["make", "refactor"]))?.exit_code() != 0 {
//!     workspace.fork(DEFAULT_STAGE, "failed", None)?;
//!     workspace.restore(DEFAULT_STAGE, "before", &[])?;
//! }
//! # Ok::<(), hardpan::Error>(())
//! ```
//!
//! [`Workspace::decide_at`](crate::Workspace::decide_at) adopts a checkpoint, and
//! [`Workspace::compare`](crate::Workspace::compare) shows what has changed since one.

mod checkpoint;
mod fork;
mod log;
mod past;
mod restore;

pub use hardpan_stage::{Cause, Checkpoint, Event, LeftOut, Omission, Record, Summary};

pub use self::checkpoint::Checkpointed;
pub use self::fork::Forked;
pub use self::log::{Log, LogEntry};
pub(crate) use self::past::{Named, Reading};
pub use self::restore::Restored;
