//! Runs a command so that it cannot damage live files or widen its own next run.
//!
//! ```no_run
//! use hardpan::{Adopt, DEFAULT_STAGE, Run, Workspace};
//!
//! hardpan::init();
//! let workspace = Workspace::current()?;
//! let report = workspace.run(&Run::new(["cargo", "fmt"]))?;
//! for change in &report.staged {
//!     println!("{}", change.path.display());
//! }
//! workspace.decide(DEFAULT_STAGE)?.adopt(&Adopt::default())?;
//! # Ok::<(), hardpan::Error>(())
//! ```
//!
//! Call [`init()`] first in `main`. Then everything starts from a [`Workspace`], which any number of
//! threads can share. This crate prints nothing.
//!
//! | To | Call | With |
//! | --- | --- | --- |
//! | Run a command | [`Workspace::run`] | [`Run`], [`Report`] |
//! | See what it wrote | [`Workspace::review`] | [`Review`], [`Change`] |
//! | Adopt or discard that | [`Workspace::decide`], [`Workspace::undo`] | [`Adopt`], [`Adoption`] |
//! | Guard a tool call, or run a part | [`Workspace::guard`] | [`Call`], [`Part`] |
//! | Test against live paths | [`Workspace::gate`] | [`Gate`], [`GateReport`] |
//! | Stop everything | [`Workspace::kill_switch`] | [`KillSwitch`] |
//! | Read the log | [`Workspace::receipts`] | [`Receipts`] |
//!
//! Paths, names and output that come from a run are its own, so escape them for a terminal.

mod advice;
mod audit;
mod calls;
mod decide;
mod error;
mod full_disk;
mod gate;
mod halt;
pub mod host_support;
mod init;
mod marks;
mod parts;
mod prove;
mod receipts;
mod review;
mod run;
#[doc(hidden)]
pub mod spelling;
mod stages;
mod tools;
mod trust;
mod why;
mod workspace;

#[doc(hidden)]
pub use audit::{Audit, Finding, Protection, Writable};
pub use calls::{Action, Admitted, Call, Called, Difference, Guard, Replay, Target, Tool};
pub use decide::{Adopt, Deciding, Undone};
pub use error::{Error, ErrorKind};
pub use gate::{Fence, Fingerprint, Gate, GateReport, LegReport, Legs};
pub use halt::{Halted, KillSwitch};
pub use hardpan_egress::{Contact, Direction};
pub use hardpan_envelope::{Denial, Flags, Floor, HostName, Key, Line, Origin, Scope};
#[doc(hidden)]
pub use hardpan_floor::Standby;
pub use hardpan_floor::{Captured, End, Resource};
pub use hardpan_parts::{Event, EventTarget, Failure, Limit, Note, Refusal, Scope as PartScope};
pub use hardpan_stage::{
    Action as Decision, Adoption, Change, ChangeKind, Commit, FileStat, History, Hunk, Kind, Level,
    Mark, Obstacle, Patch, Recovery, Resolution, Seen, StagingMethod, Witness, Written,
};
pub use hardpan_state::{Break, Fault, Hash, Link};
pub use hardpan_view::{Reach, Verdict};
pub use parts::{LivePart, Part, PartReport};
#[doc(hidden)]
pub use prove::{
    Card, Check, Checkup, Outcome, Played, Prover, Weights, check_program, in_parallel,
};
#[doc(hidden)]
pub use receipts::fields::end as end_fields;
pub use receipts::{Receipt, Receipts};
pub use review::Review;
pub use run::{Destination, Hint, KeptBy, Report, Run, RunLimit, Streams};
pub use stages::{Cleaned, StageSummary};
#[doc(hidden)]
pub use trust::Untrusted;
#[doc(hidden)]
pub use why::{Why, WhyHost};
pub use workspace::{DEFAULT_STAGE, Notice, Workspace};

/// Lets this program run parts, and start runs while it has several threads. Call it first in `main`.
///
/// For those, hardpan executes the program afresh. In such a copy this never returns.
pub fn init() {
    parts::serve_if_cell();
    hardpan_floor::init();
}

/// The released name of [`StagingMethod`].
#[deprecated = "use `StagingMethod`"]
pub type Way = StagingMethod;
/// The released name of [`ChangeKind`].
#[deprecated = "use `ChangeKind`"]
pub type What = ChangeKind;
/// The released name of [`FileStat`].
#[deprecated = "use `FileStat`"]
pub type Facts = FileStat;
/// The released name of [`EventTarget`].
#[deprecated = "use `EventTarget`"]
pub type Aim = EventTarget;
