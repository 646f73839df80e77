//! Expanding braces, tildes and variables in a word of shell code.
//!
//! No condition is evaluated, so a variable stands for every value that it is given anywhere, and a word
//! for every combination of those.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;
use hardpan_host::Host;

use super::lexer::Word;

/// The most values that a variable or a word stands for.
const MAX_VALUES: usize = 64;
/// A longer value could be no path.
const MAX_VALUE_SIZE: usize = 4096;

/// What `$PATH` expands to. No path has a NUL, so this marks the entries that a script did not add.
pub(super) const INHERITED_PATH: u8 = 0;

/// The variables of a script: those that it sets, and those of its callers' environments.
pub(super) struct Variables<'a> {
    callers: &'a [Host],
    /// Every value that the script gives each variable, the latest first.
    assigned: HashMap<Word, Vec<Word>>,
}

/// `$NAME`, `${NAME}` or `${NAME:-DEFAULT}` in a word.
struct Reference<'w> {
    name: &'w [u8],
    operator: Operator<'w>,
    /// The rest of the word.
    rest: &'w [u8],
}

/// What follows a variable's name inside braces.
enum Operator<'w> {
    None,
    /// `-`, `=`, `:-` or `:=`, and this default.
    Default(&'w [u8]),
    /// Anything else, such as `%suffix`. Its result is not known.
    Unknown,
}

impl<'a> Variables<'a> {
    pub(super) fn new(callers: &'a [Host]) -> Self {
        let mut variables = Self { callers, assigned: HashMap::new() };
        variables.replace(b"PATH", &[INHERITED_PATH]);
        variables
    }

    /// Forgets what the script has given a variable, and gives it this value.
    pub(super) fn replace(&mut self, name: &[u8], value: &[u8]) {
        self.assigned.insert(name.to_vec(), vec![value.to_vec()]);
    }

    /// Adds to the values that a variable may have.
    pub(super) fn add(&mut self, name: &[u8], values: Vec<Word>) {
        let known = self.assigned.entry(name.to_vec()).or_default();
        known.splice(..0, values);
        known.truncate(MAX_VALUES);
    }

    /// Everything that a word can stand for. That is nothing if it depends on what is not known.
    pub(super) fn expand(&self, word: &[u8]) -> Vec<Word> {
        if word.len() > MAX_VALUE_SIZE {
            return Vec::new();
        }
        expand_braces(word).iter().flat_map(|word| self.substitute(word)).collect()
    }

    /// Replaces a leading tilde and each variable, in a word that has no list in braces.
    fn substitute(&self, word: &[u8]) -> Vec<Word> {
        if word.contains(&b'`') {
            return Vec::new();
        }
        let mut starts = vec![Word::new()];
        let mut rest = word;
        if matches!(word, [b'~'] | [b'~', b'/', ..]) {
            starts = self.callers_values(|caller| Some(caller.home.as_os_str()));
            rest = &word[1..];
        }

        while let Some((literal, after_dollar)) = rest.split_once_str("$") {
            let reference = Reference::parse(after_dollar);
            starts = combine(&starts, literal, &self.values_of(&reference));
            rest = reference.rest;
        }
        starts.into_iter().map(|start| [&start, rest].concat()).collect()
    }

    fn values_of(&self, reference: &Reference) -> Vec<Word> {
        let mut values = self.assigned.get(reference.name).cloned().unwrap_or_default();
        // These two have their own values from the start, in place of the callers'.
        if !matches!(reference.name, b"PATH" | b"PWD") {
            let name = OsStr::from_bytes(reference.name);
            values.extend(
                self.callers_values(|caller| Some(caller.variables.get(name)?.as_os_str())),
            );
        }
        match reference.operator {
            Operator::None => {}
            Operator::Default(default) => values.extend(self.substitute(default)),
            Operator::Unknown => values.clear(),
        }
        values
    }

    /// The distinct values that `value_of` gives for the callers.
    fn callers_values(&self, value_of: impl Fn(&'a Host) -> Option<&'a OsStr>) -> Vec<Word> {
        let values: BTreeSet<_> = self.callers.iter().filter_map(value_of).collect();
        values.into_iter().map(|value| value.as_bytes().to_vec()).collect()
    }
}

impl<'w> Reference<'w> {
    fn parse(after_dollar: &'w [u8]) -> Self {
        let Some(in_braces) = after_dollar.strip_prefix(b"{") else {
            let (name, rest) = split_name(after_dollar);
            return Self { name, operator: Operator::None, rest };
        };

        let (name, after_name) = split_name(in_braces);
        let Some((operator, rest)) = after_name.split_once_str("}") else {
            return Self { name, operator: Operator::Unknown, rest: b"" };
        };
        let operator = match operator.strip_prefix(b":").unwrap_or(operator) {
            [] => Operator::None,
            [b'-' | b'=', default @ ..] => Operator::Default(default),
            _ => Operator::Unknown,
        };
        Self { name, operator, rest }
    }
}

/// Splits a variable's name off the start of `text`.
fn split_name(text: &[u8]) -> (&[u8], &[u8]) {
    let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
    text.split_at(text.iter().take_while(is_in_name).count())
}

/// Each of `starts`, followed by `literal` and each of `endings`, within the limits.
fn combine(starts: &[Word], literal: &[u8], endings: &[Word]) -> Vec<Word> {
    let all = starts
        .iter()
        .flat_map(|start| endings.iter().map(move |ending| [start, literal, ending].concat()));
    all.filter(|word| word.len() <= MAX_VALUE_SIZE).take(MAX_VALUES).collect()
}

/// The words that lists in braces make of one: `a.sh` and `b.sh` of `{a,b}.sh`.
fn expand_braces(word: &[u8]) -> Vec<Word> {
    let mut words = vec![Word::new()];
    for part in word.split_inclusive(|&byte| byte == b'}') {
        let braced = part.strip_suffix(b"}").and_then(|unclosed| unclosed.rsplit_once_str("{"));
        words = match braced {
            // `${…}` is a variable, even if it has a comma in it.
            Some((literal, list)) if list.contains(&b',') && !literal.ends_with(b"$") => {
                let choices: Vec<_> =
                    list.split_str(",").take(MAX_VALUES).map(Word::from).collect();
                combine(&words, literal, &choices)
            }
            _ => combine(&words, part, &[Word::new()]),
        };
    }
    words
}
