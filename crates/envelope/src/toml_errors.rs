//! Putting the TOML parser's complaints into the envelope's terms, each with a next step.
//!
//! serde reports only text, so that is what is read here. It changes the wording alone: the file is
//! refused whatever the text says.

use crate::error::Error;

/// A key this many edits from a known one, or fewer, is taken for a slip.
const LARGEST_SLIP: usize = 2;

/// The keys that are most often written without the header of their table, each with that table.
const TABLES_OF_KEYS: [(&str, &str); 6] = [
    ("allow", "network"),
    ("read", "files"),
    ("write", "files"),
    ("hide", "files"),
    ("deny_write", "files"),
    ("pass", "env"),
];

pub(crate) fn explain(error: &toml::de::Error) -> Error {
    let message = error.message().trim_end();
    if let Some(key) = message.strip_prefix("missing field ") {
        return Error::new(format!("{key} is missing"), "add it");
    }
    if let Some((unknown, known)) = split(message, "unknown field `", "`, expected") {
        return unknown_name("key", unknown, known);
    }
    if let Some((unknown, known)) = split(message, "unknown variant `", "`, expected") {
        return unknown_name("value", unknown, known);
    }
    if let Some((found, _wanted)) = split(message, "invalid value: ", ", expected ") {
        let hint = "correct that number, or leave the line out";
        return Error::new(format!("{found} is out of range here"), hint);
    }
    if let Some((found, wanted)) = split(message, "invalid type: ", ", expected ") {
        return wrong_type(found, wanted);
    }
    Error::new(
        format!("this is not valid TOML: {message}"),
        "correct that line; text goes in quotes, as in `allow = [\"example.org\"]`",
    )
}

/// A mistake under `[secrets]`, in words that do not repeat the line. The likeliest one is a pasted token.
pub(crate) fn without_values(mut mistake: Error) -> Error {
    if let Some(line) = &mut mistake.line {
        line.text.clear();
    }
    if let Some(found) = mistake.message.find(", found ") {
        mistake.message.truncate(found);
    }
    if mistake.message.starts_with("expected a table") || mistake.message.ends_with("`value`") {
        let hint = "a value does not go in this file: export it, or give `[secrets.NAME]` a `file` or a `command`";
        mistake.hint = hint.to_owned();
    }
    mistake
}

/// What comes between `start` and `middle`, and what comes after. The first is the user's text and
/// may have `middle` in it, so the last one counts.
fn split<'a>(message: &'a str, start: &str, middle: &str) -> Option<(&'a str, &'a str)> {
    message.strip_prefix(start)?.rsplit_once(middle)
}

/// `known` lists the names that serde expected, each in backticks.
fn unknown_name(noun: &str, unknown: &str, known: &str) -> Error {
    let known: Vec<&str> = known.split('`').skip(1).step_by(2).collect();
    let distance = |name: &str| strsim::damerau_levenshtein(name, &unknown.to_lowercase());
    let home = TABLES_OF_KEYS.iter().find(|(key, table)| *key == unknown && known.contains(table));
    let nearest = known.iter().min_by_key(|name| distance(name));
    let hint = match (home, nearest) {
        (Some((_, table)), _) => format!("put it below a line that says `[{table}]`"),
        (None, Some(name)) if distance(name) <= LARGEST_SLIP => format!("did you mean `{name}`?"),
        _ => format!("the {noun}s here are: {}", known.join(", ")),
    };
    Error::new(format!("unknown {noun} `{unknown}`"), hint)
}

fn wrong_type(found: &str, wanted: &str) -> Error {
    let (wanted, hint) = match wanted {
        "a sequence" => ("a list", "write it in brackets, as in [\"one\", \"two\"]"),
        "a string" => {
            ("a string", "write it in quotes, and a time or size with its unit, as in \"30s\"")
        }
        "a map" | "a table" => ("a table", "write `name = value` lines under a [header]"),
        "a boolean" => ("true or false", "write it without quotes"),
        "a JSON number" => ("a number", "write it without quotes"),
        "u16" => ("a port", "write a number from 1 to 65535, without quotes"),
        "u8" => ("a whole number from 0 to 255", "write it without quotes"),
        _ => ("a whole number", "write it without quotes"),
    };
    let found = match found {
        "sequence" => "a list",
        "map" => "a table",
        other => other,
    };
    Error::new(format!("expected {wanted}, found {found}"), hint)
}
