//! Naming the stage of a server behind `hardpan mcp`.

use std::ffi::OsString;

/// The words of a command line that say nothing about which server it starts.
const LAUNCHERS: [&str; 12] =
    ["npx", "node", "bunx", "bun", "uvx", "uv", "run", "python", "python3", "sh", "bash", "env"];

/// The name that a server's stage has unless another server is using it, such as `mcp-server-git` for
/// `uvx mcp-server-git`.
pub(super) fn stage_for(command: &[OsString]) -> String {
    format!("mcp-{:.40}", server_name(command).unwrap_or("server"))
}

/// The first word of a command that is neither an option nor a launcher, without its folder, and without
/// its extension or version.
fn server_name(command: &[OsString]) -> Option<&str> {
    let mut file_names = command.iter().filter_map(|word| word.to_str()?.rsplit('/').next());
    let program = file_names.find(|name| !name.starts_with('-') && !LAUNCHERS.contains(name))?;

    let ends_name =
        |character: char| !character.is_ascii_alphanumeric() && !"-_".contains(character);
    let name = program.trim_start_matches("mcp-").split(ends_name).next()?;
    if name.is_empty() { None } else { Some(name) }
}
