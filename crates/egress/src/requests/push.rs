//! Reading the refs that a git push would change, from the pkt-lines that open its body
//! (gitprotocol-pack(5), "Reference Update Request").

/// The most bytes of commands. That is about 8,000 refs.
pub(crate) const MAX_COMMANDS_SIZE: usize = 1 << 20;
const LENGTH_SIZE: usize = 4;
/// The lengths of SHA-1 and SHA-256 in hexadecimal.
const ID_LENGTHS: [usize; 2] = [40, 64];

/// Follows the start of one body.
#[derive(Default)]
pub(crate) struct CommandParser {
    /// How many bytes are in the lines that have been read.
    position: usize,
    pub(crate) refs: Vec<String>,
}

impl CommandParser {
    /// Reads on in `body`, which is all that has come so far. Returns whether the commands have ended.
    /// An error says what git would not have sent.
    ///
    /// Before a large push, git sends an empty list to see whether it is logged in.
    pub(crate) fn advance(&mut self, body: &[u8]) -> Result<bool, &'static str> {
        while let Some(digits) = body.get(self.position..self.position + LENGTH_SIZE) {
            let length = length_in(digits).ok_or("a pkt-line with no length")?;
            if length == 0 {
                return Ok(true);
            }
            let end = self.position + length;
            if length <= LENGTH_SIZE || end > MAX_COMMANDS_SIZE {
                return Err("an empty pkt-line, or over 1 MiB of commands");
            }
            let Some(line) = body.get(self.position + LENGTH_SIZE..end) else { break };
            self.refs.extend(ref_in(line)?);
            self.position = end;
        }
        Ok(false)
    }
}

fn length_in(digits: &[u8]) -> Option<usize> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    digits.iter().try_fold(0, |length, byte| Some(16 * length + digit(byte)? as usize))
}

/// The ref that a line changes, if it is a command.
fn ref_in(line: &[u8]) -> Result<Option<String>, &'static str> {
    // The client's capabilities follow a NUL.
    let command = line.split(|&byte| byte == 0).next().unwrap_or_default();
    let command = command.strip_suffix(b"\n").unwrap_or(command);
    let command = str::from_utf8(command).map_err(|_| "a ref that is not UTF-8")?;
    match Vec::from_iter(command.split(' '))[..] {
        ["shallow", id] if is_id(id) => Ok(None),
        [old, new, name] if is_id(old) && is_id(new) && is_ref(name) => Ok(Some(name.to_owned())),
        // Its commands would be inside the certificate. No signing key is in a run.
        ["push-cert"] => Err("a signature"),
        _ => Err("a line that is no command"),
    }
}

fn is_id(text: &str) -> bool {
    ID_LENGTHS.contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether git takes this name, as far as a server that did not check could be led to another ref.
fn is_ref(name: &str) -> bool {
    let has_bad_character =
        name.contains(|each: char| each.is_control() || "~^:?*[\\".contains(each));
    let has_bad_part = name.split('/').any(|part| part.is_empty() || part.starts_with('.'));
    name.starts_with("refs/") && !has_bad_character && !has_bad_part && !name.contains("..")
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn line(text: &str) -> String {
        let text = text.replace("ID", &"a".repeat(40));
        format!("{:04x}{text}", LENGTH_SIZE + text.len())
    }

    fn refs_in(body: &str) -> Result<Option<Vec<String>>, &'static str> {
        let mut parser = CommandParser::default();
        Ok(parser.advance(body.as_bytes())?.then_some(parser.refs))
    }

    #[test]
    fn every_ref_before_the_flush_is_found() {
        let lines = ["shallow ID\n", "ID ID refs/heads/a\0 report-status", "ID ID refs/tags/b\n"];
        let commands = lines.map(line).concat();
        assert_eq!(
            refs_in(&format!("{commands}0000PACK")).unwrap().unwrap(),
            ["refs/heads/a", "refs/tags/b"]
        );
        assert_eq!(refs_in(&commands), Ok(None));
        assert_eq!(refs_in("0000"), Ok(Some(Vec::new())));
    }

    #[test]
    fn what_git_would_not_send_is_refused() {
        let lines = [
            "push-cert\0",
            "ID ID refs/heads/agent/../main",
            "ID ID refs/heads/agent/a\nID ID refs/heads/main",
            "ID ID refs/heads/agent/a refs/heads/main",
            "ID ID HEAD",
            "1 2 refs/heads/a",
        ];
        let too_many = line("ID ID refs/heads/a").repeat(MAX_COMMANDS_SIZE / 90);
        for body in lines.map(line).into_iter().chain(["0001".into(), "+00aPACK".into(), too_many])
        {
            assert!(refs_in(&format!("{body}0000")).is_err(), "{body:.200}");
        }
    }
}
