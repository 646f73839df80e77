//! How errors and denials appear in the output of several commands.

use serde::Serialize;

/// Why hardpan refused something, or failed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Error {
    /// The cause, for a person.
    pub message: String,
    /// The line of an envelope that is at fault, if one is.
    pub line: Option<Line>,
    /// What to do next.
    pub next: String,
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Line {
    /// The file's path.
    pub file: String,
    /// The line's number, counted from 1.
    pub number: usize,
}

/// A rule of the envelope, and where it was written.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rule {
    /// The rule's key, such as `tools.assign.params.hours.max`.
    pub rule: String,
    /// Where the rule was written, for a person: a file and line, a flag, or the reason for a default.
    pub origin: String,
}

/// Something that was denied, or could not be judged.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Refusal {
    /// Whether a rule denied it.
    pub verdict: RefusalVerdict,
    /// The key of the rule that denied it, if one did.
    pub rule: Option<String>,
    /// Where that rule was written, or the line of an envelope that is at fault.
    pub origin: Option<String>,
    /// The cause, for a person.
    pub message: String,
    /// What to do next.
    pub next: String,
}

/// Why something did not go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum RefusalVerdict {
    /// A rule forbids it, or the kill switch does.
    Denied,
    /// It could not be judged.
    Error,
}
