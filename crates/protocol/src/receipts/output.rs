//! The output of `hardpan receipts`.

use serde::Serialize;
use serde_json::Value;

#[cfg(test)]
use super::log::Receipt;
use crate::error::Refusal;

/// The receipts that `list` or `show` has found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Receipts {
    /// Each receipt as it is in the log, the oldest first.
    #[cfg_attr(test, schemars(with = "Vec<Receipt>"))]
    pub receipts: Vec<Value>,
}

/// What `verify` has found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Verification {
    /// The chain holds.
    Intact {
        /// Always true.
        intact: bool,
        /// The number of the last receipt.
        receipts: u64,
        /// The hash of the last receipt.
        head: String,
    },
    /// The chain is broken.
    Broken {
        /// Always false.
        intact: bool,
        /// The number of the first receipt that is bad or missing.
        number: u64,
        /// What is wrong with it, for a person.
        fault: String,
        /// Its `FILE:LINE`, unless the log ends too early.
        place: Option<String>,
    },
}

/// How a proposed envelope would have judged a workspace's past calls.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Replay {
    /// How many calls were judged again.
    pub calls: usize,
    /// The calls that it would judge differently.
    pub differences: Vec<Difference>,
    /// The receipts of the calls whose verdict could depend on a value that was not logged.
    pub uncertain: Vec<u64>,
}

/// A past call that would get the other verdict.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Difference {
    /// The call's receipt, as it is in the log.
    #[cfg_attr(test, schemars(with = "Receipt"))]
    pub receipt: Value,
    /// The verdict that it would get now.
    pub now: NewVerdict,
}

/// The verdict that a past call would get now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum NewVerdict {
    /// It would be allowed.
    Allowed {
        /// Always `allowed`.
        verdict: crate::calls::Allowed,
    },
    /// It would be denied.
    Denied(Refusal),
}

/// What `hardpan receipts export` has done.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Exported {
    /// How many receipts the collector has taken.
    pub sent: u64,
}
