//! Guarded calls through each front end, their receipts, and the kill switch.

mod gateway;
mod halt;
mod hook;
mod mcp;
mod receipts;
mod transactions;
mod verdicts;

use serde_json::Value;

use crate::fixture::Fixture;

const LOG: &str = "~/.local/state/hardpan/receipts/current.jsonl";

/// A tool that runs the script in `tool.sh`, with its state path as `$1`.
const SCRIPTED: &str = "[tools.script]\ncommand = ['sh', '-e', 'tool.sh', '{state}']\n";

impl Fixture {
    /// Every receipt so far.
    pub fn receipts(&self) -> Vec<Value> {
        self.sh(&format!("cat {LOG}"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
