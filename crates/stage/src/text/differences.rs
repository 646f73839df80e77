//! Finds the lines in which two texts differ, in time and memory that grow with their size.
//!
//! Myers' algorithm finds a short diff, but takes about a hundred bytes a line, and 8 MB can be millions
//! of lines. So long texts are cut at lines that each has just once, and compared piece by piece. A piece
//! that is still too long is compared through a window that moves along it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use similar::{DiffOp, DiffTag, TextDiff};

/// Up to this many lines on both sides together are compared at once. Tests have lower limits, so that
/// short texts reach every case.
const MOST_LINES_AT_ONCE: usize = if cfg!(test) { 100 } else { 100_000 };
/// How many lines of each side a window has.
const WINDOW: usize = if cfg!(test) { 32 } else { 8192 };
/// About how many of the old lines are tried as places to cut at.
const SAMPLED_LINES: usize = 16_384;
/// Past this time, a diff is still right, but no longer the shortest.
const TIME_TO_DIFF: Duration = Duration::from_secs(1);

/// What makes two lines the same.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sameness {
    Exact,
    ApartFromSpace,
}

impl Sameness {
    fn holds(self, one: &[u8], other: &[u8]) -> bool {
        match self {
            Self::Exact => one == other,
            Self::ApartFromSpace => without_space(one).eq(without_space(other)),
        }
    }

    fn hash(self, line: &[u8]) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self {
            Self::Exact => hasher.write(line),
            Self::ApartFromSpace => hasher.write(&Vec::from_iter(without_space(line))),
        }
        hasher.finish()
    }
}

fn without_space(line: &[u8]) -> impl Iterator<Item = u8> {
    line.iter().copied().filter(|byte| !byte.is_ascii_whitespace())
}

/// Some whole lines of each text, as ranges of bytes.
#[derive(Clone)]
pub(super) struct Span {
    pub(super) old: Range<usize>,
    pub(super) new: Range<usize>,
}

/// Calls `visit` for each span in which `old` and `new` differ, in order. Between any two, the texts have
/// at least one line in common.
pub(super) fn each_difference(
    old: &[u8],
    new: &[u8],
    sameness: Sameness,
    visit: &mut dyn FnMut(Span),
) {
    let deadline = Instant::now() + TIME_TO_DIFF;
    let mut differ = Differ { old, new, sameness, deadline, pending: None, visit };
    let whole = Span { old: 0..old.len(), new: 0..new.len() };
    if differ.is_short(&whole) {
        differ.compare_window(&whole, MOST_LINES_AT_ONCE);
    } else {
        differ.compare_in_pieces(whole);
    }
    if let Some(last) = differ.pending {
        (differ.visit)(last);
    }
}

struct Differ<'a> {
    old: &'a [u8],
    new: &'a [u8],
    sameness: Sameness,
    deadline: Instant,
    /// The last difference, which the next may continue.
    pending: Option<Span>,
    visit: &'a mut dyn FnMut(Span),
}

/// Where one line starts on each side.
#[derive(Clone, Copy)]
struct Cut {
    old: usize,
    new: usize,
}

/// How often a side has some line.
#[derive(Clone, Copy)]
enum Seen {
    Never,
    OnceAt(usize),
    Often,
}

impl Seen {
    fn add(&mut self, start: usize) {
        *self = match self {
            Self::Never => Self::OnceAt(start),
            Self::OnceAt(_) | Self::Often => Self::Often,
        };
    }
}

