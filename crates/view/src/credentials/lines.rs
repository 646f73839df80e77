//! Removing credentials from settings that have a key and a value on each line: INI, YAML and the like.

use bstr::ByteSlice;

use super::filter::{Filter, is_proxy_key};

/// Keeps the lines that `may_keep` and `filter` accept. The lines that are indented below a dropped one
/// are its value, and go with it.
pub(super) fn strip(content: &[u8], filter: &Filter, may_keep: impl Fn(&[u8]) -> bool) -> Vec<u8> {
    let is_comment = |line: &&[u8]| matches!(line.trim_ascii_start(), [b'#' | b';', ..]);
    let mut lines = content.lines_with_terminator().filter(|line| !is_comment(line)).peekable();
    let mut kept = Vec::new();
    let mut dropped_indent: Option<usize> = None;
    while let Some(line) = lines.next() {
        let indent = indent_of(line);
        if dropped_indent.is_some_and(|dropped| indent > dropped) {
            continue;
        }

        let text = line.trim_ascii();
        let below = lines.peek().filter(|next| indent_of(next) > indent);
        if may_keep(text) && keeps(text, below.map(|next| next.trim_ascii()), filter) {
            kept.extend(line);
            dropped_indent = None;
        } else {
            dropped_indent = Some(indent);
        }
    }
    kept
}

fn indent_of(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// Whether a run may have a `line`. `below` is the next one, if that is indented further.
fn keeps(line: &[u8], below: Option<&[u8]>, filter: &Filter) -> bool {
    let is_section = line.starts_with(b"[") && line.ends_with(b"]") && !line.contains(&b'=');
    if is_section {
        return true;
    }

    let (key, value) = key_and_value(line);
    if let Some(below) = below {
        // The name of a scope or a registry is the user's own, and each key below it is judged by itself.
        let heads_keys = value.is_empty() && line.ends_with(b":") && is_yaml_key(below);
        if is_proxy_key(key) || (!heads_keys && !filter.keeps(key, b"continued")) {
            return false;
        }
    } else if !filter.keeps(key, value) {
        return false;
    }
    options_in(line).all(|(key, value)| filter.keeps(key, value))
}

/// A line's first key and its value, both without quotes.
pub(crate) fn key_and_value(line: &[u8]) -> (&[u8], &[u8]) {
    let line = line.strip_prefix(b"- ").unwrap_or(line);
    let key_end = line.find_byteset(b"= \t").unwrap_or(line.len());
    let (key, rest) = line.split_at(key_end);
    let rest = rest.trim_ascii_start();
    let value = rest.strip_prefix(b"=").unwrap_or(rest).trim_ascii();
    (own_name(unquoted(key.strip_suffix(b":").unwrap_or(key))), unquoted(value))
}

/// The part of a key that says what the setting is. The rest is a scope's or a registry's name, as in
/// `@design-tokens:registry` and `//example.org/:_authToken`.
fn own_name(key: &[u8]) -> &[u8] {
    if key.starts_with(b"@") || key.starts_with(b"//") || key.contains_str("://") {
        // What has no colon is such a name alone, and in a URL only a parameter is a key.
        let after_host = key.split_once_str("//").map_or(key, |(_, rest)| rest);
        return after_host.rfind_byteset(b":?&").map_or(&[], |at| &after_host[at + 1..]);
    }
    key
}

/// The further keys and values in a line, as in `-Xmx1g -Dproxy.password=x` or a URL's parameters.
fn options_in(line: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let first_key_end = line.find_byteset(b"= \t").unwrap_or(line.len());
    let signs =
        line.find_iter("=").filter(move |&at| !line[first_key_end..at].trim_ascii().is_empty());
    signs.map(|at| {
        let key = line[..at].trim_ascii_end().rsplit(|byte| b"= \t".contains(byte)).next();
        let value = line[at + 1..].fields().next();
        (own_name(key.unwrap_or_default()), unquoted(value.unwrap_or_default()))
    })
}

fn is_yaml_key(line: &[u8]) -> bool {
    line.fields().next().is_some_and(|word| word.ends_with(b":"))
}

fn unquoted(text: &[u8]) -> &[u8] {
    match text {
        [b'"', inner @ .., b'"'] | [b'\'', inner @ .., b'\''] => inner,
        _ => text,
    }
}
