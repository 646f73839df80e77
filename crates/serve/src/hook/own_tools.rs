//! Calls that an agent is about to send to `hardpan mcp`.
//!
//! The agent puts the server's name before the tool's, so the envelope does not list what the hook sees.

use hardpan::Error;
use hardpan::calls::{Call, Guard};

use crate::mcp::{Asked, Names, SCRIPT_TOOL};

/// What Claude Code and Codex, and what Gemini CLI, put before the tools of a server called `hardpan`.
const PREFIXES: [&str; 2] = ["mcp__hardpan__", "mcp_hardpan_"];

/// Judges `call` as the agent's hook has to, whether or not it is for `hardpan mcp`.
pub(super) fn check(guard: &Guard, call: &Call) -> Result<(), Error> {
    let Some(name) = PREFIXES.iter().find_map(|prefix| call.tool.strip_prefix(prefix)) else {
        return guard.check(call);
    };
    // An entry under the agent's name for the tool counts, as does an envelope that cannot be read.
    let is_unlisted =
        guard.tools().is_ok_and(|tools| tools.iter().all(|tool| tool.name != call.tool));
    if !is_unlisted || guard.is_halted() {
        return guard.check(call);
    }
    // Each call that a script makes is guarded.
    if name == SCRIPT_TOOL {
        return Ok(());
    }
    // The agent uses the names that the server has listed.
    let asked = Asked { tool: name.to_owned(), arguments: call.params.clone() };
    let asked = Names::default().restore(guard, asked)?;
    // The server counts the call towards its rates, so it is not counted here.
    guard.dry_run(&guard.call_from(&asked.tool, asked.arguments))?;
    Ok(())
}
