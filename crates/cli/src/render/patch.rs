//! Patches, for a person or for `git apply`.
//!
//! For `git apply`, whatever it cannot take is written as comment lines, which it skips. A file with
//! characters that could act on a terminal is both: an escaped comment to read, and a binary patch to
//! apply. So no output is unsafe to look at, and none hides anything.

use std::io::Write;

use hardpan::review::{Change, History, Hunk, Patch, Review};

use super::change::{folded, name, warnings};
use super::escape::has_hazard;
use super::output::Output;
use super::paths::Paths;
use super::style::{ADDED, HEADING, HUNK_HEADER, PLAIN, REMOVED, WARNING};

const NO_NEWLINE: &str = "\\ No newline at end of file";
const COMMENT: &str = "# ";

/// Writes all that `hardpan diff` shows of one change.
pub(crate) fn patch<W: Write>(
    out: &mut Output<W>,
    review: &Review,
    change: &Change,
    paths: &Paths,
) {
    let name = name(change, paths);
    for warning in warnings(change, review.obstacle(change).as_ref()) {
        out.styled_line(WARNING, format!("{COMMENT}{name}: {warning}"));
    }
    if let Some(folded) = folded(change) {
        let how = if change.is_ignored { " (ignored; name it to see it)" } else { "" };
        out.styled_line(HEADING, format!("{COMMENT}{name}: {folded}{how}"));
    }

    write_history(out, &review.history(change));

    for patch in review.patches(change) {
        if let Some(note) = &patch.note {
            out.styled_line(HEADING, format!("{COMMENT}{name}: {note}"));
        }
        write_file_patch(out, &patch);
    }
}

/// Returns a change's patch as `git apply` takes it. Lines that are not UTF-8 make a file's patch binary.
pub(crate) fn patch_text(review: &Review, change: &Change, paths: &Paths) -> String {
    let mut text = Vec::new();
    let mut out = Output::to(&mut text);
    out.is_utf8_only = true;
    patch(&mut out, review, change, paths);
    // Dropping the output flushes it, which cannot fail for a vector.
    drop(out);
    String::from_utf8_lossy(&text).into_owned()
}

/// Writes one hunk for a person.
pub(crate) fn hunk(out: &mut Output, hunk: &Hunk) {
    write_escaped_hunk(out, hunk, "");
}

/// Writes one file's patch in the form that suits the reader and the content.
fn write_file_patch<W: Write>(out: &mut Output<W>, patch: &Patch) {
    let is_binary = patch.hunks.is_none();
    let lines = || text_hunks(patch).iter().flat_map(Hunk::each_line);
    let has_content = is_binary || lines().next().is_some();
    if !has_content && !patch.applies {
        return;
    }

    if out.is_for_person {
        write_escaped(out, patch, "");
    } else if !patch.applies {
        write_escaped(out, patch, COMMENT);
    } else if is_binary {
        write_binary(out, patch);
    } else if lines().any(|(_, line)| has_hazard(line) || (out.is_utf8_only && !is_utf8(line))) {
        write_escaped(out, patch, COMMENT);
        write_binary(out, patch);
    } else {
        write_verbatim(out, patch);
    }
}

fn is_utf8(line: &[u8]) -> bool {
    str::from_utf8(line).is_ok()
}

/// Writes the staged commits and index. They are not for `git apply`, so their patches are comments.
fn write_history<W: Write>(out: &mut Output<W>, history: &History) {
    for (commit, patches) in &history.commits {
        out.styled_line(HEADING, format!("{COMMENT}commit {}", commit.id));
        out.line(format!("{COMMENT}Author: {}", commit.author));
        for line in commit.message.trim_end().split('\n') {
            out.line(format!("{COMMENT}    {line}").trim_end());
        }
        write_as_comments(out, patches);
    }

    if !history.index.is_empty() {
        out.styled_line(HEADING, format!("{COMMENT}in the index, and not committed:"));
        write_as_comments(out, &history.index);
    }
}

fn write_as_comments<W: Write>(out: &mut Output<W>, patches: &[Patch]) {
    for patch in patches {
        write_escaped(out, patch, COMMENT);
        if let Some(note) = &patch.note {
            out.line(format!("{COMMENT}{note}"));
        }
    }
}

/// Writes a patch in git's binary format, whose base 85 cannot act on a terminal.
fn write_binary<W: Write>(out: &mut Output<W>, patch: &Patch) {
    for line in &patch.header {
        out.line(line);
    }
    out.raw(patch.as_binary().as_bytes());
}

/// Writes a patch's lines byte for byte. The caller has checked that none has a hazard.
fn write_verbatim<W: Write>(out: &mut Output<W>, patch: &Patch) {
    for line in header_lines(patch) {
        out.line(line);
    }
    for hunk in text_hunks(patch) {
        out.line(hunk.header());
        for (sign, line) in hunk.each_line() {
            out.raw(&[sign as u8]);
            out.raw(line);
            if !line.ends_with(b"\n") {
                out.raw(format!("\n{NO_NEWLINE}\n").as_bytes());
            }
        }
    }
}

/// Writes a patch to be read, with `prefix` before each line.
fn write_escaped<W: Write>(out: &mut Output<W>, patch: &Patch, prefix: &str) {
    for line in header_lines(patch) {
        out.styled_line(HEADING, format!("{prefix}{line}"));
    }
    if patch.hunks.is_none() {
        out.line(format!("{prefix}Binary content differs"));
    }
    for hunk in text_hunks(patch) {
        write_escaped_hunk(out, hunk, prefix);
    }
}

fn write_escaped_hunk<W: Write>(out: &mut Output<W>, hunk: &Hunk, prefix: &str) {
    out.styled_line(HUNK_HEADER, format!("{prefix}{}", hunk.header()));

    // Carriage returns are noise where every line has one, and the change itself where not.
    let is_crlf = hunk.each_line().all(|(_, line)| line.ends_with(b"\r\n"));
    let ending: &[u8] = if is_crlf { b"\r\n" } else { b"\n" };

    for (sign, line) in hunk.each_line() {
        let style = match sign {
            '+' => ADDED,
            '-' => REMOVED,
            _ => PLAIN,
        };
        let content = line.strip_suffix(ending).unwrap_or(line);
        out.styled_line(style, [prefix.as_bytes(), &[sign as u8], content].concat());
        if !line.ends_with(b"\n") {
            out.line(format!("{prefix}{NO_NEWLINE}"));
        }
    }
}

/// Returns the lines before the first hunk. As in git, `---` and `+++` come only if a hunk follows.
fn header_lines(patch: &Patch) -> Vec<&String> {
    let mut lines: Vec<_> = patch.header.iter().collect();
    if !text_hunks(patch).is_empty() {
        lines.extend(&patch.names);
    }
    lines
}

/// Returns a patch's hunks. A binary patch has none.
fn text_hunks(patch: &Patch) -> &[Hunk] {
    patch.hunks.as_deref().unwrap_or_default()
}
