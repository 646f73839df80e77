//! The rules that a stage's changes were made under.
//!
//! A stage keeps them for as long as it holds any change, and does not interpret them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Each distinct set of rules that a run gave, the oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rules(Vec<Value>);

impl Rules {
    /// Adds a run's rules, unless they are known already. `null` means that the run gave none.
    pub(crate) fn add(&mut self, rules: Value) {
        if !rules.is_null() && !self.0.contains(&rules) {
            self.0.push(rules);
        }
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        for rules in other.iter() {
            self.add(rules.clone());
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Value> {
        self.0.iter()
    }
}
