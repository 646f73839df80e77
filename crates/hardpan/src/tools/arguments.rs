//! The values that a caller gives to a tool.

use std::path::Path;

use serde_json::{Map, Value};

/// A call's parameters, and what is needed to read them.
#[derive(Clone, Copy)]
pub(crate) struct Arguments<'a> {
    /// The values, by the name of their parameter.
    pub(crate) params: &'a Map<String, Value>,
    /// The names of further parameters, whose values are not known and are taken to be within bounds.
    pub(crate) unseen: &'a [String],
    /// Whether they were typed on a command line, so that each string is read as its parameter's type.
    pub(crate) is_text: bool,
    /// The folder that a relative path starts from.
    pub(crate) base: &'a Path,
}
