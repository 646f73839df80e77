//! Judging a call against the bounds of its tool, and making the tool's command from it.
//!
//! Every verdict here is pure, apart from following the symlinks in a path. No message repeats a
//! value, since it may be a secret.

mod arguments;
mod bounds;
mod command;
mod defaults;
mod portable_pattern;
mod schema;
#[cfg(test)]
mod tests;
mod tool;

pub(crate) use self::arguments::Arguments;
pub(crate) use self::tool::Tool;
