//! What hardpan says in its own name, on stderr.

use std::io::{Write, stderr};

use hardpan::Error;
use hardpan::envelope::{Line, Origin};

use super::escape::escaped;
use super::progress;

/// Prints a line that starts with `hardpan:`, escaped.
pub(crate) fn say(line: impl AsRef<str>) {
    say_more(format!("hardpan: {}", line.as_ref()));
}

/// Prints a line that goes on from an earlier [`say`], escaped.
pub(crate) fn say_more(line: impl AsRef<str>) {
    let line = escaped(line.as_ref().as_bytes()) + "\n";
    progress::print_above(|| {
        // If stderr is closed, there is nowhere left to say so.
        let _ = stderr().write_all(line.as_bytes());
    });
}

/// Prints an error's cause, the line or rule behind it, and what to do next.
pub(crate) fn error(error: &Error) {
    if let Some(line) = error.line() {
        say(format!("{}: {error}", location(line)));
        if !line.text.is_empty() {
            say_more(format!("  {} | {}", line.number, line.text));
        }
    } else if error.rule().is_some() {
        say(format!("denied: {error}"));
    } else {
        say(error.to_string());
    }

    if let Some((key, origin)) = error.rule() {
        let origin = match origin {
            Origin::File(line) => location(line),
            other => other.to_string(),
        };
        say_more(format!("  rule: {key} ({origin})"));
    }

    for line in format!("  next: {}", error.hint()).lines() {
        say_more(line);
    }
}

/// Returns `FILE:NUMBER`, with the file relative to the current folder if it is in that.
fn location(line: &Line) -> String {
    // If the current folder has been removed, the path is shown in full.
    let here = std::env::current_dir().unwrap_or_default();
    let file = line.file.strip_prefix(here).unwrap_or(&line.file);
    format!("{}:{}", file.display(), line.number)
}
