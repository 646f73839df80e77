//! Texts and lists of bounded size, so that no input can make a receipt too large to write.

use serde::{Deserialize, Serialize};

/// The most bytes of a text that is logged whole.
pub const LONGEST_TEXT: usize = 4096;
/// A list takes no further item once those in it have this many bytes of JSON.
const LONGEST_LIST: usize = 32 * 1024;

/// A text, or its hash if it is longer than 4 KiB.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Text {
    /// The text itself. Bytes that are not UTF-8 are replaced with U+FFFD.
    Whole(String),
    /// A text that is too long to log.
    Hashed {
        /// Its length in bytes.
        bytes: usize,
        /// The SHA-256 of those bytes.
        sha256: String,
    },
}

impl Text {
    /// The text, unless only its hash was logged.
    pub fn into_whole(self) -> Option<String> {
        match self {
            Self::Whole(text) => Some(text),
            Self::Hashed { .. } => None,
        }
    }
}

/// As many items as fit in about 32 KiB, and then a count of the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
#[cfg_attr(test, schemars(inline))]
pub struct List<T>(Vec<Entry<T>>);

/// An item of a list, or the count that ends a list which was cut.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
#[cfg_attr(test, schemars(inline))]
enum Entry<T> {
    /// The list was cut here.
    Rest {
        /// How many items are left out.
        more: usize,
    },
    Item(T),
}

impl<T: Serialize> List<T> {
    /// Lists `items`. Only those that fit are given to `convert`, which may therefore be costly.
    pub fn of<I>(items: impl IntoIterator<Item = I>, mut convert: impl FnMut(I) -> T) -> Self {
        let mut items = items.into_iter();
        let mut entries = Vec::new();
        let mut bytes = 0;
        while bytes < LONGEST_LIST {
            let Some(item) = items.next() else { return Self(entries) };
            let item = convert(item);
            bytes += crate::to_value(&item).to_string().len();
            entries.push(Entry::Item(item));
        }

        let more = items.count();
        if more > 0 {
            entries.push(Entry::Rest { more });
        }
        Self(entries)
    }
}

impl<T> List<T> {
    /// Whether the list has no item.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The items, unless some were left out.
    pub fn into_whole(self) -> Option<Vec<T>> {
        let item = |entry| match entry {
            Entry::Item(item) => Some(item),
            Entry::Rest { .. } => None,
        };
        self.0.into_iter().map(item).collect()
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_list_ends_in_a_count_of_the_rest() {
        // With its quotes, each item is a quarter of what a list may have.
        let item = "x".repeat(LONGEST_LIST / 4 - 2);
        let list_of = |count: usize| List::of(0..count, |_| item.clone());

        assert_eq!(crate::to_value(&list_of(4)), json!([item, item, item, item]));
        assert_eq!(crate::to_value(&list_of(7)), json!([item, item, item, item, { "more": 3 }]));
        assert_eq!(list_of(4).into_whole().map(|items| items.len()), Some(4));
        assert_eq!(list_of(7).into_whole(), None);
    }
}
