//! Everything that hardpan prints. Whatever a run or a file could have written is escaped here.

pub(crate) mod audit;
pub(crate) mod doctor;
mod escape;
pub(crate) mod gate;
pub(crate) mod json;
mod junit;
mod listing;
mod notices;
mod output;
mod patch;
mod paths;
pub(crate) mod prove;
pub(crate) mod receipts;
mod style;
mod summary;

use std::io::Write;

use hardpan::{Line, Origin};

pub(crate) use self::escape::{escaped, escaped_lines};
pub(crate) use self::listing::{listing, stat};
pub(crate) use self::notices::Notices;
pub(crate) use self::output::{Colour, Output};
pub(crate) use self::patch::{hunk, patch, patch_text};
pub(crate) use self::paths::Paths;
pub(crate) use self::summary::{action, adoption, hints, left_beside, summary, tally};

/// Says a line on stderr, in hardpan's name.
pub(crate) fn say(line: impl AsRef<str>) {
    say_more(format!("hardpan: {}", line.as_ref()));
}

pub(crate) fn say_more(line: impl AsRef<str>) {
    let _ =
        std::io::stderr().write_all(format!("{}\n", escaped(line.as_ref().as_bytes())).as_bytes());
}

pub(crate) fn error(error: &hardpan::Error) {
    let here = std::env::current_dir().unwrap_or_default();
    let place = |line: &Line| {
        format!("{}:{}", line.file.strip_prefix(&here).unwrap_or(&line.file).display(), line.number)
    };
    match error.line() {
        Some(line) => {
            say(format!("{}: {error}", place(line)));
            if !line.text.is_empty() {
                say_more(format!("  {} | {}", line.number, line.text));
            }
        }
        None if error.rule().is_some() => say(format!("denied: {error}")),
        None => say(error.to_string()),
    }
    if let Some((key, origin)) = error.rule() {
        say_more(format!(
            "  rule: {key} ({})",
            if let Origin::File(line) = origin { place(line) } else { origin.to_string() }
        ));
    }
    format!("  next: {}", error.hint()).lines().for_each(say_more);
}

/// Such as "1 change" or "1,024 changes".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// The first few of `names`, and how many more there are.
fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    hardpan::spelling::some_of(5, names)
}
