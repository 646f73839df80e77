//! What narrows the calls of tools: `deny` and `reserved` in `[calls]`, and a workspace's bounds.

use hardpan_host::glob;

use crate::key::Restriction;
use crate::origin::Origin;
use crate::rule::Rule;
use crate::tools::Declaration;

/// The restrictions on calls. As with the others, no scope lifts another's.
#[derive(Clone, Debug, Default)]
pub struct CallRestrictions {
    /// `deny`: the globs of the tools that cannot be called, each with where it was written.
    pub denied: Vec<(String, Origin)>,
    /// Where `reserved = true` was first written, if it was.
    pub reserved: Option<Origin>,
    /// The workspace's declarations of tools, when another envelope grants in its place. They bound a
    /// tool of the same name, and list none.
    pub bounds: Vec<Declaration>,
    /// The state paths of every file, even of one that may not grant them.
    pub(crate) state_paths: Vec<Rule<()>>,
}

impl CallRestrictions {
    /// Adds another scope's restrictions to these.
    pub(crate) fn merge(&mut self, other: Self) {
        // With no `..`, a new field cannot be forgotten here.
        let Self { denied, reserved, bounds, state_paths } = other;
        self.denied.extend(denied);
        self.reserved = self.reserved.take().or(reserved);
        self.bounds.extend(bounds);
        self.state_paths.extend(state_paths);
    }

    /// Where the first entry of `deny` that covers `tool` was written.
    pub fn denial_of(&self, tool: &str) -> Option<&Origin> {
        let covers = |pattern: &str| glob::matches(pattern.as_bytes(), tool.as_bytes());
        let (_, origin) = self.denied.iter().find(|(pattern, _)| covers(pattern))?;
        Some(origin)
    }

    /// The rules that `reserved` comes to, one for each state path.
    pub(crate) fn reserved_rules(&self) -> Vec<Rule<Restriction>> {
        let Some(origin) = &self.reserved else { return Vec::new() };
        let rule_for = |state: &Rule<()>| {
            Rule::literal(Restriction::Reserved, state.base.join(&state.path), origin.clone())
        };
        self.state_paths.iter().map(rule_for).collect()
    }
}
