//! MCP's messages about tools: how one is listed, what a call asks, and what it answers.

use hardpan::calls::{Call, Called, Guard, Tool};
use hardpan::run::Captured;
use hardpan::{Error, ErrorKind};
use serde::Serialize;
use serde_json::{Map, Value};

use super::jsonrpc::{INVALID_PARAMS, Request, Response};

/// One entry of the result of `tools/list`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ListedTool {
    pub(super) name: String,
    pub(super) description: String,
    pub(super) input_schema: Value,
}

impl ListedTool {
    /// Lists one of the envelope's tools. Its description also tells the model of its rates.
    pub(super) fn of(tool: &Tool) -> Self {
        let mut sentences = Vec::from_iter(tool.description.clone());
        for rate in &tool.max_calls {
            sentences.push(format!("Calls are limited to {rate}."));
        }
        Self {
            name: tool.name.clone(),
            description: sentences.join(" "),
            input_schema: tool.schema.clone(),
        }
    }
}

/// Takes the name and the arguments out of a `tools/call`. The error is the response to send.
pub(super) fn take_call(request: &mut Request, guard: &Guard) -> Result<Call, Response> {
    let name = request.params.remove("name");
    let arguments = match request.params.remove("arguments") {
        None | Some(Value::Null) => Map::new().into(),
        Some(arguments) => arguments,
    };
    if let Some(Value::String(name)) = name
        && let Value::Object(arguments) = arguments
    {
        return Ok(guard.call_from(&name, arguments));
    }

    let reason = "a call needs a `name`, and `arguments` that are an object";
    let error = guard.reject(Error::refused(reason, "correct the request"));
    Err(Response::error(&request.id, INVALID_PARAMS, &error.to_string()))
}

/// The result of `tools/call`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    content: Vec<Content>,
    is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Content {
    Text { text: String },
}

impl ToolResult {
    pub(super) fn new(texts: Vec<String>, is_error: bool) -> Self {
        let content = texts.into_iter().map(|text| Content::Text { text }).collect();
        Self { content, is_error }
    }

    /// A refusal as a tool's error rather than the protocol's, so that the model sees it and can act on it.
    pub(super) fn refused(error: &Error) -> Self {
        let heading = if error.kind() == ErrorKind::Denied {
            "hardpan denied this call"
        } else {
            "hardpan could not carry out this call"
        };

        let mut lines = vec![format!("{heading}: {error}")];
        if let Some((key, origin)) = error.rule() {
            lines.push(format!("Rule: {key} ({origin})"));
        }
        lines.push(format!("Next: {}", error.hint()));
        Self::new(vec![lines.join("\n")], true)
    }

    /// What the model hears of a call that was allowed.
    pub(super) fn of(called: &Called) -> Self {
        let Some(action) = &called.action else {
            let text = "Allowed. This tool has no command, so only its arguments were checked.";
            return Self::new(vec![text.to_owned()], false);
        };

        let mut texts = Vec::new();
        if let Some(failure) = &action.failure {
            texts.push(format!("The call failed, and nothing live has changed: {failure}"));
        }
        if let Some(stdout) = text_of(&action.stdout) {
            texts.push(stdout);
        }
        if let Some(stderr) = text_of(&action.stderr) {
            texts.push(format!("stderr: {stderr}"));
        }
        if texts.is_empty() {
            texts.push("Done.".to_owned());
        }
        Self::new(texts, action.failure.is_some())
    }
}

/// What a command printed on one stream, if it printed anything.
fn text_of(captured: &Captured) -> Option<String> {
    if captured.bytes.is_empty() {
        return None;
    }
    let mut text = String::from_utf8_lossy(&captured.bytes).into_owned();
    if captured.is_cut {
        text.push_str("\n(hardpan cut the rest)");
    }
    Some(text)
}
