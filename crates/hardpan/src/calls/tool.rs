//! Describing the envelope's tools to those who would call them.

use hardpan_envelope::{Envelope, Origin, STATE};
use serde::Serialize;
use serde_json::Value;

use crate::tools;

/// A tool that the envelope lists.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tool {
    /// The tool's name.
    pub name: String,
    /// What the tool is for.
    pub description: Option<String>,
    /// Its command as written, if hardpan is the one that runs it. Inside a run, it has no words.
    pub command: Option<Vec<String>>,
    /// Its parameters' bounds, as JSON Schema. A state path is among them, as `state`.
    pub schema: Value,
    /// Its limits on calls as they are written, such as `20/h`.
    pub max_calls: Vec<String>,
    /// Where it is declared.
    pub origin: Origin,
}

impl Tool {
    /// Whether `state` in its schema is the state path. Only a tool with no command can have a parameter
    /// of that name.
    pub(super) fn takes_state(&self) -> bool {
        self.command.is_some() && self.schema["properties"].get(STATE).is_some()
    }
}

/// The JSON Schema of the parameter that names a call's state path.
#[derive(Serialize)]
struct StateSchema<'a> {
    r#type: &'static str,
    r#enum: Vec<&'a str>,
    description: &'static str,
}

/// Every tool that `envelope` lists, sorted by name.
pub(crate) fn tools_in(envelope: &Envelope) -> Vec<Tool> {
    tools::Tool::all(envelope).map(|tool| describe(&tool, envelope)).collect()
}

fn describe(tool: &tools::Tool, envelope: &Envelope) -> Tool {
    let mut schema = tool.schema();
    if tool.needs_state() {
        require_state(&mut schema, envelope);
    }
    Tool {
        name: tool.name().to_owned(),
        description: tool.description().map(str::to_owned),
        command: tool.command().map(<[String]>::to_vec),
        schema,
        max_calls: tool.rates().map(|rate| rate.text.clone()).collect(),
        origin: tool.origin().clone(),
    }
}

/// Adds to a tool's schema the parameter that names its state path.
fn require_state(schema: &mut Value, envelope: &Envelope) {
    let state = StateSchema {
        r#type: "string",
        r#enum: envelope.grants.state_paths.iter().map(|entry| entry.written.as_str()).collect(),
        description: "The one path that this call may change.",
    };
    schema["properties"][STATE] = hardpan_protocol::to_value(&state);
    if let Some(required) = schema["required"].as_array_mut() {
        required.push(STATE.into());
    }
}
