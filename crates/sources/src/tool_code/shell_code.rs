//! Finding the commands in shell code, and in the recipes of a Makefile or a justfile.

use std::path::{Path, PathBuf};
use std::slice;

use super::command::runs_its_input;
use super::paths::{paths_of, with_folder};
use super::{Code, Search};
use crate::shell::script::Scanner;

/// The keywords that can come before a command's own name or an assignment.
const KEYWORDS: [&str; 13] = [
    "if", "then", "elif", "else", "while", "until", "do", "{", "!", "export", "local", "declare",
    "readonly",
];
/// The words with which a Makefile or a justfile reads another.
const INCLUDES: [&str; 4] = ["include", "-include", "sinclude", "import"];
/// A line of a recipe is not expanded once it is this long, nor by a value that is.
const MAX_LINE_SIZE: usize = 4096;
/// How many variables of a Makefile are known.
const MAX_VARIABLES: usize = 256;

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

    /// Reads every recipe, since one target can lead to any other.
    pub(super) fn read_recipes(&mut self, code: &Code) {
        let text = code.text.replace("\\\n", " ");
        let variables: Vec<_> =
            text.lines().filter_map(recipe_variable).take(MAX_VARIABLES).collect();

        let mut script = String::new();
        for line in text.lines() {
            let line = with_recipe_variables(line, &variables);
            let mut words = line.split_whitespace();
            if line.starts_with([' ', '\t']) {
                script.push_str(line.trim_start_matches([' ', '\t', '@', '-', '+']));
            } else if words.next().is_some_and(|word| INCLUDES.contains(&word)) {
                for file in words.map(|word| word.trim_matches(['\'', '"'])) {
                    for path in paths_of(file, code.folders) {
                        self.hold_script(&path, Some(code.language), code.folders);
                    }
                }
            } else if let Some((_, command)) = line.split_once("$(shell ") {
                script.push_str(command);
            } else if let Some((_rule, command)) = line.split_once(';') {
                script.push_str(command.trim_start_matches([' ', '@', '-', '+']));
            }
            script.push('\n');
        }
        self.read_command_line(&script, code.folders);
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
    is_substituted || commands.get(index + 1).is_some_and(|next| runs_its_input(next))
}

/// The name and the value in a line such as `PYTHON ?= python3`.
fn recipe_variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim_end_matches([':', '?', ' ']);
    let is_name = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    is_name.then(|| (name, value.trim().trim_matches('"')))
}

fn with_recipe_variables(line: &str, variables: &[(&str, &str)]) -> String {
    let mut line = line.replace("$(MAKE)", "make").replace("$(CURDIR)", ".");
    // The last come first, since a value can use the variables before it.
    for (name, value) in variables.iter().rev() {
        if !line.contains(name) {
            continue;
        }
        for (opening, closing) in [("$(", ")"), ("${", "}"), ("{{", "}}")] {
            if line.len() < MAX_LINE_SIZE && value.len() < MAX_LINE_SIZE {
                line = line.replace(&format!("{opening}{name}{closing}"), value);
            }
        }
    }
    line.replace("$$", "$")
}
