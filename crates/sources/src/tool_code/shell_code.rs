//! Finding the commands in shell code.

use std::path::{Path, PathBuf};
use std::slice;

use super::command::language_of_input;
use super::paths::with_folder;
use super::{Code, Search};
use crate::shell::script::Scanner;

/// The keywords that can come before a command's own name or an assignment.
const KEYWORDS: [&str; 13] = [
    "if", "then", "elif", "else", "while", "until", "do", "{", "!", "export", "local", "declare",
    "readonly",
];
/// How far into a command an interpreter is looked for, past the words of a wrapper.
const MAX_WRAPPER_WORDS: usize = 16;

impl Search<'_> {
    /// Finds the code that a line for a shell starts.
    pub(super) fn read_command_line(&mut self, text: &str, folders: &[PathBuf]) {
        self.read_shell(&Code { text, language: "shell", file: None, arguments: &[], folders });
    }

    pub(super) fn read_shell(&mut self, code: &Code) {
        let commands = self.commands_in(code);
        let mut folders = code.folders.to_vec();

        for (index, words) in commands.iter().enumerate() {
            if let [program, .., folder] = words.as_slice()
                && matches!(program.as_str(), "cd" | "pushd")
            {
                folders = with_folder(&folders, folder);
            }
            if is_output_run(&commands, index) {
                self.hold_files_that_are_run(words, &folders);
            }
            self.command(words, &folders);
            self.read_quoted_substitutions(words, code, &folders);
        }
        self.read_here_documents(code, &folders);
    }

    /// Reads each here-document that is run in another language, as in `python3 - <<END`. The lexer takes
    /// the lines of any other for commands.
    fn read_here_documents(&mut self, code: &Code, folders: &[PathBuf]) {
        let mut lines = code.text.lines();
        while let Some(line) = lines.next() {
            let Some((command, rest)) = line.split_once("<<") else { continue };
            let Some(marker) = rest.trim_start_matches('-').split_whitespace().next() else {
                continue;
            };
            let commands = self.commands_in(&Code { text: command, ..*code });
            let words = commands.last().map_or(&[][..], Vec::as_slice);
            // The interpreter may come after a wrapper, such as `exec` or `uv run`.
            let mut tails = (0..words.len().min(MAX_WRAPPER_WORDS)).map(|start| &words[start..]);
            let Some(language) = tails.find_map(language_of_input) else { continue };

            if language != "shell" && !marker.starts_with('<') && self.take_step() {
                let marker = marker.trim_matches(['\'', '"', '\\']);
                let body: Vec<_> =
                    lines.by_ref().take_while(|line| line.trim() != marker).collect();
                let text = &body.join("\n");
                self.read_code(&Code { text, language, file: None, arguments: &[], folders });
            }
        }
    }

    /// The simple commands in the code, with variables expanded and without keywords.
    fn commands_in(&self, code: &Code) -> Vec<Vec<String>> {
        let folder = code.folders.last().map_or(self.workspace, PathBuf::as_path);
        let mut scanner = Scanner::new(slice::from_ref(self.host), folder);
        for (number, argument) in code.arguments.iter().enumerate() {
            scanner.set_variable(&number.to_string(), Path::new(argument));
        }
        let own_name = folder.join(code.arguments.first().map_or("sh", String::as_str));

        let mut commands = Vec::new();
        for command in scanner.expanded_commands(&own_name, code.text.as_bytes()) {
            let words = command.iter().map(|word| String::from_utf8_lossy(word).into_owned());
            let words: Vec<_> = words.skip_while(|word| KEYWORDS.contains(&&**word)).collect();
            if !words.is_empty() {
                commands.push(words);
            }
        }
        commands
    }

    /// Holds the files of a command whose output is run. Only `cat` is sure to pass them on.
    fn hold_files_that_are_run(&mut self, words: &[String], folders: &[PathBuf]) {
        let Some((program, arguments)) = words.split_first() else { return };
        for word in arguments {
            if program == "cat" {
                self.hold_run(word, Some("shell"), folders);
            } else {
                self.hold_possible_script(word, folders);
            }
        }
    }

    /// Reads the commands in `"$(…)"` and in backticks, which the lexer leaves inside a word.
    fn read_quoted_substitutions(&mut self, words: &[String], code: &Code, folders: &[PathBuf]) {
        let line = words.join(" ");
        let in_backticks = line.split('`').skip(1).step_by(2);
        let in_parentheses = words.iter().flat_map(|word| word.split("$(").skip(1));
        for text in in_backticks.chain(in_parentheses) {
            if self.take_step() {
                self.depth += 1;
                self.read_shell(&Code { text, folders, ..*code });
                self.depth -= 1;
            }
        }
    }
}

/// Whether what the command at `index` prints is run, as in `cat x | sh` or `eval $(cat x)`.
fn is_output_run(commands: &[Vec<String>], index: usize) -> bool {
    // The lexer ends a command at `(`, so the `$` is the last word of the one before. Except at the
    // start of the code, a `$` alone can also be the rest of `echo $(a) $(b)`.
    let is_substituted = match &commands[..index] {
        [only] if *only == ["$"] => true,
        [.., last] => *last == ["eval", "$"],
        [] => false,
    };
    is_substituted || commands.get(index + 1).is_some_and(|next| language_of_input(next).is_some())
}
