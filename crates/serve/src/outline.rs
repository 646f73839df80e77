//! Taking JSON text apart one level at a time, without reading the values.
//!
//! That finds the id of a message which is too deep or too long to parse, and keeps every digit of a
//! number. Nothing here checks the syntax: text that is no JSON gives pieces that are none.

/// The most bytes that are kept of a message that is too long.
const LARGEST_SKELETON: usize = 64 << 10;

/// Where in a JSON text the next byte is.
#[derive(Default)]
struct Position {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Position {
    fn advance(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.is_in_string = !self.is_in_string,
            _ if self.is_in_string => self.is_escaped = byte == b'\\',
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

/// Cuts `text` at each `separator` that is in no string, object or array.
fn split(text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let mut position = Position::default();
    let pieces = text.split(move |&byte| {
        position.advance(byte);
        byte == separator && position.depth == 0 && !position.is_in_string
    });
    pieces.map(<[u8]>::trim_ascii).filter(|piece| !piece.is_empty())
}

/// The items of an array, or `None` if `json` is no array.
pub(crate) fn items(json: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let inside = json.trim_ascii().strip_prefix(b"[")?.strip_suffix(b"]")?;
    Some(split(inside, b','))
}

/// The keys of an object, each with the text of its value. A key may be repeated.
#[derive(Default)]
pub(crate) struct Members<'a>(Vec<(String, &'a [u8])>);

impl<'a> Members<'a> {
    /// What is no object has no members.
    pub(crate) fn of(json: &'a [u8]) -> Self {
        let after_brace = json.trim_ascii().strip_prefix(b"{");
        let Some(inside) = after_brace.and_then(|rest| rest.strip_suffix(b"}")) else {
            return Self::default();
        };

        let mut members = Vec::new();
        for member in split(inside, b',') {
            let Some(key) = split(member, b':').next() else { continue };
            let Some(value) = member[key.len()..].trim_ascii().strip_prefix(b":") else { continue };
            // A key that is no Unicode equals none that is looked for, but its value still counts.
            members.push((string(key).unwrap_or_default(), value.trim_ascii()));
        }
        Self(members)
    }

    /// Every member, in the order in which they were written.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &'a [u8])> {
        self.0.iter().map(|(key, value)| (key.as_str(), *value))
    }

    /// Whether `key` is there, whatever its value.
    pub(crate) fn has(&self, key: &str) -> bool {
        self.iter().any(|(found, _)| found == key)
    }

    /// The value of `key`, unless it is null, or the key is repeated with another.
    pub(crate) fn get(&self, key: &str) -> Option<&'a [u8]> {
        let mut values = self.iter().filter(|(found, _)| *found == key).map(|(_, value)| value);
        let first = values.next()?;
        let is_certain = values.all(|other| other == first);
        (is_certain && first != b"null").then_some(first)
    }

    /// Every value that some parser would take for that of `key`. Go's matches keys in any case.
    pub(crate) fn any_case(&self, key: &str) -> Vec<&'a [u8]> {
        let key = key.to_uppercase();
        let alike = self.iter().filter(|(found, _)| found.to_uppercase() == key);
        alike.map(|(_, value)| value).collect()
    }
}

/// The content of a JSON string, or `None` if `json` is none.
pub(crate) fn string(json: &[u8]) -> Option<String> {
    serde_json::from_slice(json).ok()
}

/// The outermost level of a message that is too long to keep. Each object and array in it is left empty.
#[derive(Default)]
pub(crate) struct Skeleton {
    position: Position,
    kept: Vec<u8>,
}

impl Skeleton {
    /// Takes in the next bytes of the message.
    pub(crate) fn extend(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let depth_before = self.position.depth;
            self.position.advance(byte);

            let is_outermost = depth_before.min(self.position.depth) <= 1;
            let is_padding = byte.is_ascii_whitespace() && !self.position.is_in_string;
            if is_outermost && !is_padding && self.kept.len() < LARGEST_SKELETON {
                self.kept.push(byte);
            }
        }
    }

    /// There are none if even the outermost level was too long.
    pub(crate) fn members(&self) -> Members<'_> {
        Members::of(&self.kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &[u8] =
        br#" {"params": {"id": 1, "a": ["}", "\\", "\",:"]}, "\u0069d" : 2.50 } "#;

    #[test]
    fn only_the_outermost_keys_count_however_they_are_spelled() {
        assert_eq!(Members::of(MESSAGE).get("id"), Some(&b"2.50"[..]));
        assert_eq!(Members::of(br#"{"id":1,"id":1}"#).get("id"), Some(&b"1"[..]));
        assert_eq!(Members::of(br#"{"id":1,"id":2}"#).get("id"), None);
    }

    #[test]
    fn a_skeleton_keeps_the_id_wherever_the_message_is_cut() {
        for cut in 0..MESSAGE.len() {
            let mut skeleton = Skeleton::default();
            skeleton.extend(&MESSAGE[..cut]);
            assert!(!skeleton.members().has("a"));
            skeleton.extend(&MESSAGE[cut..]);
            assert_eq!(skeleton.kept, br#"{"params":{},"\u0069d":2.50}"#);
        }
    }
}
