//! The defaults that a server declares for its tools' parameters.
//!
//! A parameter with bounds that is left out would leave its value to the server, so the guard denies that.
//! If the server declares a default within the bounds, the gateway spells it out in the call. Then it is
//! judged and logged like any value, and it does not matter whether the declaration was true.

use std::collections::HashMap;

use hardpan::calls::Tool;
use serde_json::{Map, Value};

/// For each of the envelope's tools that the server has been seen to list, its defaults by parameter.
#[derive(Default)]
pub(super) struct Defaults(HashMap<String, Map<String, Value>>);

impl Defaults {
    /// Notes the defaults in the result of a `tools/list`, for those of its tools that are among `tools`.
    pub(super) fn learn(&mut self, list: &Value, tools: &[Tool]) {
        for entry in list["tools"].as_array().into_iter().flatten() {
            if let Some(tool) = tools.iter().find(|tool| entry["name"] == tool.name) {
                self.0.insert(tool.name.clone(), declared_in(&entry["inputSchema"]));
            }
        }
    }

    /// `None` if the server has not been seen to list the tool.
    pub(super) fn of(&self, tool: &str) -> Option<Map<String, Value>> {
        self.0.get(tool).cloned()
    }

    /// Forgets them all, since the server's tools have changed.
    pub(super) fn forget(&mut self) {
        self.0.clear();
    }
}

/// The defaults in a tool's schema, by parameter.
pub(super) fn declared_in(schema: &Value) -> Map<String, Value> {
    let mut defaults = Map::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if let Some(default) = property.get("default") {
            defaults.insert(name.clone(), default.clone());
        }
    }
    defaults
}
