//! A parameter's type and bounds.

use std::cmp::Ordering;
use std::path::PathBuf;

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::{Number, Value};

use crate::origin::Origin;

/// A parameter's type and bounds. In a list, the bounds apply to each item.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Where it was written.
    pub origin: Origin,
    /// What it is for, to be shown to a model.
    pub description: Option<String>,
    /// The type of its value, or of each item if it is a list.
    pub item_type: Type,
    /// Whether its value is a list.
    pub is_list: bool,
    /// Whether a call may leave it out.
    pub is_optional: bool,
    /// Whether its value has to stay out of receipts and messages.
    pub is_secret: bool,
    /// The most items that a list may have.
    pub max_items: Option<usize>,
    /// The only values that it may have.
    pub one_of: Option<Vec<Value>>,
    /// The least that a number may be.
    pub min: Option<Number>,
    /// The most that a number may be.
    pub max: Option<Number>,
    /// What a string has to match.
    pub pattern: Option<TextPattern>,
    /// The most characters that a string or a path may have.
    pub max_length: Option<usize>,
    /// The folders that a path has to be in one of. They are absolute, with symlinks not yet followed.
    pub within: Vec<PathBuf>,
    /// The folder that relative entries of `within` started from.
    pub workspace: PathBuf,
}

/// A regular expression that a whole string has to match.
#[derive(Clone, Debug)]
pub struct TextPattern {
    /// The expression as it was written.
    pub written: String,
    /// The expression, anchored at both ends.
    pub whole: Regex,
}

/// The type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// Any text.
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// True or false.
    Boolean,
    /// A path, which is resolved before the tool gets it.
    Path,
    /// A list of values of one other type.
    List,
    /// Any JSON.
    Any,
}

impl Type {
    /// The type in the words of a message, such as "an integer".
    pub fn described(self) -> &'static str {
        match self {
            Self::String => "a string",
            Self::Integer => "an integer",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::Path => "a path",
            Self::List => "a list",
            Self::Any => "any JSON",
        }
    }

    /// Whether `value` is of this type as it stands.
    pub fn admits(self, value: &Value) -> bool {
        match self {
            Self::String | Self::Path => value.is_string(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Any => true,
        }
    }
}

/// Compares two JSON numbers. Whole ones are compared exactly, even past what a float can hold.
pub fn compare_numbers(one: &Number, other: &Number) -> Ordering {
    match (one.as_i128(), other.as_i128()) {
        (Some(one), Some(other)) => one.cmp(&other),
        _ => one.as_f64().partial_cmp(&other.as_f64()).expect("JSON has no NaN"),
    }
}
