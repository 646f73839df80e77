//! The agents that have pre-tool hooks, and the settings that make each call hardpan.

use std::collections::BTreeMap;

use hardpan::protocol::to_value;
use serde::Serialize;
use serde_json::Value;

/// An agent that has pre-tool hooks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    /// Claude Code.
    Claude,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

/// The part of an agent's settings that lists its hooks. All three agents share this form.
#[derive(Serialize)]
struct Settings {
    /// By the name of the event.
    hooks: BTreeMap<&'static str, [HookGroup; 1]>,
}

/// The hooks for the tools whose names match a pattern.
#[derive(Serialize)]
struct HookGroup {
    matcher: &'static str,
    hooks: [Hook; 1],
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Hook {
    Command { command: String },
}

impl Agent {
    /// Which file the agent's hooks go in, and what to do after adding one.
    pub fn instructions(self) -> &'static str {
        match self {
            Self::Claude => "merge this into ~/.claude/settings.json",
            Self::Codex => {
                "merge this into ~/.codex/hooks.json, and approve it with /hooks: until then Codex skips it"
            }
            Self::Gemini => "merge this into ~/.gemini/settings.json",
        }
    }

    /// The settings that make the agent run this [`command_line`](super::command_line()) before every tool.
    pub fn settings(self, command: String) -> Value {
        let group = HookGroup { matcher: "*", hooks: [Hook::Command { command }] };
        to_value(&Settings { hooks: BTreeMap::from([(self.event_name(), [group])]) })
    }

    /// The agent's name for the event that comes before a tool is used.
    pub(super) fn event_name(self) -> &'static str {
        match self {
            Self::Claude | Self::Codex => "PreToolUse",
            Self::Gemini => "BeforeTool",
        }
    }
}
