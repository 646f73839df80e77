//! A request's path, read so that it has one spelling (RFC 3986, section 6.2.2).
//!
//! A rule is worth nothing if the server reads a path differently. So what servers are known to differ
//! on is refused, and the server gets the path as it was judged.

use std::fmt::{self, Write};

/// An encoded slash, as it stands in a normalised segment.
pub(super) const ENCODED_SLASH: &str = "%2F";

/// A path with no dot segments, in which only what has to be is percent-encoded.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestPath {
    /// What is between its slashes. The last is empty if the path ends in one.
    pub(super) segments: Vec<String>,
}

impl RequestPath {
    /// Normalises `path`, which has no query. The error says what is ambiguous about it.
    pub fn parse(path: &str) -> Result<Self, &'static str> {
        let relative = path.strip_prefix('/').ok_or("no slash at its start")?;
        let mut segments = Vec::new();
        let mut written = relative.split('/').peekable();
        while let Some(segment) = written.next() {
            let is_last = written.peek().is_none();
            match segment {
                "" if !is_last => return Err("two slashes in a row"),
                "." => {}
                ".." if segments.is_empty() => return Err("a `..` above the root"),
                ".." => segments.truncate(segments.len() - 1),
                _ => segments.push(normalise(segment)?),
            }
            if is_last && matches!(segment, "." | "..") {
                segments.push(String::new());
            }
        }
        Ok(Self { segments })
    }

    /// The path before `end`, if those are its last segments.
    pub fn without_end(&self, end: &[&str]) -> Option<Self> {
        let (start, last) = self.segments.split_at(self.segments.len().checked_sub(end.len())?);
        (last == end).then(|| Self { segments: start.to_vec() })
    }

    /// Whether servers differ on where its segments end: it has an encoded slash, or a `;`.
    pub(super) fn has_unclear_segments(&self) -> bool {
        self.segments.iter().any(|segment| segment.contains(ENCODED_SLASH) || segment.contains(';'))
    }
}

impl fmt::Display for RequestPath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.segments.iter().try_for_each(|segment| write!(out, "/{segment}"))
    }
}

/// Normalises the escapes in a segment that is not `.` or `..`.
fn normalise(segment: &str) -> Result<String, &'static str> {
    let mut normal = String::new();
    let mut decoded = Vec::new();
    let mut rest = segment.as_bytes();
    while let Some((&first, after)) = rest.split_first() {
        let is_escape = first == b'%';
        let byte = if is_escape { escaped_byte(after).ok_or("a broken escape")? } else { first };
        rest = if is_escape { &after[2..] } else { after };

        let is_unreserved = byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
        if is_unreserved || (!is_escape && byte.is_ascii_graphic()) {
            normal.push(byte.into());
        } else {
            write!(normal, "%{byte:02X}").expect("a string takes any text");
        }
        decoded.push(byte);
    }
    check_decoded(&decoded)?;
    Ok(normal)
}

/// The byte that the two hexadecimal digits at the start of `text` stand for.
fn escaped_byte(text: &[u8]) -> Option<u8> {
    let mut byte = [0];
    hex::decode_to_slice(text.get(..2)?, &mut byte).ok()?;
    Some(byte[0])
}

/// Refuses a segment in which a server that decodes it could find a way to another path.
fn check_decoded(decoded: &[u8]) -> Result<(), &'static str> {
    let text = str::from_utf8(decoded).map_err(|_| "bytes that are not UTF-8")?;
    if text.contains(|each: char| each.is_control() || each == '\\') {
        return Err("a backslash or a control character");
    }
    if text.split('%').skip(1).any(|after| escaped_byte(after.as_bytes()).is_some()) {
        return Err("an escape that is encoded twice");
    }
    // Java's servers drop what follows a `;`, and Windows drops spaces at the end.
    let mut names = text.split(['/', ';', '?', '#']).map(str::trim_end);
    if names.any(|name| matches!(name, "." | "..")) {
        return Err("a disguised dot segment");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_one_spelling() {
        for (written, normal) in [
            ("/", "/"),
            ("/a/./b/../c", "/a/c"),
            ("/a/b/..", "/a/"),
            ("/%61%2d%7e/%c3%a9/é", "/a-~/%C3%A9/%C3%A9"),
            ("/@scope%2fname/100%25", "/@scope%2Fname/100%25"),
            ("/a...b/..c", "/a...b/..c"),
        ] {
            assert_eq!(RequestPath::parse(written).unwrap().to_string(), normal);
        }
    }

    #[test]
    fn what_servers_read_differently_is_refused() {
        let paths = "* a/b //a /a//b /.. /a/%2e%2e/b /a/.%2E/b /a/..%2fb /a/..;x/b /a/..%20/b /a\\b \
            /a%5cb /a%00 /a%0d%0a /%252e%252e/a /%c0%ae%c0%ae/a /a% /a%2 /a%zz /a%+1";
        for path in paths.split_whitespace() {
            assert!(RequestPath::parse(path).is_err(), "{path}");
        }
    }
}
