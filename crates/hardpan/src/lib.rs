//! Runs a command so that it cannot damage live files or widen its own next run.
//!
//! ```no_run
//! use hardpan::decide::Adopt;
//! use hardpan::run::Run;
//! use hardpan::{DEFAULT_STAGE, Workspace};
//!
//! hardpan::init();
//! let workspace = Workspace::current()?;
//! let report = workspace.run(&Run::new(["cargo", "fmt"]))?;
//! for change in &report.staged {
//!     println!("{:?}", change.path);
//! }
//! workspace.decide(DEFAULT_STAGE)?.adopt(&Adopt::default())?;
//! # Ok::<(), hardpan::Error>(())
//! ```
//!
//! Call [`init()`] first in `main`. Then everything starts from a [`Workspace`], which any number of
//! threads can share. This crate prints nothing.
//!
//! | To | Call | Module |
//! | --- | --- | --- |
//! | Run a command | [`Workspace::run`] | [`run`] |
//! | Keep a run up, and join it | [`Workspace::start`], [`Workspace::exec`], [`Workspace::stop`] | [`run`] |
//! | Say what it may do | [`Flags`](envelope::Flags), [`Workspace::init`] | [`envelope`] |
//! | See what it wrote | [`Workspace::review`] | [`review`] |
//! | Adopt or discard that | [`Workspace::decide`], [`Workspace::undo`] | [`decide`] |
//! | Go back, or try two ways | [`Workspace::checkpoint`], [`Workspace::restore`], [`Workspace::fork`] | [`history`] |
//! | Open it in an editor | [`Workspace::export`] | [`export`] |
//! | Replay its commits on yours | [`Workspace::rebase`] | [`rebase`] |
//! | List stages, and free old ones | [`Workspace::stages`], [`Workspace::clean`] | [`stages`] |
//! | Approve a project's envelope | [`Workspace::untrusted`], [`Workspace::trust`] | [`trust`] |
//! | See what an envelope allows | [`Workspace::audit`], [`Workspace::why`] | [`audit`], [`why`] |
//! | Guard a tool call, or run a part | [`Workspace::guard`] | [`calls`], [`parts`] |
//! | Test against live paths | [`Workspace::gate`] | [`gate`] |
//! | Stop everything | [`Workspace::kill_switch`] | [`halt`] |
//! | Read the log | [`Workspace::receipts`] | [`receipts`] |
//! | See what this machine supports | | [`host_support`] |
//! | Get the command's JSON | `Serialize`, [`Workspace::json`] | [`json`], [`protocol`] |
//!
//! Paths, names and output that come from a run are its own, so escape them for a terminal.

mod approvals;
pub mod audit;
pub mod calls;
pub mod decide;
pub mod envelope;
pub mod export;
pub mod gate;
mod git_directory;
mod git_pointer;
pub mod halt;
pub mod history;
pub mod host_support;
pub mod hosts;
mod ignore_rules;
pub mod json;
pub mod parts;
pub mod rebase;
pub mod receipts;
pub mod review;
pub mod run;
pub mod stages;
pub mod text;
pub mod trust;
pub mod why;

mod advice;
mod broker;
mod error;
mod inside;
mod locks;
mod notice;
mod released;
#[cfg(test)]
mod scratch;
mod socket_file;
mod temporary;
mod tools;
mod wake;
mod workspace;

pub use hardpan_protocol as protocol;

#[doc(hidden)]
pub use self::broker::fuzz::check_request as fuzz_broker;
#[doc(no_inline)]
pub use self::decide::Adopt;
pub use self::error::{Error, ErrorKind};
pub use self::notice::Notice;
pub use self::released::*;
#[doc(no_inline)]
pub use self::run::{Destination, End, Run, Streams};
pub use self::workspace::Workspace;

/// The stage that is used when none is named.
pub const DEFAULT_STAGE: &str = hardpan_stage::DEFAULT_STAGE;

/// Lets this program run parts, and start runs while it has several threads. Call it first in `main`.
///
/// For those, hardpan executes the program afresh. In such a copy this never returns.
pub fn init() {
    parts::serve_if_worker();
    hardpan_floor::init();
}
