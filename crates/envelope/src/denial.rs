//! The answer when a rule forbids a call or a connection.

use crate::origin::Origin;

/// A refusal by a rule.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Denial {
    /// The rule's key, such as `tools.assign.params.hours.max`.
    pub rule: String,
    /// Where it was written.
    pub origin: Origin,
    /// What it forbids.
    pub message: String,
    /// What to do next.
    pub hint: String,
}

impl Denial {
    /// A refusal by the rule with this key, which was written at `origin`.
    pub fn new(rule: String, origin: Origin, message: String, hint: String) -> Self {
        Self { rule, origin, message, hint }
    }
}
