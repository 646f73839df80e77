//! The scripts that agents' settings name as hooks or servers.
//!
//! A hook's script is as good as the settings that name it, so a change to it is set aside too.

use std::ffi::OsStr;
use std::path::Path;

use serde_json::Value;

use crate::source::{Handling, Source};
use crate::sources::Sources;

const HOOK: Source = Source::new(
    Handling::SetAside,
    "an agent",
    "runs this as a hook or server when it next starts",
);

/// Claude Code's list of projects can be long.
const MAX_SETTINGS_SIZE: u64 = 64 << 20;

/// The settings in which agents name commands, relative to a project or to home.
pub(crate) const PROJECT_SETTINGS: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude.json",
    ".mcp.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".cursor/hooks.json",
    ".cursor/mcp.json",
    ".github/copilot/settings.json",
    ".github/copilot/settings.local.json",
    ".github/hooks/*.json",
    ".github/lsp.json",
    ".github/mcp.json",
    ".vscode/mcp.json",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json*",
    ".aider.conf.yml",
    ".pi/settings.json",
    ".amp/settings.json*",
    ".qwen/settings.json",
    ".kiro/agents/*.json",
    ".kiro/hooks/*",
    ".kiro/settings/mcp.json",
    ".windsurf/hooks.json",
    ".roo/mcp.json",
    ".cline/mcp.json",
    ".continue/mcpServers/*",
    ".continuerc.json",
    "crush.json",
    ".crush.json",
    ".crush/crush.json",
];

/// The settings in which agents name commands and that only the user has. They are written as the
/// catalogue writes a place.
pub(super) const USER_SETTINGS: &[&str] = &[
    "$CLAUDE_CONFIG_DIR/settings.json",
    "$CLAUDE_CONFIG_DIR/.claude.json",
    "$CODEX_HOME/config.toml",
    "$CODEX_HOME/hooks.json",
    "$GEMINI_CLI_HOME/.gemini/settings.json",
    "$COPILOT_HOME/hooks/*.json",
    "$COPILOT_HOME/lsp-config.json",
    "$COPILOT_HOME/mcp-config.json",
    "$COPILOT_HOME/settings.json",
    "$XDG_CONFIG_HOME/opencode/opencode.json*",
    "$PI_CODING_AGENT_DIR/settings.json",
    "$XDG_CONFIG_HOME/amp/settings.json*",
    "~/.codeium/windsurf/hooks.json",
    "~/.codeium/windsurf/mcp_config.json",
    "$CLINE_DIR/data/settings/cline_mcp_settings.json",
    "$CONTINUE_GLOBAL_DIR/config.json",
    "$CONTINUE_GLOBAL_DIR/config.yaml",
    "$CRUSH_GLOBAL_CONFIG/crush.json",
    "$CRUSH_GLOBAL_DATA/crush.json",
];

/// The settings whose relative paths start from their own folder, and not from the project.
const SELF_RELATIVE_SETTINGS: [&str; 2] = [".pi/settings.json", ".pi/agent/settings.json"];

/// A key holds a command if its name, in lower case, ends in one of these.
const COMMAND_KEY_SUFFIXES: [&str; 12] = [
    "command",
    "cmd",
    "exec",
    "args",
    "bash",
    "linux",
    "helper",
    "notify",
    "refresh",
    "export",
    "plugin",
    "extensions",
];

impl Sources {
    /// Adds the scripts that the commands in an agent's settings `file` name, when they run in `project`.
    pub(super) fn add_agent_commands(&mut self, file: &Path, project: &Path) {
        let is_new = self.done.agent_settings.insert((file.to_owned(), project.to_owned()));
        if !is_new {
            return;
        }
        let Some(content) = self.read(file, MAX_SETTINGS_SIZE) else { return };
        let text = String::from_utf8_lossy(&content);
        let text = text.trim_start_matches('\u{feff}');

        let is_self_relative = SELF_RELATIVE_SETTINGS.iter().any(|name| file.ends_with(name));
        let folder = match file.parent() {
            Some(own_folder) if is_self_relative => own_folder,
            _ => project,
        };
        let source = HOOK.named_by(file);
        for command in commands_in(file, text) {
            self.add_scripts_in(command.as_bytes(), folder, &source);
        }
    }
}

/// The commands in the text of a settings file, which is JSON, TOML or YAML.
pub(crate) fn commands_in(file: &Path, text: &str) -> Vec<String> {
    if let Some(settings) = parse(text) {
        return with_own_variables(commands_in_value(&settings), settings.get("env"));
    }
    match file.extension().and_then(OsStr::to_str) {
        Some("md" | "txt") => Vec::new(),
        Some("yml" | "yaml") => commands_in_yaml(text),
        // Some agents allow comments in JSON. If a file cannot be parsed, every string may be a command.
        _ => text.split('"').skip(1).step_by(2).map(str::to_owned).collect(),
    }
}

/// The settings in `text`, if that is JSON or TOML.
pub(crate) fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).or_else(|_| toml::from_str(text)).ok()
}

pub(crate) fn commands_in_value(settings: &Value) -> Vec<String> {
    let mut commands = Vec::new();
    collect_commands(settings, false, &mut commands);
    commands
}

/// `commands` with the folders filled in that the settings' own `env` table has.
pub(crate) fn with_own_variables(mut commands: Vec<String>, env: Option<&Value>) -> Vec<String> {
    for (name, value) in env.and_then(Value::as_object).into_iter().flatten() {
        let Some(folder) = value.as_str().filter(|value| value.starts_with('/')) else { continue };
        for command in &mut commands {
            *command = command.replace(&format!("${{{name}}}"), folder);
            *command = command.replace(&format!("${name}/"), &format!("{folder}/"));
            *command = command.replace(&format!("${name}\""), &format!("{folder}\""));
        }
    }
    commands
}

fn is_command_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    COMMAND_KEY_SUFFIXES.iter().any(|suffix| key.ends_with(suffix))
}

/// Collects the strings in `value` whose nearest key is one that holds a command.
fn collect_commands(value: &Value, is_under_command_key: bool, commands: &mut Vec<String>) {
    match value {
        Value::String(text) if is_under_command_key => commands.push(text.clone()),
        Value::Array(values) => {
            for value in values {
                collect_commands(value, is_under_command_key, commands);
            }
        }
        Value::Object(table) => {
            for (key, value) in table {
                collect_commands(value, is_command_key(key), commands);
            }
        }
        Value::String(_) | Value::Number(_) | Value::Bool(_) | Value::Null => {}
    }
}

/// What follows a command's key on its line, and on the lines up to the next key.
pub(crate) fn commands_in_yaml(text: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut is_under_command_key = false;
    for line in text.lines() {
        let mut value = line.trim().trim_start_matches("- ");
        if let Some((key, rest)) = split_yaml_key(value) {
            is_under_command_key = is_command_key(key);
            value = rest;
        }
        if is_under_command_key {
            // A list can be written in one line.
            commands.push(value.replace(['[', ']', ','], " "));
        }
    }
    commands
}

/// Splits `key: rest`. The colon in a URL or a command does not end a key.
fn split_yaml_key(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let is_plain_word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    let is_key = is_plain_word && (rest.is_empty() || rest.starts_with(' '));
    is_key.then_some((key, rest))
}