impl<'a> Differ<'a> {
    fn old_lines(&self, span: &Span) -> bstr::LinesWithTerminator<'a> {
        self.old[span.old.clone()].lines_with_terminator()
    }

    fn new_lines(&self, span: &Span) -> bstr::LinesWithTerminator<'a> {
        self.new[span.new.clone()].lines_with_terminator()
    }

    fn is_short(&self, span: &Span) -> bool {
        self.old_lines(span).chain(self.new_lines(span)).nth(MOST_LINES_AT_ONCE).is_none()
    }

    fn add(&mut self, difference: Span) {
        if difference.old.is_empty() && difference.new.is_empty() {
            return;
        }
        if let Some(pending) = &mut self.pending
            && pending.old.end == difference.old.start
        {
            pending.old.end = difference.old.end;
            pending.new.end = difference.new.end;
        } else if let Some(complete) = self.pending.replace(difference) {
            (self.visit)(complete);
        }
    }

    fn compare_in_pieces(&mut self, mut rest: Span) {
        self.trim_start(&mut rest);
        self.trim_end(&mut rest);
        for cut in self.cuts(&rest) {
            self.compare_piece(Span { old: rest.old.start..cut.old, new: rest.new.start..cut.new });
            rest.old.start = cut.old;
            rest.new.start = cut.new;
        }
        self.compare_piece(rest);
    }

    fn compare_piece(&mut self, mut rest: Span) {
        self.trim_start(&mut rest);
        self.trim_end(&mut rest);
        let window = if self.is_short(&rest) { MOST_LINES_AT_ONCE } else { WINDOW };
        while !rest.old.is_empty() && !rest.new.is_empty() {
            if Instant::now() < self.deadline {
                rest = self.compare_window(&rest, window);
            } else {
                rest = self.compare_in_step(rest);
            }
            self.trim_start(&mut rest);
        }
        self.add(rest);
    }

    /// Takes the lines that both sides start with off `span`.
    fn trim_start(&self, span: &mut Span) {
        for (old, new) in self.old_lines(span).zip(self.new_lines(span)) {
            if !self.sameness.holds(old, new) {
                break;
            }
            span.old.start += old.len();
            span.new.start += new.len();
        }
    }

    /// Takes the lines that both sides end with off `span`.
    fn trim_end(&self, span: &mut Span) {
        for (old, new) in self.old_lines(span).rev().zip(self.new_lines(span).rev()) {
            if !self.sameness.holds(old, new) {
                break;
            }
            span.old.end -= old.len();
            span.new.end -= new.len();
        }
    }

    /// Compares up to `window` lines of each side, and returns what is left of `span`.
    fn compare_window(&mut self, span: &Span, window: usize) -> Span {
        let old: Vec<_> = self.old_lines(span).take(window).collect();
        let new: Vec<_> = self.new_lines(span).take(window).collect();
        let is_cut_off = size(&old) < span.old.len() || size(&new) < span.new.len();

        let mut rest = span.clone();
        for operation in self.operations(&old, &new) {
            let old_end = rest.old.start + size(&old[operation.old_range()]);
            let new_end = rest.new.start + size(&new[operation.new_range()]);
            if operation.tag() != DiffTag::Equal {
                self.add(Span { old: rest.old.start..old_end, new: rest.new.start..new_end });
            }
            rest.old.start = old_end;
            rest.new.start = new_end;

            // Near a window's end, lines seem to differ only because their partners are cut off.
            let reached = operation.old_range().end.max(operation.new_range().end);
            if is_cut_off && reached >= window / 2 {
                break;
            }
        }
        rest
    }

    fn operations(&self, old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
        let diff = |old: &[&[u8]], new: &[&[u8]]| {
            TextDiff::configure().deadline(self.deadline).diff_slices(old, new).ops().to_vec()
        };
        if self.sameness == Sameness::Exact {
            return diff(old, new);
        }
        let squeeze = |lines: &[&[u8]]| -> Vec<Vec<u8>> {
            lines.iter().map(|line| without_space(line).collect()).collect()
        };
        let old = squeeze(old);
        let new = squeeze(new);
        let old: Vec<_> = old.iter().map(Vec::as_slice).collect();
        let new: Vec<_> = new.iter().map(Vec::as_slice).collect();
        diff(&old, &new)
    }

    /// Compares each old line with the new one in its place, and returns what the longer side has left.
    fn compare_in_step(&mut self, mut rest: Span) -> Span {
        for (old, new) in self.old_lines(&rest).zip(self.new_lines(&rest)) {
            let old_end = rest.old.start + old.len();
            let new_end = rest.new.start + new.len();
            if !self.sameness.holds(old, new) {
                self.add(Span { old: rest.old.start..old_end, new: rest.new.start..new_end });
            }
            rest.old.start = old_end;
            rest.new.start = new_end;
        }
        rest
    }

    /// Finds lines that each side of `span` has once, and in the same order. A short span needs none.
    fn cuts(&self, span: &Span) -> Vec<Cut> {
        if self.is_short(span) {
            return Vec::new();
        }
        // A line is sampled by its hash, so both sides pick the same ones.
        let one_in = self.old_lines(span).count().div_ceil(SAMPLED_LINES).max(1) as u64;
        let mut sampled = HashMap::<u64, (Seen, Seen)>::new();
        let mut start = span.old.start;
        for line in self.old_lines(span) {
            let hash = self.sameness.hash(line);
            // A text can be made to have only lines that are sampled.
            if hash.is_multiple_of(one_in) && sampled.len() < 2 * SAMPLED_LINES {
                let (in_old, _) = sampled.entry(hash).or_insert((Seen::Never, Seen::Never));
                in_old.add(start);
            }
            start += line.len();
        }

        let mut start = span.new.start;
        for line in self.new_lines(span) {
            let hash = self.sameness.hash(line);
            if hash.is_multiple_of(one_in)
                && let Some((_, in_new)) = sampled.get_mut(&hash)
            {
                in_new.add(start);
            }
            start += line.len();
        }

        let mut cuts = Vec::new();
        for seen in sampled.into_values() {
            if let (Seen::OnceAt(old), Seen::OnceAt(new)) = seen {
                cuts.push(Cut { old, new });
            }
        }
        cuts.sort_unstable_by_key(|cut| cut.old);
        longest_in_order(&cuts)
    }
}

