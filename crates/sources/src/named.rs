//! The paths that commands, scripts and agents' settings name, for the view to follow.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::slice;

use hardpan_host::Host;
use serde_json::Value;

use crate::derive::agent_settings::{
    PROJECT_SETTINGS, commands_in, commands_in_value, commands_in_yaml, parse, with_own_variables,
};
pub use crate::derive::commands::has_script_extension;
use crate::derive::commands::scanner_for_agents;
use crate::shell::lexer::split_commands;
use crate::shell::script::References;

/// A command line in an agent's settings.
pub struct AgentCommand {
    /// The line, as the settings have it.
    pub line: String,
    /// Whether it is a hook, and so may be there to stop the agent from doing something.
    pub is_hook: bool,
}

/// The absolute paths in a shell script.
pub struct ScriptPaths {
    /// The files that it sources.
    pub sourced: Vec<PathBuf>,
    /// Every word that is one. Most of these it may never open.
    pub mentioned: Vec<PathBuf>,
}

/// The words of a command line that have a slash in them, as paths from `folder`, where it runs.
pub fn paths_in_command(line: &[u8], host: &Host, folder: &Path) -> Vec<PathBuf> {
    let words = scanner_for_agents(slice::from_ref(host), folder).words_of(line);
    let has_slash = |word: &&PathBuf| word.as_os_str().as_encoded_bytes().contains(&b'/');
    words.iter().filter(has_slash).map(|word| folder.join(word)).collect()
}

/// The words of each simple command in shell code, unexpanded.
pub fn words_in_command(code: &[u8]) -> Vec<Vec<OsString>> {
    let to_words = |command: Vec<_>| command.into_iter().map(OsString::from_vec).collect();
    split_commands(code).into_iter().map(to_words).collect()
}

/// The names that follow `$` or `${` in shell code.
pub fn variables_in(code: &[u8]) -> impl Iterator<Item = &OsStr> {
    code.split(|&byte| byte == b'$').skip(1).map(|after_dollar| {
        let start = after_dollar.strip_prefix(b"{").unwrap_or(after_dollar);
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        OsStr::from_bytes(&start[..start.iter().take_while(is_in_name).count()])
    })
}

/// The paths in the `text` of the shell script at `file`, when it runs in `folder`. `real` is where the
/// script is once symlinks are followed.
pub fn paths_in_script(
    file: &Path,
    real: &Path,
    text: &[u8],
    host: &Host,
    folder: &Path,
) -> ScriptPaths {
    let mut scanner = scanner_for_agents(slice::from_ref(host), folder);
    let References { mut sourced, path_entries } = scanner.scan(file, real, text);
    sourced.retain(|path| path.is_absolute());
    let mut mentioned = scanner.paths_in_script(text);
    mentioned.extend(path_entries.into_iter().filter(|path| path.is_absolute()));
    ScriptPaths { sourced, mentioned }
}

/// The commands in the `text` of an agent's settings `file`, without those for other projects.
pub fn agent_commands(file: &Path, text: &str, project: &Path) -> Vec<AgentCommand> {
    let text = text.trim_start_matches('\u{feff}');
    let mut hooks = Vec::new();
    let others = match parse(text) {
        Some(Value::Object(mut settings)) => {
            if let Some(Value::Object(projects)) = settings.get_mut("projects") {
                projects.retain(|folder, _| Path::new(folder).starts_with(project));
            }
            if let Some(value) = settings.remove("hooks") {
                hooks = with_own_variables(commands_in_value(&value), settings.get("env"));
            }
            commands_in_value(&Value::Object(settings))
        }
        _ => commands_in(file, text),
    };

    let hooks = hooks.into_iter().map(|line| AgentCommand { line, is_hook: true });
    let others = others.into_iter().map(|line| AgentCommand { line, is_hook: false });
    hooks.chain(others).collect()
}

/// The commands in the front matter of a skill or a subagent, if that has hooks.
pub fn hooks_in_front_matter(yaml: &str) -> Vec<String> {
    let Some((_, from_hooks)) = yaml.split_once("\nhooks:") else { return Vec::new() };
    commands_in_yaml(from_hooks)
}

/// The files of instructions and the local plug-ins that the `text` of an agent's settings names.
pub fn agent_text_files(text: &str) -> Vec<PathBuf> {
    let Some(settings) = parse(text.trim_start_matches('\u{feff}')) else { return Vec::new() };
    let list = |key| settings.get(key).and_then(Value::as_array).into_iter().flatten();
    let instructions = list("instructions").chain(settings.get("model_instructions_file"));
    let plug_ins = list("plugin").filter_map(|entry| entry.as_str()?.strip_prefix("file://"));
    instructions.filter_map(Value::as_str).chain(plug_ins).map(PathBuf::from).collect()
}

/// The files in which a project can give commands to the agent of this name. They may have a wildcard
/// in their last name.
pub fn project_settings_of(agent: &str) -> impl Iterator<Item = &'static str> {
    let is_agents = move |file: &&str| match agent {
        "claude" => file.starts_with(".claude/") || *file == ".mcp.json",
        "copilot" => file.starts_with(".github/"),
        _ => file.trim_start_matches('.').starts_with(agent),
    };
    PROJECT_SETTINGS.iter().copied().filter(is_agents)
}
