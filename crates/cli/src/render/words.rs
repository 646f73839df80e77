//! Counts and lists, as they are written in a sentence.

use indicatif::HumanCount;

/// How many names a sentence lists before it only counts the rest.
const MOST_NAMED: usize = 5;

/// Returns a count with its noun, such as "1 change" or "1,024 changes".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(count as u64))
}

/// Returns the first few of `names`, and how many more there are.
pub(super) fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    hardpan::text::some_of(MOST_NAMED, names)
}
