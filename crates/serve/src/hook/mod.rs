//! The pre-tool hooks of Claude Code, Codex and Gemini CLI.
//!
//! A hook is a check, not isolation: the agent carries the call out itself, with the user's rights.

mod agent;
mod command_line;
mod own_tools;
mod paths;
mod table;
mod targets;

use std::env;
use std::io::Read;
use std::path::Path;

use hardpan::calls::Call;
use hardpan::envelope::Flags;
use hardpan::{Error, Workspace};
use serde_json::Value;

pub use self::agent::Agent;
pub use self::command_line::command_line;
use self::paths::PathReader;
use crate::{LARGEST_MESSAGE, strict_json};

/// The variables in which agents name the folder that they were started in.
const PROJECT_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"];

/// The workspace that the agent was started in. Its current folder would not do: it can change that.
pub fn workspace() -> Result<Workspace, Error> {
    let named = PROJECT_VARIABLES.into_iter().find_map(env::var_os);
    let folder = named.unwrap_or_else(|| ".".into());
    Workspace::find(Path::new(&folder), env::vars_os())
}

/// Judges the call that an agent describes on `input`. Any error has to block it.
pub fn check(workspace: &Workspace, flags: &Flags, input: impl Read) -> Result<(), Error> {
    let guard = workspace.guard(flags, "hook");
    match read_event(input).and_then(|event| call_in(event, workspace)) {
        Ok(call) => own_tools::check(&guard, &call),
        Err(reason) => {
            Err(guard.reject(Error::refused(reason, "docs/hooks.md lists what the hook reads")))
        }
    }
}

fn read_event(input: impl Read) -> Result<Value, String> {
    let mut bytes = Vec::with_capacity(4096);
    if let Err(error) = input.take(LARGEST_MESSAGE as u64 + 1).read_to_end(&mut bytes) {
        return Err(format!("cannot read the hook's input: {error}"));
    }
    if bytes.len() > LARGEST_MESSAGE {
        return Err(format!("the hook's input has more than {LARGEST_MESSAGE} bytes"));
    }
    strict_json::parse(&bytes)
        .map_err(|error| format!("the hook's input is not plain JSON: {error}"))
}

/// The call that a hook's event describes, or why it cannot be judged.
fn call_in(mut event: Value, workspace: &Workspace) -> Result<Call, String> {
    let malformed = || "the hook's input has no `tool_name`, or no `tool_input` object".to_owned();
    let Some(Value::Object(params)) = event.get_mut("tool_input").map(Value::take) else {
        return Err(malformed());
    };
    let tool = event["tool_name"].as_str().ok_or_else(malformed)?;

    let folder = workspace.folder().join(event["cwd"].as_str().unwrap_or_default());
    let paths = PathReader {
        folder: &folder,
        home: workspace.home(),
        is_gemini: event["hook_event_name"] == Agent::Gemini.event_name(),
    };
    let targets = targets::of_call(tool, &params, paths)?;

    let mut call = Call::new(tool, params);
    call.targets = targets;
    if folder != workspace.path() {
        call.folder = Some(folder);
    }
    Ok(call)
}
