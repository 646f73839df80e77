//! Counts, lists and ages, as they are written in a sentence.

use std::time::SystemTime;

use indicatif::HumanCount;

/// How many names a sentence lists before it only counts the rest.
const MOST_NAMED: usize = 5;

/// Returns a count with its noun, such as "1 change" or "1,024 changes".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", HumanCount(count as u64))
}

/// Returns the first few of `names`, and how many more there are.
pub(crate) fn some_of(names: impl ExactSizeIterator<Item = String>) -> String {
    hardpan::text::some_of(MOST_NAMED, names)
}

/// Says how long before `now` something was, such as "3 hours ago".
pub(crate) fn ago(time: SystemTime, now: SystemTime) -> String {
    // A time in the future means that the clock was set back.
    let age = now.duration_since(time).unwrap_or_default();
    for (seconds, unit) in [(86_400, "day"), (3600, "hour"), (60, "minute")] {
        let count = age.as_secs() / seconds;
        if count > 0 {
            return format!("{} ago", counted(count as usize, unit));
        }
    }
    "just now".to_owned()
}
