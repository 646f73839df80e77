//! How hardpan writes words, lists and command lines in its messages, for front ends that want to
//! write theirs in the same way.
//!
//! Nothing here escapes text for a terminal.

use std::path::Path;

pub use hardpan_host::normalized;
pub use hardpan_stage::name_flag;
use hardpan_stage::{Action, Resolution};

/// Quotes `text` as one word for a POSIX shell. A leading `~/` is left for the shell to expand.
///
/// ```
/// assert_eq!(hardpan::text::shell_quoted("~/my notes"), "~/'my notes'");
/// ```
pub fn shell_quoted(text: &str) -> String {
    let (home, rest) = match text.strip_prefix("~/") {
        Some(rest) => ("~/", rest),
        None => ("", text),
    };

    // shlex would quote a comma, which is special only between braces, and is common in lists of names.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-+@,:".contains(&byte);
    if !text.is_empty() && rest.bytes().all(is_plain) {
        return text.to_owned();
    }

    let quoted = shlex::Quoter::new().allow_nul(true).quote(rest);
    format!("{home}{}", quoted.expect("only a NUL cannot be quoted, and that is allowed"))
}

/// Returns a resolution's commands as one line for a shell in `workspace`.
pub fn resolution_command(resolution: &Resolution, workspace: &Path) -> String {
    let mut commands = Vec::new();
    for words in &resolution.commands {
        let quoted: Vec<_> = words.iter().map(|word| shell_quoted(word)).collect();
        commands.push(quoted.join(" "));
    }
    let line = commands.join(" && ");

    if resolution.folder == workspace {
        return line;
    }
    let folder = shell_quoted(&resolution.folder.to_string_lossy());
    format!("(cd {folder} && {line})")
}

/// Returns the noun for a decision: `adoption`, `discard` or `undo`.
pub fn decision_noun(decision: Action) -> &'static str {
    match decision {
        Action::Adopt => "adoption",
        Action::Discard => "discard",
        Action::Undo(_) => "undo",
    }
}

/// Lists the first `most` of `names`, and counts the rest, as in "a, b and 3 more".
pub fn some_of(most: usize, names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(most);
    let shown = names.take(most).collect::<Vec<_>>().join(", ");
    if more == 0 { shown } else { format!("{shown} and {more} more") }
}

/// Writes `text` as a TOML basic string, which is always on one line.
pub(crate) fn toml_quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted += &format!("\\{character}"),
            _ if character.is_control() => quoted += &format!("\\u{:04x}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}

/// The entry of `allow` for a host and port. The web's ports go without saying.
pub fn entry_for(host: &str, port: Option<u16>) -> String {
    match port {
        None | Some(80 | 443) => host.to_owned(),
        Some(port) => format!("{host}:{port}"),
    }
}

/// The command that allows `entry` for the run that has `stage`.
pub fn allow_command(entry: &str, stage: &str) -> String {
    format!("hardpan allow {}{}", shell_quoted(entry), name_flag(stage))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_a_quoted_word_back_as_it_was() {
        let words =
            ["", "plain/path", "a,b", "a b", "it's", "$(id) `id` *", "~root", "~/", "~/a b", "\n"];
        for word in words {
            let script = format!("printf %s {}", shell_quoted(word));
            let output = Command::new("sh").args(["-c", &script]).env("HOME", "/h").output();
            assert_eq!(output.unwrap().stdout, word.replace("~/", "/h/").as_bytes());
        }
    }

    #[test]
    fn toml_reads_a_quoted_string_back_as_it_was() {
        let text = "a \"b\" \\ \n\x7f é";
        let table: toml::Table = format!("key = {}", toml_quoted(text)).parse().unwrap();
        assert_eq!(table["key"].as_str(), Some(text));
    }
}
