//! The report of `hardpan run --json` and `--report`.

use serde::Serialize;

use crate::change::{CensusEntry, Change};
use crate::error::Error;
use crate::network::{Connection, RefusedHost};
use crate::path::PathFields;
use crate::review::Adoption;
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Report>("run"), Schema::of::<FailureReport>("run-failure")]
}

/// What a run did.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    /// The exit code of hardpan itself.
    pub exit_code: u8,
    /// How the command ended.
    pub outcome: End,
    /// The number of the run's first receipt.
    pub receipt: u64,
    /// What the run wrote in staged folders. A file that it made and removed again is not listed.
    pub census: Vec<CensusEntry>,
    /// The denied changes, and then the refused hosts. What the kernel refused is only in `hints`.
    pub denials: Vec<Denial>,
    /// The connections and lookups that were allowed.
    pub connections: Vec<Connection>,
    /// The names of the processes that were killed when the command ended.
    pub background: Vec<String>,
    /// How writes were staged: `overlay` or `copy`.
    pub staging: String,
    /// How the kernel enforced the envelope: `namespaces` or `landlock`.
    pub floor: String,
    /// With `--explain`, what the command tried and was not given.
    pub hints: Vec<Hint>,
    /// The version of Landlock that was enforced.
    pub landlock_abi: u8,
    /// The paths where writes were live at once.
    pub write_grants: Vec<String>,
    /// The permission sources that changed under a `write` grant.
    pub detected: Vec<PathWithReason>,
    /// The name of the run's stage, unless its writes were dropped.
    pub stage: Option<String>,
    /// The changes that wait in that stage.
    pub staged: Vec<Change>,
    /// With `--adopt`, what was adopted when the run ended.
    pub adoption: Option<Adoption>,
    /// The files that the run left in its private home, relative to that.
    pub home_files: Vec<String>,
    /// The folder where those files are kept.
    pub kept_home: Option<String>,
}

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "end", rename_all = "kebab-case")]
pub enum End {
    /// It exited by itself.
    Exited {
        /// Its exit code.
        code: u8,
    },
    /// A signal killed it.
    Signalled {
        /// The signal's number.
        signal: u8,
    },
    /// It reached its time limit.
    TimedOut,
    /// It reached another limit.
    Limited {
        /// The limit's key: `memory`, `processes` or `disk`.
        limit: String,
    },
    /// The kill switch was thrown.
    Halted,
    /// Its run was ended by `hardpan stop` or its idle timeout, or ended under a joined command.
    Stopped,
}

/// Something that the envelope denied a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Denial {
    /// A staged change that can never be adopted.
    Change(PathWithReason),
    /// A host that was refused.
    Host(RefusedHost),
}

/// A path that needs attention.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PathWithReason {
    /// The path.
    #[serde(flatten)]
    pub path: PathFields,
    /// Why it needs attention, for a person.
    pub reason: String,
}

/// Something that a command tried and was not given.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Hint {
    /// The path or host that it tried.
    pub subject: String,
    /// What happened, such as "could not read ../lib".
    pub what: String,
    /// The flag or line that would allow it, unless a rule forbids that.
    pub fix: Option<String>,
    /// Why to think twice before allowing it, or why it cannot be allowed.
    pub warning: Option<String>,
}

/// The report of a run that never started, or that hardpan failed after.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FailureReport {
    /// The exit code of hardpan itself.
    pub exit_code: u8,
    /// What went wrong.
    pub outcome: Failure,
    /// Always empty.
    pub census: Vec<CensusEntry>,
    /// Always empty.
    pub denials: Vec<Denial>,
}

/// Why a run has no full report.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "end", rename_all = "lowercase")]
pub enum Failure {
    /// The command never started.
    Refused(Error),
    /// The command ran, and then hardpan failed.
    Error(Error),
}
