//! Whether a change to a repository's config could make git run something.
//!
//! Git has too many keys that name programs to list them. So `data/git_keys.txt` lists the harmless
//! keys, and a change to any other is held.

use bstr::ByteSlice;
use hardpan_git::config::{Setting, parse};
use hardpan_host::table::{column, rows};

const TABLE: &str = include_str!("../../data/git_keys.txt");

/// Whether two configs differ only in harmless settings. A missing file is empty.
pub(super) fn is_harmless_change(before: &[u8], after: &[u8]) -> bool {
    // The order counts too, since the last of several values wins.
    match (significant_settings(before), significant_settings(after)) {
        (Some(before), Some(after)) => before == after,
        (None, _) | (_, None) => false,
    }
}

/// The settings that are not known to be harmless, or `None` if git might read the file differently.
fn significant_settings(config: &[u8]) -> Option<Vec<Setting>> {
    // Two parsers are most likely to disagree about control characters, such as a lone CR.
    let is_ambiguous = |byte: &u8| byte.is_ascii_control() && !b"\n\t".contains(byte);
    if config.replace("\r\n", "\n").iter().any(is_ambiguous) {
        return None;
    }
    let mut settings = parse(config)?;
    settings.retain(|setting| !is_harmless(setting));
    Some(settings)
}

fn is_harmless(setting: &Setting) -> bool {
    let Setting { section, key, .. } = setting;
    let name = match setting.subsection {
        Some(_) => format!("{section}.*.{key}"),
        None => format!("{section}.{key}"),
    };
    let value = setting.value.as_deref().unwrap_or_default();

    for row in rows(TABLE) {
        let (keys, rest) = column(row);
        if !keys.split(',').any(|listed| listed == name) {
            continue;
        }
        let (harmless_values, _reason) = column(rest);
        return match harmless_values {
            "any" => true,
            "mode" => value.iter().all(u8::is_ascii_alphabetic),
            "url" => is_plain_url(value),
            other => panic!("unknown values {other}"),
        };
    }
    false
}

/// Whether git reaches a remote at this URL or path without starting a remote helper.
fn is_plain_url(url: &[u8]) -> bool {
    // For any other scheme, git runs `git-remote-SCHEME`.
    let (scheme, rest) = url.split_once_str("://").unwrap_or((b"file", url));
    let is_built_in = matches!(scheme, b"file" | b"https" | b"http" | b"ssh" | b"git");

    // So it does for `NAME::ADDRESS`. After a `[`, two colons are part of an IPv6 address.
    let (before_bracket, _) = rest.split_once_str("[").unwrap_or((rest, b""));
    let names_helper = before_bracket.contains_str("::");

    // ssh would take a host that starts with a dash for an option.
    let is_option = rest.starts_with(b"-");
    is_built_in && !names_helper && !is_option && !url.iter().any(u8::is_ascii_control)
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
