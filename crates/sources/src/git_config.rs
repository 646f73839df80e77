//! Whether a change to a repository's config could make git run something.

use bstr::ByteSlice;
use hardpan_git::config::{Setting, parse};

use hardpan_host::table::{column, rows};

const TABLE: &str = include_str!("../data/git_keys.txt");

/// Whether the two differ only in harmless keys. A missing file is empty.
pub(super) fn is_harmless_change(before: &[u8], after: &[u8]) -> bool {
    // The order counts too, since the last of several values wins.
    let others = |content: &[u8]| {
        // Two parsers are most likely to disagree about these.
        let is_odd = content
            .replace("\r\n", "\n")
            .iter()
            .any(|byte| byte.is_ascii_control() && !b"\n\t".contains(byte));
        let mut settings = parse(content).filter(|_| !is_odd)?;
        settings.retain(|setting| !is_harmless(setting));
        Some(settings)
    };
    others(after).is_some_and(|after| Some(after) == others(before))
}

fn is_harmless(setting: &Setting) -> bool {
    let name = format!(
        "{}{}.{}",
        setting.section,
        if setting.subsection.is_some() { ".*" } else { "" },
        setting.key
    );
    let value = setting.value.as_deref().unwrap_or_default();
    rows(TABLE).map(column).find(|(keys, _)| keys.split(',').any(|key| key == name)).is_some_and(
        |(_, rest)| match column(rest).0 {
            "any" => true,
            "mode" => value.iter().all(u8::is_ascii_alphabetic),
            "url" => is_plain_address(value),
            other => panic!("unknown values {other}"),
        },
    )
}

fn is_plain_address(address: &[u8]) -> bool {
    let (scheme, rest) = address.split_once_str("://").unwrap_or((b"file", address));
    // `name::` and any other scheme start a helper, and ssh takes a leading dash for an option.
    matches!(scheme, b"file" | b"https" | b"http" | b"ssh" | b"git")
        && !rest.starts_with(b"-")
        && !rest.split_str("[").next().unwrap_or(rest).contains_str("::")
        && !address.iter().any(u8::is_ascii_control)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_keys_with_plain_values_may_change() {
        let before = "[core]\nhooksPath = a\nhooksPath = b\n";
        for (added, is_harmless) in [
            ("[remote \"o\"]\nurl = git@example.com:a/b\nfetch = +refs/*:refs/*", true),
            ("[Remote \"o\"]\nURL = ../local\n[branch \"x\"]\nremote = o", true),
            ("[remote \"o\"]\nurl = helper::address", false),
            ("[remote \"o\"]\nurl = other://address", false),
            ("[branch \"x\"]\nremote = ssh://-option", false),
            ("[submodule \"s\"]\nupdate = !command", false),
            ("[core] pager = program", false),
            ("[core \"x\"]\nbare = true", false),
            ("[include]\npath = other", false),
            ("[user]\nname = a\r[core]\rpager = program", false),
            ("not a config", false),
        ] {
            assert_eq!(
                is_harmless_change(before.as_bytes(), format!("{before}{added}\n").as_bytes()),
                is_harmless,
                "{added}"
            );
        }
        assert!(!is_harmless_change(before.as_bytes(), b"[core]\nhooksPath = b\nhooksPath = a\n"));
        assert!(!is_harmless_change(before.as_bytes(), b""));
    }
}
