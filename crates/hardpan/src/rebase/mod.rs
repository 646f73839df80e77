//! Replaying a stage's commits on the live branch, when both sides have committed.
//!
//! hardpan runs git only inside a run. So [`Workspace::rebase`](crate::Workspace::rebase) works out what to replay, and gives that
//! to a script: in the run that has the stage, or else in a run of its own. What the script writes is
//! staged and judged like any other write, and nothing live changes until the stage is adopted.
//!
//! ```no_run
//! use hardpan::rebase::Outcome;
//! use hardpan::{Adopt, DEFAULT_STAGE, Workspace};
//!
//! hardpan::init();
//! let workspace = Workspace::current()?;
//! if workspace.rebase(DEFAULT_STAGE)?.outcome == Outcome::Rebased {
//!     workspace.decide(DEFAULT_STAGE)?.adopt(&Adopt::default())?;
//! }
//! # Ok::<(), hardpan::Error>(())
//! ```

mod replay;
mod script;
pub(crate) mod side_folder;
mod steps;

use std::path::PathBuf;

use crate::json::Converter;

/// What a rebase did. It serialises as `hardpan rebase --json` prints it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rebase {
    /// The name of the stage.
    pub stage: String,
    /// How it came out.
    pub outcome: Outcome,
    /// The branch that both sides had committed on, if there was one.
    pub branch: Option<String>,
    /// The id of that branch's live commit.
    pub onto: Option<String>,
    /// How many commits the stage has on top of that one now. Git drops those that change nothing there.
    pub commits: usize,
    /// The files that are in conflict.
    pub conflicts: Vec<PathBuf>,
    /// What to do next, in order, if the rebase has stopped.
    pub steps: Vec<Step>,
    pub(crate) json: Converter,
}

/// How a rebase came out. Unless it is [`Rebased`](Self::Rebased), the stage is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The stage's commits now follow the live ones.
    Rebased,
    /// No branch has moved on both sides.
    NotNeeded,
    /// One of the stage's commits conflicts with the live ones.
    Conflict,
    /// The commits can be replayed, but changes that the stage has not committed conflict with them.
    UncommittedConflict,
    /// There is a merge among the stage's commits, and replaying would lose what was decided in it.
    HasMerges,
    /// The [steps](Rebase::steps) of an earlier rebase have been begun, and do not end on the live commit yet.
    Unresolved,
}

/// One step on the way out of a conflict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// What it does, as a clause.
    pub purpose: String,
    /// The command for a shell in the caller's folder.
    pub command: String,
}
