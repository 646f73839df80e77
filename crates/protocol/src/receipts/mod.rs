//! The receipts in the log, and the output of `hardpan receipts`.
//!
//! An action has up to two receipts. The first is a [`Judged`] [`Request`]: what was asked, and the
//! verdict on it. If that is `allowed`, the receipt is the action's *intent*. The second is a
//! [`Concluded`] [`Outcome`], which names the intent and says what came of it. [`log::Body`] lists every
//! combination that is written.
//!
//! No receipt has an environment variable's value, and each is bounded in size: see [`bounded`].

pub mod bounded;
pub mod call;
pub mod decision;
pub mod exec;
pub mod gate;
pub mod halt;
pub mod log;
pub mod output;
pub mod part;
pub mod run;
pub mod server;

use serde::Serialize;

use self::bounded::Text;
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![
        Schema::of::<log::Receipt>("receipt"),
        Schema::of::<output::Receipts>("receipts"),
        Schema::of::<output::Verification>("receipts-verify"),
        Schema::of::<output::Replay>("receipts-replay"),
        Schema::of::<output::Exported>("receipts-export"),
    ]
}

/// The fields of a first receipt that say what was asked.
pub trait Request: Serialize {
    /// The `kind` of its receipt, and of its outcome's.
    const KIND: Kind;
}

/// The fields of a second receipt that say what came of an intent.
pub trait Outcome: Serialize {}

/// What a receipt is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A run, or one run of a gate's leg.
    Run,
    /// A command that joined a run.
    Exec,
    /// A guarded tool call.
    Call,
    /// A request that an MCP server makes of its client.
    Server,
    /// A gate as a whole.
    Gate,
    /// A run's first contact with a host and port, first use of a secret there, or first denied request of a kind.
    Connect,
    /// A part, or one of its denials.
    Part,
    /// An adoption.
    Adopt,
    /// A discard.
    Discard,
    /// A stage being taken back to a checkpoint.
    Restore,
    /// A stage being removed for good.
    Remove,
    /// The undoing of an adoption, a discard or a restore.
    Undo,
    /// The approval of a file that grants.
    Trust,
    /// The withdrawal of such an approval.
    Revoke,
    /// A host being allowed during a run, or taken back.
    Allow,
    /// The kill switch being thrown.
    Halt,
    /// The kill switch being reset.
    Resume,
}

/// An action's first receipt: a request, and the verdict on it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Judged{R}"))]
pub struct Judged<R> {
    /// What was asked.
    #[serde(flatten)]
    pub request: R,
    /// Whether it went ahead.
    pub verdict: Verdict,
    /// Why it did not go ahead. Absent if it was allowed.
    #[serde(flatten)]
    pub cause: Option<Cause>,
}

/// Whether a request went ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It was allowed.
    Allowed,
    /// A rule forbids it, or the kill switch does.
    Denied,
    /// It could not be judged.
    Error,
}

/// Why something was refused, or failed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cause {
    /// The key of the rule that denied it. Absent if none did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// Where that rule was written. Absent if there is no rule, and in a part's denial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
    /// The cause, for a person.
    pub message: Text,
}

/// An action's second receipt: what came of an intent.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(rename = "Concluded{O}"))]
pub struct Concluded<O> {
    /// The number of the intent's receipt.
    pub of: u64,
    /// What came of it.
    #[serde(flatten)]
    pub outcome: O,
}

/// The outcome of any action that hardpan could not finish.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ErrorOutcome {
    /// What went wrong.
    pub outcome: ErrorEnd,
}

impl Outcome for ErrorOutcome {}

/// How an action ended that hardpan could not finish.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "end", rename_all = "lowercase")]
pub enum ErrorEnd {
    /// It failed with this cause.
    Error(Cause),
}
