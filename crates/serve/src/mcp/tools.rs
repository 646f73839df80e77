//! MCP's messages about tools: what a call asks, and what it answers.

use hardpan::calls::Called;
use hardpan::run::Captured;
use hardpan::{Error, ErrorKind};
use serde::Serialize;
use serde_json::{Map, Value};

use super::client::Reply;
use super::jsonrpc::{INTERNAL_ERROR, INVALID_PARAMS, Request};
use super::{MOST_WAITING, MOST_WAITING_BYTES};

/// The key of the rule that denies a tool which the envelope does not list.
const UNLISTED_RULE: &str = "tools";

/// The tool and the arguments of a call.
pub(crate) struct Asked {
    pub(crate) tool: String,
    pub(crate) arguments: Map<String, Value>,
}

impl Asked {
    /// Takes the name and the arguments out of a `tools/call`.
    pub(super) fn take_from(request: &mut Request) -> Result<Self, Error> {
        let name = request.params.remove("name");
        let arguments = match request.params.remove("arguments") {
            None | Some(Value::Null) => Map::new().into(),
            Some(arguments) => arguments,
        };
        if let Some(Value::String(tool)) = name
            && let Value::Object(arguments) = arguments
        {
            return Ok(Self { tool, arguments });
        }

        let reason = "a call needs a `name`, and `arguments` that are an object";
        Err(Error::refused(reason, "correct the request"))
    }
}

/// Answers a call that the guard has refused.
///
/// That is a tool's error, so that the model sees it and can act on it. Only for an unknown tool does
/// the specification ask for the protocol's.
pub(super) fn refuse_call(reply: Reply, error: &Error) {
    let text = explained("this call", error);
    if error.rule().is_some_and(|(key, _origin)| key == UNLISTED_RULE) {
        reply.error(INVALID_PARAMS, &text);
    } else {
        reply.result(&ToolResult::new(vec![text], true));
    }
}

/// Answers a request that cannot even wait its turn.
pub(super) fn refuse_for_lack_of_room(reply: Reply) {
    let mebibytes = MOST_WAITING_BYTES >> 20;
    let reason = format!("at most {MOST_WAITING} calls, of {mebibytes} MiB in all, can wait");
    reply.reject(INTERNAL_ERROR, Error::refused(reason, "call again once some are answered"));
}

/// Why `subject`, such as "this call", was refused, with the rule and a next step.
pub(super) fn explained(subject: &str, error: &Error) -> String {
    let verb = if error.kind() == ErrorKind::Denied { "denied" } else { "could not carry out" };
    let mut lines = vec![format!("hardpan {verb} {subject}: {error}")];
    if let Some((key, origin)) = error.rule() {
        lines.push(format!("Rule: {key} ({origin})"));
    }
    if let Some(line) = error.line() {
        lines.push(format!("At: {}:{}", line.file.display(), line.number));
    }
    lines.push(format!("Next: {}", error.hint()));
    lines.join("\n")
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

    pub(super) fn is_error(&self) -> bool {
        self.is_error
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
        for remark in called.remarks() {
            texts.push(format!("hardpan: {remark}"));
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
