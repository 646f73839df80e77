//! Keeps text from acting on a terminal.

/// Whether a character could move the cursor, reorder text, or pass unseen.
fn is_hazard(character: char) -> bool {
    match character {
        '\t' => false,
        // The Arabic letter mark, and the left-to-right and right-to-left marks.
        '\u{61c}' | '\u{200e}' | '\u{200f}' => true,
        // The zero-width space.
        '\u{200b}' => true,
        // Line and paragraph separators, and bidirectional embeddings and overrides.
        '\u{2028}'..='\u{202e}' => true,
        // The word joiner, invisible operators, and bidirectional isolates.
        '\u{2060}'..='\u{2069}' => true,
        // Tag characters, which spell out ASCII invisibly.
        '\u{e0000}'..='\u{e007f}' => true,
        _ => character.is_control(),
    }
}

/// Returns `text` with each hazard, and each byte that is not UTF-8, written as an escape.
pub(crate) fn escaped(text: &[u8]) -> String {
    let mut safe = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        for character in chunk.valid().chars() {
            if is_hazard(character) {
                safe += &escape_sequence(character);
            } else {
                safe.push(character);
            }
        }
        for byte in chunk.invalid() {
            safe += &format!("\\x{byte:02x}");
        }
    }
    safe
}

fn escape_sequence(character: char) -> String {
    match character {
        '\n' | '\r' => character.escape_default().to_string(),
        '\0'..='\x7f' => format!("\\x{:02x}", u32::from(character)),
        _ => character.escape_unicode().to_string(),
    }
}

/// Escapes each line of `text`, and keeps the newlines between them.
pub(crate) fn escaped_lines(text: &[u8]) -> String {
    let lines: Vec<_> = text.split(|&byte| byte == b'\n').map(escaped).collect();
    lines.join("\n")
}

/// Returns JSON of the same meaning, with each hazard written as a `\u` escape.
///
/// `json` must be on one line, so that a hazard can only be inside a string.
pub(super) fn escaped_json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if is_hazard(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                safe += &format!("\\u{unit:04x}");
            }
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Whether a line of a file could act on a terminal that a pipe leads to. Its line ending cannot.
pub(super) fn has_hazard(line: &[u8]) -> bool {
    let line = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
    line.utf8_chunks().any(|chunk| chunk.valid().chars().any(is_hazard))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hazards_are_spelled_out_and_other_text_is_kept() {
        let text = "é\t字\x1b[2J\r\n\u{9b}\u{202e}\x7f".as_bytes();
        assert_eq!(
            escaped(&[text, b"\xff"].concat()),
            "é\t字\\x1b[2J\\r\\n\\u{9b}\\u{202e}\\x7f\\xff"
        );
        assert!(!has_hazard(b"plain\r\n"));
        assert!(has_hazard(b"over\rwritten\n"));
    }

    #[test]
    fn escaped_json_has_no_hazard_and_reads_back_as_it_was() {
        let text = "é\x7f\u{202e}\u{e0041}";
        let json = escaped_json(&serde_json::to_string(text).unwrap());
        assert_eq!(json, r#""é\u007f\u202e\udb40\udc41""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
