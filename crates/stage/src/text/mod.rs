//! Compares and merges text, line by line.

mod differences;
mod hunks;

use std::collections::HashSet;
use std::ops::Range;

use bstr::ByteSlice;
use similar::TextMerge;

use self::differences::{Sameness, each_difference};
pub(crate) use self::hunks::hunks;
pub use self::hunks::{DiffStyle, Hunk};

/// Larger files are not shown line by line, or merged.
pub(crate) const LARGEST_TEXT: u64 = 8 << 20;
/// The merge has no time limit, and its worst case is quadratic.
const MOST_MERGED_LINES: usize = 50_000;

/// Whether `content` is text by git's own test: it has no NUL in its first 8,000 bytes.
pub(crate) fn is_text(content: &[u8]) -> bool {
    let start = &content[..content.len().min(8000)];
    !start.contains(&0)
}

/// Some bytes of a text, and what takes their place.
#[derive(PartialEq, Eq, Hash)]
struct Edit<'a> {
    replaced: Range<usize>,
    content: &'a [u8],
}

/// Returns `new` with these of its hunks taken back. They must be in order.
pub(crate) fn revert(new: &[u8], hunks: &[Hunk]) -> Vec<u8> {
    replace_lines(new, hunks.iter().map(|hunk| (&hunk.new, hunk.lines_without('+'))))
}

/// Returns `old` with these of its hunks applied. They must be in order.
pub(crate) fn apply(old: &[u8], hunks: &[Hunk]) -> Vec<u8> {
    replace_lines(old, hunks.iter().map(|hunk| (&hunk.old, hunk.lines_without('-'))))
}

/// Returns `text` with each range of lines replaced by the content beside it.
fn replace_lines<'a>(
    text: &[u8],
    replacements: impl Iterator<Item = (&'a Range<usize>, Vec<u8>)>,
) -> Vec<u8> {
    let mut result = Vec::new();
    let mut lines = text.lines_with_terminator().enumerate().peekable();
    for (replaced, content) in replacements {
        while let Some((number, line)) = lines.next_if(|(number, _)| *number < replaced.end) {
            if number < replaced.start {
                result.extend_from_slice(line);
            }
        }
        result.extend(content);
    }
    for (_, line) in lines {
        result.extend_from_slice(line);
    }
    result
}

/// Returns `base` with both sides' changes, unless they touch the same or adjacent lines.
pub(crate) fn merge(base: &[u8], live: &[u8], staged: &[u8]) -> Option<Vec<u8>> {
    let is_mergeable = |text: &[u8]| is_text(text) && text.lines().count() <= MOST_MERGED_LINES;
    if ![base, live, staged].into_iter().all(is_mergeable) {
        return None;
    }

    let merge = TextMerge::from_lines(base, live, staged);
    if merge.is_conflicted() {
        return None;
    }
    let mut merged = Vec::new();
    merge.to_writer(&mut merged).expect("writing to memory works");
    Some(merged)
}

/// Returns `base` with just the changes that `one` and `other` have both made to it.
pub(crate) fn with_shared_changes(base: &[u8], one: &[u8], other: &[u8]) -> Vec<u8> {
    let others: HashSet<Edit> = edits(base, other).into_iter().collect();
    let mut result = Vec::new();
    let mut done = 0;
    for edit in edits(base, one).into_iter().filter(|edit| others.contains(edit)) {
        result.extend_from_slice(&base[done..edit.replaced.start]);
        result.extend_from_slice(edit.content);
        done = edit.replaced.end;
    }
    result.extend_from_slice(&base[done..]);
    result
}

/// Finds the edits that turn `old` into `new`, in order.
fn edits<'a>(old: &[u8], new: &'a [u8]) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    each_difference(old, new, Sameness::Exact, &mut |difference| {
        edits.push(Edit { replaced: difference.old, content: &new[difference.new] });
    });
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn applying_all_hunks_gives_the_new_text() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = || -> Vec<u8> {
            (0..random.usize(..120)).map(|_| *random.choice(b"ab\n\n\n\r").unwrap()).collect()
        };
        for _ in 0..500 {
            let old = text();
            let new = text();
            for packs_lines in [false, true] {
                let hunks = hunks(&old, &new, DiffStyle { packs_lines, ..DiffStyle::default() });
                assert_eq!(apply(&old, &hunks), new);
                assert_eq!(revert(&new, &hunks), old);
            }
        }
    }

    #[test]
    fn only_edits_that_are_apart_merge() {
        let base = b"a\r\nb\r\nc\r\nd";
        assert_eq!(
            merge(base, b"A\r\nb\r\nc\r\nd", b"a\r\nb\r\nc\r\nD").unwrap(),
            b"A\r\nb\r\nc\r\nD"
        );
        assert_eq!(merge(base, b"a\r\nB\r\nc\r\nd", b"a\r\nX\r\nc\r\nd"), None);
    }
}
