//! Compares and merges text, line by line.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use bstr::ByteSlice;
use similar::{DiffOp, DiffTag, TextDiff, TextMerge};

/// Larger files are not shown line by line, or merged.
pub(crate) const LARGEST_TEXT: u64 = 8 << 20;
/// The merge has no time limit, and its worst case is quadratic.
const MOST_MERGED_LINES: usize = 50_000;
/// Past this time, a diff is still right, but no longer the shortest.
const TIME_TO_DIFF: Duration = Duration::from_secs(1);

/// How patches show what has changed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DiffStyle {
    /// How many unchanged lines are shown on each side of a change. The default is 3.
    pub context: usize,
    /// Whether lines that differ only in white space count as the same. Such a patch is only to be read.
    pub ignores_space: bool,
}

impl Default for DiffStyle {
    fn default() -> Self {
        Self { context: 3, ignores_space: false }
    }
}

/// Whether `content` is text by git's own test: it has no NUL in its first 8,000 bytes.
pub(crate) fn is_text(content: &[u8]) -> bool {
    let start = &content[..content.len().min(8000)];
    !start.contains(&0)
}

/// A group of changed lines, with a few unchanged ones around them.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    /// The lines that it covers in the old text, counted from 0.
    old: Range<usize>,
    /// The lines that it covers in the new text, counted from 0.
    new: Range<usize>,
    /// Each line with its sign: ` `, `-` or `+`. Only a file's last line can lack a newline.
    pub lines: Vec<(char, Vec<u8>)>,
}

impl Hunk {
    /// Makes a hunk from one non-empty group of a diff between the lines `old` and `new`.
    fn of(group: &[DiffOp], old: &[&[u8]], new: &[&[u8]]) -> Self {
        let old_start = group[0].old_range().start;
        let new_start = group[0].new_range().start;
        let mut hunk =
            Self { old: old_start..old_start, new: new_start..new_start, lines: Vec::new() };

        for operation in group {
            let old_lines = &old[operation.old_range()];
            let new_lines = &new[operation.new_range()];
            hunk.old.end += old_lines.len();
            hunk.new.end += new_lines.len();
            if operation.tag() == DiffTag::Equal {
                hunk.add_lines(' ', new_lines);
            } else {
                hunk.add_lines('-', old_lines);
                hunk.add_lines('+', new_lines);
            }
        }
        hunk
    }

    /// Returns one side's text: that of all lines but those with this `sign`.
    fn lines_without(&self, sign: char) -> Vec<u8> {
        let kept = self.lines.iter().filter(|(own, _)| *own != sign);
        kept.flat_map(|(_, line)| line).copied().collect()
    }

    fn add_lines(&mut self, sign: char, lines: &[&[u8]]) {
        self.lines.extend(lines.iter().map(|line| (sign, line.to_vec())));
    }

    /// Writes the line that starts the hunk in a patch, such as `@@ -1,3 +1,4 @@`.
    pub fn header(&self) -> String {
        // The format counts from 1, and names an empty range by the line before it.
        let range = |lines: &Range<usize>| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start + 1),
            length => format!("{},{length}", lines.start + 1),
        };
        format!("@@ -{} +{} @@", range(&self.old), range(&self.new))
    }
}

/// Some lines of a text, and what takes their place.
#[derive(PartialEq, Eq, Hash)]
struct Edit {
    replaced: Range<usize>,
    content: Vec<u8>,
}

/// Splits `text` after each newline. As for git, a lone carriage return does not end a line.
fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

/// Finds the hunks that turn `old` into `new`.
pub(crate) fn hunks(old: &[u8], new: &[u8], style: DiffStyle) -> Vec<Hunk> {
    let old = lines(old);
    let new = lines(new);
    // No file has more lines than this, and the diff doubles the number.
    let context = style.context.min(LARGEST_TEXT as usize);
    let groups_of = |old: &[&[u8]], new: &[&[u8]]| {
        TextDiff::configure().timeout(TIME_TO_DIFF).diff_slices(old, new).grouped_ops(context)
    };
    let groups = if style.ignores_space {
        let squeezed =
            [&old, &new].map(|lines| Vec::from_iter(lines.iter().map(|line| without_space(line))));
        let [old, new] =
            squeezed.each_ref().map(|lines| Vec::from_iter(lines.iter().map(Vec::as_slice)));
        groups_of(&old, &new)
    } else {
        groups_of(&old, &new)
    };
    groups.iter().map(|group| Hunk::of(group, &old, &new)).collect()
}

fn without_space(line: &[u8]) -> Vec<u8> {
    line.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

/// Returns `new` with these of its hunks taken back. They must be in order.
pub(crate) fn revert(new: &[u8], hunks: &[Hunk]) -> Vec<u8> {
    let edits = hunks
        .iter()
        .map(|hunk| Edit { replaced: hunk.new.clone(), content: hunk.lines_without('+') });
    apply_edits(&lines(new), edits)
}

/// Returns `old` with these of its hunks applied. They must be in order.
pub(crate) fn apply(old: &[u8], hunks: &[Hunk]) -> Vec<u8> {
    let edits = hunks
        .iter()
        .map(|hunk| Edit { replaced: hunk.old.clone(), content: hunk.lines_without('-') });
    apply_edits(&lines(old), edits)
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
    let base = lines(base);
    let others: HashSet<Edit> = edits(&base, &lines(other)).into_iter().collect();
    let shared = edits(&base, &lines(one)).into_iter().filter(|edit| others.contains(edit));
    apply_edits(&base, shared)
}

/// Finds the edits that turn the lines `old` into `new`, in order.
fn edits(old: &[&[u8]], new: &[&[u8]]) -> Vec<Edit> {
    let diff = TextDiff::configure().timeout(TIME_TO_DIFF).diff_slices(old, new);
    let mut edits = Vec::new();
    for operation in diff.ops() {
        if operation.tag() != DiffTag::Equal {
            let content = new[operation.new_range()].concat();
            edits.push(Edit { replaced: operation.old_range(), content });
        }
    }
    edits
}

fn apply_edits(old: &[&[u8]], edits: impl Iterator<Item = Edit>) -> Vec<u8> {
    let mut result = Vec::new();
    let mut next = 0;
    for edit in edits {
        result.extend(old[next..edit.replaced.start].concat());
        result.extend(edit.content);
        next = edit.replaced.end;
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
            let old = text();
            let new = text();
            assert_eq!(apply(&old, &hunks(&old, &new, DiffStyle::default())), new);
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
