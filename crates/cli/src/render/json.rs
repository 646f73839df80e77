//! Prints JSON. The types that say what is in it are in [`hardpan::protocol`].

use hardpan::{Error, protocol};
use serde::Serialize;

use super::escape::escaped_json;
use super::output::Output;

/// Returns one line of JSON with its newline, in which nothing can act on a terminal.
pub(crate) fn text(output: &impl Serialize) -> String {
    line(output) + "\n"
}

/// Prints one line of JSON, and returns exit code 0.
pub(crate) fn print(output: &impl Serialize) -> Result<u8, Error> {
    Output::print([line(output)])
}

/// Prints JSON on several lines, for a person to paste, and returns exit code 0.
pub(crate) fn print_indented(output: &impl Serialize) -> Result<u8, Error> {
    let indented = format!("{:#}", protocol::to_value(output));
    Output::print(indented.lines().map(escaped_json))
}

fn line(output: &impl Serialize) -> String {
    escaped_json(&protocol::to_value(output).to_string())
}
