//! The tool `run_script`, which runs one short script over the other tools in place of many calls.
//!
//! The script is a part, so each call that it makes is guarded like any other.

use hardpan::Error;
use hardpan::calls::{Call, Guard, Tool};
use hardpan::parts::{Note, Part, PartReport};
use serde_json::Value;

use super::results::ListedTool;
use super::typescript;
use crate::mcp::SCRIPT_TOOL;
use crate::mcp::tools::ToolResult;

const INPUT_SCHEMA: &str = r#"{
    "type": "object",
    "properties": { "code": { "type": "string" } },
    "required": ["code"],
    "additionalProperties": false
}"#;

/// Whether the envelope has an entry for scripts.
pub(super) fn is_listed(guard: &Guard) -> Result<bool, Error> {
    Ok(guard.scope_of(&Part::new(SCRIPT_TOOL, ""))?.is_listed)
}

/// Lists `run_script`. Its description declares those of `tools` that a script may call.
pub(super) fn describe(guard: &Guard, tools: &[Tool]) -> Result<ListedTool, Error> {
    let scope = guard.scope_of(&part_for("")?)?;
    let callable = tools.iter().filter(|tool| scope.tools.contains(&tool.name));
    let declarations: String = callable.map(typescript::declaration).collect();

    let description = format!(
        "Runs JavaScript that calls the tools below, and gives back what it returns and logs. \
         Top-level `await` and `return` work. It has no files, network or imports, and {:?} apart \
         from its waits on tools. A tool gives its output, parsed if that is JSON. A denial is an \
         Error with a `rule`.\n\n```ts\ndeclare const tools: {{\n{declarations}}};\n```",
        scope.time
    );
    let input_schema = serde_json::from_str(INPUT_SCHEMA).expect("the schema is JSON");
    Ok(ListedTool { name: SCRIPT_TOOL.to_owned(), description, input_schema })
}

/// Runs the script in a call of `run_script`. An error means that it did not start.
pub(super) fn run(guard: &Guard, call: &Call) -> Result<ToolResult, Error> {
    let code = match call.params.get("code") {
        Some(Value::String(code)) if call.params.len() == 1 => code,
        _ => {
            let reason = "run_script takes `code`, and nothing else";
            return Err(guard.reject(Error::refused(reason, "correct the call")));
        }
    };

    let mut logged = String::new();
    let report = guard.run_part(&part_for(code)?, &[], |note| {
        if let Note::Log(text) = note {
            logged.push_str(text);
            logged.push('\n');
        }
    })?;

    let mut texts = vec![outcome_of(&report)];
    if !logged.is_empty() {
        texts.push(format!("Logged:\n{logged}"));
    }
    Ok(ToolResult::new(texts, report.failure.is_some()))
}

/// A script stands in for the client, who could call each of the tools directly.
fn part_for(code: &str) -> Result<Part, Error> {
    let mut part = Part::read(SCRIPT_TOOL, code.as_bytes())?;
    part.stands_in = true;
    Ok(part)
}

/// What a script returned, as JSON, or why it failed.
fn outcome_of(report: &PartReport) -> String {
    let Some(failure) = &report.failure else { return report.result.to_string() };
    let place = report.line.map(|line| format!(" at line {line}")).unwrap_or_default();
    format!("The script failed{place}: {failure}\nThe calls that it had finished stand.")
}
