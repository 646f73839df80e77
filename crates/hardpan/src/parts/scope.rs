//! What the envelope lets a part do.

use hardpan_envelope::{Denial, Envelope};
use hardpan_parts::Scope;

use super::source::Part;
use crate::Error;
use crate::calls::Guard;
use crate::tools::Tool;

impl Guard {
    /// What a part would be allowed to do.
    pub fn scope_of(&self, part: &Part) -> Result<Scope, Error> {
        // A broker runs no part, and one that ran here would have no receipt.
        if self.workspace().is_in_run {
            return Ok(Scope::unlisted(&part.name));
        }
        Ok(scope_in(&self.envelope()?, part))
    }
}

pub(super) fn has_entry(envelope: &Envelope, part: &Part) -> bool {
    envelope.grants.parts.iter().any(|entry| entry.name == part.name)
}

/// A part that stands in for a caller is offered to that as a tool, so `deny` can cover it.
pub(super) fn check_not_denied(envelope: &Envelope, part: &Part) -> Result<(), Denial> {
    if part.stands_in { Tool::check_not_denied(envelope, &part.name) } else { Ok(()) }
}

/// Adds up the part's entries in all of the envelope's scopes: it has the keys and tools of each, and the
/// smallest of their limits.
pub(super) fn scope_in(envelope: &Envelope, part: &Part) -> Scope {
    let entries: Vec<_> =
        envelope.grants.parts.iter().filter(|entry| entry.name == part.name).collect();
    let mut scope = Scope::unlisted(&part.name);

    for entry in &entries {
        scope.is_listed = true;
        scope.keys.extend_from_slice(&entry.keys);
        scope.tools.extend_from_slice(&entry.tools);
    }
    if entries.is_empty() && part.stands_in {
        let runnable = Tool::all(envelope).filter(|tool| tool.command().is_some());
        scope.is_listed = true;
        scope.tools = runnable.map(|tool| tool.name().to_owned()).collect();
    }

    // A default applies only where no entry sets the limit, so an entry can raise it.
    scope.time = entries.iter().filter_map(|entry| entry.time).min().unwrap_or(scope.time);
    scope.memory = entries.iter().filter_map(|entry| entry.memory).min().unwrap_or(scope.memory);
    scope.calls = entries.iter().filter_map(|entry| entry.calls).min().unwrap_or(scope.calls);
    if let Some((limit, _origin)) = &envelope.restrictions.time {
        scope.time = scope.time.min(*limit);
    }
    scope
}

/// What is left of `scope` without the capabilities that the part lacked at its `start`. A part that is
/// running can only lose one, since its receipt lists those that it began with.
pub(super) fn within(mut scope: Scope, start: &Scope) -> Scope {
    scope.is_listed &= start.is_listed;
    scope.keys.retain(|key| start.keys.contains(key));
    scope.tools.retain(|tool| start.tools.contains(tool));
    scope
}
