//! Splitting shell code into simple commands and words.
//!
//! A lexer such as `shlex` would not do: it knows no operators, and gives up on a whole script at one
//! unbalanced quote, which any here-document can have.

use bstr::ByteSlice;

/// A word of a command, without its quotes.
pub(crate) type Word = Vec<u8>;

/// Splits code into simple commands, and those into words.
pub(crate) fn split_commands(code: &[u8]) -> Vec<Vec<Word>> {
    let joined = code.replace("\\\r\n", "").replace("\\\n", "");
    let mut lexer = Lexer::default();
    // Taking each line by itself keeps one stray quote from hiding the rest of the script.
    for line in joined.lines() {
        lexer.read_line(line);
    }
    lexer.commands
}

#[derive(Default)]
struct Lexer {
    commands: Vec<Vec<Word>>,
    /// The finished words of the command that is being read.
    command: Vec<Word>,
    /// The word that is being read.
    word: Word,
}

impl Lexer {
    fn read_line(&mut self, line: &[u8]) {
        let mut open_quote = None;
        let mut bytes = line.iter().copied();
        while let Some(byte) = bytes.next() {
            match (open_quote, byte) {
                (Some(quote), _) if byte == quote => open_quote = None,
                (None | Some(b'"'), b'\\') => {
                    if let Some(escaped) = bytes.next() {
                        self.word.push(escaped);
                    }
                }
                (None, b'"' | b'\'') => open_quote = Some(byte),
                (None, b'#') if self.word.is_empty() => break,
                (None, b' ' | b'\t' | b'<' | b'>') => self.end_word(),
                (None, b';' | b'&' | b'|' | b'(' | b')') => self.end_command(),
                _ => self.word.push(byte),
            }
        }
        self.end_command();
    }

    fn end_word(&mut self) {
        if !self.word.is_empty() {
            self.command.push(std::mem::take(&mut self.word));
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.commands.push(std::mem::take(&mut self.command));
    }
}
