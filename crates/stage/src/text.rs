//! Comparing and merging text, line by line.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use bstr::ByteSlice;
use similar::{DiffOp, DiffTag, TextDiff, TextMerge};

/// Larger files are not shown line by line.
pub(crate) const LARGEST_TEXT: u64 = 8 << 20;
/// The merge has no time limit, and its worst case is quadratic.
const MOST_MERGED_LINES: usize = 50_000;
/// Past this, a diff is still right, but no longer the shortest.
const TIME_TO_DIFF: Duration = Duration::from_secs(1);
const CONTEXT: usize = 3;

/// Git's own test.
pub(crate) fn is_text(content: &[u8]) -> bool {
    !content[..content.len().min(8000)].contains(&0)
}

/// A group of changed lines, with a few unchanged ones around them.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
    /// Each line with its sign: ` `, `-` or `+`. Only a file's last line can lack a newline.
    pub lines: Vec<(char, Vec<u8>)>,
}

impl Hunk {
    /// Such as `@@ -1,3 +1,4 @@`.
    pub fn header(&self) -> String {
        let range = |lines: &Range<usize>| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start + 1),
            length => format!("{},{length}", lines.start + 1),
        };
        format!("@@ -{} +{} @@", range(&self.old), range(&self.new))
    }
}

/// Only a newline ends a line, as for git. A lone carriage return does not.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

pub(crate) fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let (old, new) = (lines(old), lines(new));
    let diff = TextDiff::configure().timeout(TIME_TO_DIFF).diff_slices(&old, &new);
    let hunk = |group: Vec<DiffOp>| {
        let mut hunk = Hunk { old: 0..0, new: 0..0, lines: Vec::new() };
        (hunk.old.start, hunk.new.start) = (group[0].old_range().start, group[0].new_range().start);
        (hunk.old.end, hunk.new.end) = (hunk.old.start, hunk.new.start);
        for (tag, olds, news) in group.iter().map(DiffOp::as_tag_tuple) {
            (hunk.old.end, hunk.new.end) = (hunk.old.end + olds.len(), hunk.new.end + news.len());
            let sign = if tag == DiffTag::Equal { ' ' } else { '-' };
            hunk.lines.extend(old[olds].iter().map(|line| (sign, line.to_vec())));
            hunk.lines
                .extend(new[news].iter().filter(|_| sign == '-').map(|line| ('+', line.to_vec())));
        }
        hunk
    };
    diff.grouped_ops(CONTEXT).into_iter().map(hunk).collect()
}

/// `old` with these of its hunks applied, in order.
pub(crate) fn apply(old: &[u8], hunks: &[Hunk]) -> Vec<u8> {
    let (old, mut result, mut next) = (lines(old), Vec::new(), 0);
    for hunk in hunks {
        result.extend(old[next..hunk.old.start].concat());
        result
            .extend(hunk.lines.iter().filter(|(sign, _)| *sign != '-').flat_map(|(_, line)| line));
        next = hunk.old.end;
    }
    result.extend(old[next..].concat());
    result
}

/// Both sides' changes to `base`, unless they touch the same or adjacent lines.
pub(crate) fn merge(base: &[u8], live: &[u8], staged: &[u8]) -> Option<Vec<u8>> {
    let is_mergeable = |text: &[u8]| is_text(text) && text.lines().count() <= MOST_MERGED_LINES;
    if ![base, live, staged].into_iter().all(is_mergeable) {
        return None;
    }
    let (merge, mut merged) = (TextMerge::from_lines(base, live, staged), Vec::new());
    (!merge.is_conflicted() && merge.to_writer(&mut merged).is_ok()).then_some(merged)
}

/// `base` with the changes that `one` and `other` have both made to it.
pub(crate) fn with_shared_changes(base: &[u8], one: &[u8], other: &[u8]) -> Vec<u8> {
    let old = lines(base);
    let changes = |text| {
        let new = lines(text);
        let diff = TextDiff::configure().timeout(TIME_TO_DIFF).diff_slices(&old, &new);
        let changed = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal);
        Vec::from_iter(changed.map(|op| (op.old_range(), new[op.new_range()].concat())))
    };
    let others = HashSet::<_>::from_iter(changes(other));
    let mut result = Vec::new();
    let mut next = 0;
    for (replaced, content) in changes(one).into_iter().filter(|change| others.contains(change)) {
        result.extend(old[next..replaced.start].concat());
        result.extend(content);
        next = replaced.end;
    }
    result.extend(old[next..].concat());
    result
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
            let (old, new) = (text(), text());
            assert_eq!(apply(&old, &hunks(&old, &new)), new);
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
