//! A tool's command, with its placeholders. A value may never choose the program or be run as code.

use std::collections::BTreeMap;

use super::names::{STATE, is_name};
use super::parameter::Parameter;
use crate::error::Error;

/// Interpreters, each with the letters of the options whose argument it runs.
const INTERPRETERS: [(&[&str], &str); 6] = [
    (&["sh", "bash", "dash", "zsh", "ksh", "fish", "ash", "su"], "c"),
    (&["python"], "c"),
    (&["node", "bun"], "ep"),
    (&["perl"], "eE"),
    (&["ruby", "lua"], "e"),
    (&["php"], "r"),
];

/// A tool's command, split at its placeholders.
#[derive(Clone, Debug)]
pub struct Template {
    /// The program and its arguments, as they were written.
    pub written: Vec<String>,
    /// The pieces of each of those words.
    pub words: Vec<Vec<Piece>>,
}

/// A part of one word of a command.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// Text that stands as it is.
    Text(String),
    /// The name of the parameter whose value goes here, or [`STATE`].
    Placeholder(String),
}

impl Piece {
    /// The name in the placeholder, if this is one.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Placeholder(name) => Some(name),
            Self::Text(_) => None,
        }
    }
}

impl Template {
    pub(super) fn parse(
        written: &[String],
        params: &BTreeMap<String, Parameter>,
    ) -> Result<Self, Error> {
        let is_empty = written.first().is_none_or(String::is_empty);
        if is_empty || written.iter().any(|word| word.contains('\0')) {
            let message = "the command is empty, or holds a NUL character";
            return Err(Error::new(message, "list the program and its arguments"));
        }

        let words: Vec<Vec<Piece>> = written.iter().map(|word| pieces(word)).collect();
        for (index, word) in words.iter().enumerate() {
            for name in word.iter().filter_map(Piece::name) {
                check_placeholder(name, params.get(name), word, &written[..index])?;
            }
        }
        Ok(Self { written: written.to_owned(), words })
    }

    /// Whether it has a placeholder with this name.
    pub fn uses(&self, name: &str) -> bool {
        self.words.iter().flatten().any(|piece| piece.name() == Some(name))
    }
}

/// Refuses the placeholder `name` if it cannot stand in `word`, after the words `before`.
fn check_placeholder(
    name: &str,
    param: Option<&Parameter>,
    word: &[Piece],
    before: &[String],
) -> Result<(), Error> {
    let refuse = |what: &str, hint: &str| Err(Error::new(format!("{{{name}}} {what}"), hint));
    if param.is_none() && name != STATE {
        let hint =
            format!("declare it under `params`, or write {{{{{name}}}}} for the braces themselves");
        return refuse("is not a parameter", &hint);
    }
    if before.is_empty() {
        return refuse("would choose the program", "declare one tool for each program");
    }
    if precedes_code(before) {
        let example = format!(r#"["sh", "-c", "echo \"$1\"", "sh", "{{{name}}}"]"#);
        return refuse("would be run as code", &format!("pass it as an argument, as in {example}"));
    }
    if param.is_some_and(|param| param.is_list) && word.len() > 1 {
        return refuse("is a list", "give it a word of its own");
    }
    Ok(())
}

/// Splits a word. `{name}` is a placeholder, `{{name}}` is the text `{name}`, and every other brace
/// is text.
fn pieces(mut word: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    while let Some(first) = word.chars().next() {
        if let Some((name, rest)) = name_between(word, "{{", "}}") {
            pieces.push(Piece::Text(format!("{{{name}}}")));
            word = rest;
        } else if let Some((name, rest)) = name_between(word, "{", "}") {
            pieces.push(Piece::Placeholder(name.to_owned()));
            word = rest;
        } else {
            // The first character is text even if it is a brace.
            let start = first.len_utf8();
            let end = word[start..].find('{').map_or(word.len(), |brace| start + brace);
            pieces.push(Piece::Text(word[..end].to_owned()));
            word = &word[end..];
        }
    }
    pieces
}

/// If `text` starts with a name in these brackets: the name, and what follows the brackets.
fn name_between<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    let (name, rest) = text.strip_prefix(open)?.split_once(close)?;
    is_name(name).then_some((name, rest))
}

/// Whether a known interpreter would run the word after these.
fn precedes_code(words: &[String]) -> bool {
    let Some((option, before)) = words.split_last() else {
        return false;
    };
    // Past the first word that is no option, options are the script's own. `pipefail` is the
    // argument of `-o`.
    let Some(program) = before.iter().rfind(|word| !word.starts_with('-') && *word != "pipefail")
    else {
        return false;
    };
    let name = program.rsplit_once('/').map_or(program.as_str(), |(_, name)| name);
    let name = name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let Some((_, letters)) = INTERPRETERS.iter().find(|(names, _)| names.contains(&name)) else {
        return false;
    };
    match option.strip_prefix('-') {
        Some("-eval" | "-print" | "-command") => true,
        Some(flags) => !flags.starts_with('-') && flags.contains(|flag| letters.contains(flag)),
        None => false,
    }
}
