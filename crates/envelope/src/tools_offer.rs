//! How a profile tells its agent of `hardpan mcp`, in a run that has the envelope's tools.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::agent_table::AgentTable;

/// What stands for the path of the `hardpan` command, in quotes.
const PROGRAM: &str = "{hardpan}";

/// A profile's `tools_arguments`, `tools_variables` and `tools_settings`.
#[derive(Clone, Debug)]
pub struct ToolsOffer {
    /// What to put first among the agent's arguments.
    pub arguments: Vec<String>,
    /// The JSON to add to each of these variables.
    pub variables: BTreeMap<String, String>,
    /// The JSON to add to the run's copy of each of these files of settings, by its name.
    pub settings: BTreeMap<String, String>,
}

impl ToolsOffer {
    pub(crate) fn of(table: &AgentTable) -> Self {
        Self {
            arguments: table.tools_arguments.clone(),
            variables: table.tools_variables.clone(),
            settings: table.tools_settings.clone(),
        }
    }

    /// Whether the profile has no way to tell its agent.
    pub fn is_empty(&self) -> bool {
        self.arguments.is_empty() && self.variables.is_empty() && self.settings.is_empty()
    }

    /// The offer with the path of the `hardpan` command filled in.
    pub fn for_program(&self, program: &Path) -> Self {
        // A string of JSON is one of TOML too.
        let quoted = Value::from(program.to_string_lossy()).to_string();
        let mut filled = self.clone();
        let values = filled.variables.values_mut().chain(filled.settings.values_mut());
        for text in filled.arguments.iter_mut().chain(values) {
            *text = text.replace(PROGRAM, &quoted);
        }
        filled
    }
}
