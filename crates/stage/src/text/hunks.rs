//! Groups the differences between two texts into hunks.

use std::ops::Range;

use bstr::ByteSlice;

use super::differences::{Sameness, Span, each_difference};

/// In a packed hunk, this line follows one that has no newline of its own.
const NO_NEWLINE: &[u8] = b"\\\n";

/// How patches show what has changed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct DiffStyle {
    /// How many unchanged lines are shown on each side of a change. The default is 3.
    pub context: usize,
    /// Whether lines that differ only in white space count as the same. Such a patch is only to be read.
    pub ignores_space: bool,
    /// Whether [`Hunk::lines`] is left empty, and only [`Hunk::each_line`] has the lines. That saves about
    /// 60 bytes a line, and a hunk can have millions.
    pub packs_lines: bool,
}

impl Default for DiffStyle {
    fn default() -> Self {
        Self { context: 3, ignores_space: false, packs_lines: false }
    }
}

/// A group of changed lines, with a few unchanged ones around them.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    /// The lines that it covers in the old text, counted from 0.
    pub(super) old: Range<usize>,
    /// The lines that it covers in the new text, counted from 0.
    pub(super) new: Range<usize>,
    /// Each line with its sign: ` `, `-` or `+`. Only a file's last line can lack a newline.
    pub lines: Vec<(char, Vec<u8>)>,
    /// The lines as a patch has them, each after its sign, if they are not in `lines`.
    packed: Vec<u8>,
}

impl Hunk {
    /// Each line with its sign, as in [`Self::lines`], whether or not [they are packed](DiffStyle::packs_lines).
    pub fn each_line(&self) -> impl Iterator<Item = (char, &[u8])> {
        let listed = self.lines.iter().map(|(sign, line)| (*sign, line.as_slice()));
        let mut packed = self.packed.lines_with_terminator().peekable();
        let unpacked = std::iter::from_fn(move || {
            let (&sign, line) = packed.next()?.split_first()?;
            let lacks_newline = packed.next_if_eq(&NO_NEWLINE).is_some();
            let line = if lacks_newline { line.strip_suffix(b"\n")? } else { line };
            Some((char::from(sign), line))
        });
        listed.chain(unpacked)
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

    /// Returns one side's text: that of all lines but those with this `sign`.
    pub(super) fn lines_without(&self, sign: char) -> Vec<u8> {
        let kept = self.each_line().filter(|(own, _)| *own != sign);
        kept.flat_map(|(_, line)| line).copied().collect()
    }

    fn add_lines<'a>(&mut self, sign: u8, lines: impl Iterator<Item = &'a [u8]>) {
        for line in lines {
            self.old.end += usize::from(sign != b'+');
            self.new.end += usize::from(sign != b'-');
            self.packed.push(sign);
            self.packed.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.packed.push(b'\n');
                self.packed.extend_from_slice(NO_NEWLINE);
            }
        }
    }

    fn unpack(&mut self) {
        self.lines = self.each_line().map(|(sign, line)| (sign, line.to_vec())).collect();
        self.packed = Vec::new();
    }
}

/// Finds the hunks that turn `old` into `new`. As for git, a lone carriage return does not end a line.
pub(crate) fn hunks(old: &[u8], new: &[u8], style: DiffStyle) -> Vec<Hunk> {
    let context = style.context;
    let sameness = if style.ignores_space { Sameness::ApartFromSpace } else { Sameness::Exact };
    let mut hunks: Vec<Hunk> = Vec::new();
    // Where the last difference ended in the new text.
    let mut done = 0;

    each_difference(old, new, sameness, &mut |difference: Span| {
        let mut unchanged = new[done..difference.new.start].lines_with_terminator();
        let mut count = unchanged.clone().count();
        if let Some(last) = hunks.last_mut() {
            last.add_lines(b' ', unchanged.by_ref().take(context));
            count = count.saturating_sub(context);
        }

        let skipped = count.saturating_sub(context);
        if skipped > 0 || hunks.is_empty() {
            let old_start = hunks.last().map_or(0, |last| last.old.end) + skipped;
            let new_start = hunks.last().map_or(0, |last| last.new.end) + skipped;
            hunks.push(Hunk {
                old: old_start..old_start,
                new: new_start..new_start,
                lines: Vec::new(),
                packed: Vec::new(),
            });
        }

        let hunk = hunks.last_mut().expect("one has been added if there was none");
        hunk.add_lines(b' ', unchanged.skip(skipped));
        hunk.add_lines(b'-', old[difference.old].lines_with_terminator());
        done = difference.new.end;
        hunk.add_lines(b'+', new[difference.new].lines_with_terminator());
    });

    if let Some(last) = hunks.last_mut() {
        last.add_lines(b' ', new[done..].lines_with_terminator().take(context));
    }
    if !style.packs_lines {
        for hunk in &mut hunks {
            hunk.unpack();
        }
    }
    hunks
}
