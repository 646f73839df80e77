//! The output of `hardpan part run`.

use serde::Serialize;
use serde_json::{Map, Value};

#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<PartReport>("part")]
}

/// What a part has done.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PartReport {
    /// The value that its program returned.
    pub result: Value,
    /// Its state, under the keys that the envelope lists for it.
    pub state: Map<String, Value>,
    /// The sanitised HTML of its newest drawing, if it has drawn.
    pub html: Option<String>,
    /// Its style sheets.
    pub styles: Vec<String>,
    /// Its different denials, caught or not.
    pub denials: Vec<Denial>,
    /// A sentence for each `--event` that no listener heard.
    pub unheard: Vec<String>,
    /// Why it failed, if it did.
    pub failure: Option<Failure>,
}

/// Something that a part was denied.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Denial {
    /// The rule's key, such as `parts.counter.keys`.
    pub rule: String,
    /// What the rule forbids, for a person.
    pub message: String,
}

/// Why a part failed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Failure {
    /// The cause, for a person.
    pub message: String,
    /// The part's file.
    pub file: String,
    /// The line that the failure came from, if that is known.
    pub line: Option<u32>,
}