fn size(lines: &[&[u8]]) -> usize {
    lines.iter().map(|line| line.len()).sum()
}

/// Of `cuts`, which are in the old text's order, picks the most that are in the new text's order too.
/// This is patience sorting.
fn longest_in_order(cuts: &[Cut]) -> Vec<Cut> {
    // For each length, the cut that ends a series of that length earliest.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(cuts.len());
    for (index, cut) in cuts.iter().enumerate() {
        let length = ends.partition_point(|&end| cuts[end].new < cut.new);
        previous.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }

    let backwards = std::iter::successors(ends.last().copied(), |&index| previous[index]);
    let mut picked: Vec<_> = backwards.map(|index| cuts[index]).collect();
    picked.reverse();
    picked
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many lines are removed, and how many are added.
    fn counts(old: &str, new: &str) -> (usize, usize) {
        let mut removed = 0;
        let mut added = 0;
        each_difference(old.as_bytes(), new.as_bytes(), Sameness::Exact, &mut |difference| {
            removed += old[difference.old].lines().count();
            added += new[difference.new].lines().count();
        });
        (removed, added)
    }

    #[test]
    fn an_insertion_that_is_longer_than_a_window_leaves_the_rest_alike() {
        let lines =
            |numbers: Range<usize>| -> String { numbers.map(|n| format!("{n}\n")).collect() };
        let new = lines(1000..1100) + &lines(0..150) + &lines(151..300) + "end\n";
        assert_eq!(counts(&lines(0..300), &new), (1, 101));
    }

    #[test]
    fn edits_are_found_among_lines_that_all_repeat() {
        let block = "a\nb\nc\n".repeat(40);
        let new = format!("x\n{block}x\nx\n{block}x\n");
        assert_eq!(counts(&block.repeat(2), &new), (0, 4));
    }
}
