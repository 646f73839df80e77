//! Guarded calls through each front end, their receipts, and the kill switch.

mod broker;
mod gateway;
mod gateway_bounds;
mod gateway_requests;
mod halt;
mod hook;
mod kills;
mod mcp;
mod mcp_messages;
mod mcp_names;
mod mcp_session;
mod mcp_turns;
mod races;
mod receipts;
mod restrictions;
mod transactions;
mod verdicts;

use serde_json::Value;

use crate::fixture::Fixture;

const LOG: &str = "~/.local/state/hardpan/receipts/current.jsonl";

/// A tool that runs the script in `tool.sh`, with its state path as `$1`.
const SCRIPTED: &str = "[tools.script]\ncommand = ['sh', '-e', 'tool.sh', '{state}']\n";

/// The folder of the workspace's stages, for a shell.
const STAGES: &str = "~/.local/state/hardpan/workspaces/*/stages";
/// A script for that tool, which stops half-way until `../signals/go` exists. It needs a grant for that folder.
const HALF_DONE: &str =
    "echo half > $1; until ls ../signals | grep -q go; do sleep 0.01; done; echo whole > $1";
/// Waits until that script has stopped.
const UNTIL_HALF_DONE: &str = "until grep -rqsx half ~/.local/state/hardpan/workspaces/*/stages/run-*/tree; do sleep 0.01; done";

impl Fixture {
    /// Every receipt so far.
    pub fn receipts(&self) -> Vec<Value> {
        self.sh(&format!("cat {LOG}"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
