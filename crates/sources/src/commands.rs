//! The scripts that commands in settings name, such as an agent's hooks.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::names::names_of;
use super::places::Extent;
use super::shell::Script;
use super::{Care, Source, Sources};
use hardpan_host::Host;

const HOOK: Source =
    Source::new(Care::SetAside, "an agent", "runs this as a hook or server when it next starts");
/// Claude Code's list of projects can be long.
const LARGEST_SETTINGS: u64 = 64 << 20;
/// The settings in which agents name commands, relative to a project or to home.
pub(super) const AGENT_SETTINGS: &[&str] = &[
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
/// The same where only the user has them, as the catalogue writes a place.
pub(super) const USERS_AGENT_SETTINGS: &[&str] = &[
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
/// The endings of the keys that hold those commands, in lower case.
const COMMAND_KEYS: [&str; 12] = [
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
const SCRIPT_ENDINGS: [&str; 16] = [
    "sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "lua", "php",
    "jar", "awk",
];
/// What agents call the project's top in them.
const PROJECT_VARIABLES: [&str; 4] =
    ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR", "CURSOR_PROJECT_DIR", "workspaceFolder"];

impl Sources {
    /// Adds the scripts that the commands in an agent's settings name.
    pub(super) fn add_agent_commands(&mut self, file: &Path, project: &Path) {
        if !self.read_settings.insert((file.to_owned(), project.to_owned())) {
            return;
        }
        let Some(content) = self.read(file, LARGEST_SETTINGS) else { return };
        let text = String::from_utf8_lossy(&content);
        let text = text.trim_start_matches('\u{feff}');
        let is_self_relative = SELF_RELATIVE_SETTINGS.iter().any(|name| file.ends_with(name));
        let start = file.parent().filter(|_| is_self_relative).unwrap_or(project);
        let source = HOOK.named_by(file);
        for command in commands_in(file, text) {
            self.add_scripts_in(command.as_bytes(), start, &source);
        }
    }

    pub(super) fn add_scripts_in(&mut self, command: &[u8], project: &Path, source: &Rc<Source>) {
        for path in scripts_in(command, &self.callers.clone(), project) {
            if !self.count_named(source.through.as_deref().unwrap_or(&path)) {
                return;
            }
            if is_guess(&path) {
                let resolved = self.resolver.resolve(&path);
                self.guesses.insert(names_of(&resolved.path));
            }
            self.add_place(&path, source, Extent::Everything);
        }
    }
}

/// The commands in the text of a settings file, which is JSON, TOML or YAML.
fn commands_in(file: &Path, text: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let parsed = serde_json::from_str(text).ok().or_else(|| toml::from_str(text).ok());
    match (parsed, file.extension().and_then(OsStr::to_str)) {
        (Some(settings), _) => collect_commands(&settings, false, &mut commands),
        (None, Some("md" | "txt")) => {}
        (None, Some("yml" | "yaml")) => commands = commands_in_yaml(text),
        // Some agents allow comments. Then every string may be a command.
        (None, _) => commands.extend(text.split('"').skip(1).step_by(2).map(str::to_owned)),
    }
    commands
}

fn is_command_key(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    COMMAND_KEYS.iter().any(|ending| key.ends_with(ending))
}

fn collect_commands(value: &Value, is_command: bool, found: &mut Vec<String>) {
    match value {
        Value::String(text) if is_command => found.push(text.clone()),
        Value::Array(values) => {
            for value in values {
                collect_commands(value, is_command, found);
            }
        }
        Value::Object(table) => {
            for (key, value) in table {
                collect_commands(value, is_command_key(key), found);
            }
        }
        _ => {}
    }
}

/// What follows a command's key on its line, and on the lines up to the next key.
fn commands_in_yaml(text: &str) -> Vec<String> {
    let is_key = |key: &str, rest: &str| {
        key.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && (rest.is_empty() || rest.starts_with(' '))
    };
    let mut commands = Vec::new();
    let mut is_command = false;
    for line in text.lines() {
        let mut value = line.trim().trim_start_matches("- ");
        if let Some((key, rest)) = value.split_once(':')
            && is_key(key, rest)
        {
            is_command = is_command_key(key);
            value = rest;
        }
        if is_command {
            // A list can be written in one line.
            commands.push(value.replace(['[', ']', ','], " "));
        }
    }
    commands
}

fn has_script_ending(path: &Path) -> bool {
    path.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
}

/// Whether nothing but a slash made a command's word look like a script. It could as well be a token,
/// so it is never stored.
pub(super) fn is_guess(path: &Path) -> bool {
    !has_script_ending(path) && !path.parent().is_some_and(Path::is_dir)
}

/// Each word of a command that names a program or script, or looks as if it would.
pub(super) fn scripts_in(command: &[u8], callers: &[Host], project: &Path) -> Vec<PathBuf> {
    let mut script = Script::new(callers, project);
    for name in PROJECT_VARIABLES {
        script.set(name, project);
    }
    let names_a_script = |word: &PathBuf| {
        let text = word.to_string_lossy();
        let has_no_ending = word.extension().is_none();
        let is_named_so = has_script_ending(word) || has_no_ending && text.contains('/');
        match project.join(word).metadata() {
            Ok(found) => {
                found.is_file() && (is_named_so || has_no_ending || found.mode() & 0o111 != 0)
            }
            Err(_) => {
                let is_path = !text.starts_with(['-', '@'])
                    && !text.contains([':', '*', '?'])
                    && !text.ends_with('/');
                is_path && is_named_so
            }
        }
    };
    let words = script.words_of(command).into_iter();
    words.filter(names_a_script).map(|word| project.join(word)).collect()
}
