//! One line for each change, as `hardpan status` and `hardpan diff --stat` print them.

use anstyle::Style;
use hardpan::json::file_kind;
use hardpan::review::{Change, ChangeKind, Kind, LineCounts, Obstacle, Review};
use indicatif::HumanBytes;

use super::change::{folded, last_version, name, warnings};
use super::output::Output;
use super::paths::Paths;
use super::style::{ADDED, PLAIN, QUIET, REMOVED, WARNING};
use super::words::counted;

/// A longer name does not widen its column, so it cannot push every other line's detail off the screen.
const WIDEST_COLUMN: usize = 48;
/// A file of this size or more has its size listed, so that what has filled a disk can be found.
const LARGE_FILE: u64 = 1 << 20;
/// The most `+` and `-` signs that `--stat` draws for one file.
const LONGEST_BAR: usize = 40;

/// Writes the lines of `hardpan status`.
pub(crate) fn listing(out: &mut Output, review: &Review, changes: &[Change], paths: &Paths) {
    let names: Vec<_> = changes.iter().map(|change| name(change, paths)).collect();
    let column = column_width(&names);

    for (change, name) in changes.iter().zip(names) {
        let obstacle = review.obstacle(change);
        let detail = detail(review, change);
        let warnings = warnings(change, obstacle.as_ref()).join("; ");

        let (letter, style) = status_letter(change, obstacle.as_ref());
        let width = if detail.is_empty() && warnings.is_empty() { 0 } else { column };
        out.styled(style, format!(" {letter} {name:width$}"));
        if !detail.is_empty() {
            out.raw(b"   ");
            out.styled(PLAIN, detail);
        }
        if !warnings.is_empty() {
            out.raw(b"   ");
            out.styled(WARNING, warnings);
        }
        out.raw(b"\n");
    }
}

/// Returns the letter that starts a change's line, and the style of that letter and the name.
fn status_letter(change: &Change, obstacle: Option<&Obstacle>) -> (char, Style) {
    if change.is_withheld() {
        return ('!', WARNING);
    }
    if matches!(obstacle, Some(Obstacle::Conflict { .. })) {
        return ('C', WARNING);
    }
    if change.is_ignored {
        return ('I', QUIET);
    }
    letter_of_kind(change)
}

fn letter_of_kind(change: &Change) -> (char, Style) {
    match &change.what {
        ChangeKind::Added(_) => ('A', ADDED),
        // Only a new folder is folded without being ignored or held.
        ChangeKind::Tree { .. } if !change.is_withheld() => ('A', ADDED),
        ChangeKind::Deleted(_) => ('D', REMOVED),
        ChangeKind::Renamed { .. } => ('R', PLAIN),
        ChangeKind::Repository { .. } => ('G', PLAIN),
        ChangeKind::Modified { before, after } if before.kind != after.kind => ('T', PLAIN),
        _ => ('M', PLAIN),
    }
}

/// Returns what follows a change's name, such as `+3 -1` or `ignored: 40 files, 2.00 MiB`.
fn detail(review: &Review, change: &Change) -> String {
    let detail = match folded(change) {
        Some(text) => text + fate_of_tree(change),
        None if change.is_withheld() => String::new(),
        None => file_details(review, change).join(", "),
    };

    if !change.is_ignored {
        detail
    } else if detail.is_empty() {
        "ignored".to_owned()
    } else {
        format!("ignored: {detail}")
    }
}

/// Says whether a plain adoption takes a folded folder. For a held one, its warning does.
fn fate_of_tree(change: &Change) -> &'static str {
    match change.what {
        ChangeKind::Tree { .. } if change.is_withheld() => "",
        ChangeKind::Tree { .. } if change.is_ignored => "; `adopt` leaves it",
        ChangeKind::Tree { .. } => "; `adopt` takes it",
        _ => "",
    }
}

/// Writes the lines of `hardpan diff --name-only`, or `with_letters` those of `--name-status`. As in git,
/// names are from the top of the workspace, and only files are listed.
pub(crate) fn names(out: &mut Output, changes: &[Change], with_letters: bool, paths: &Paths) {
    for change in changes {
        let is_folder = last_version(change).is_some_and(|stat| stat.kind == Kind::Folder);
        let is_listed = match change.what {
            ChangeKind::Repository { .. } => false,
            ChangeKind::Tree { .. } => change.is_withheld(),
            _ => !is_folder,
        };
        if !is_listed {
            continue;
        }
        if with_letters {
            out.styled(PLAIN, format!("{}\t", letter_of_kind(change).0));
            if let ChangeKind::Renamed { from } = &change.what {
                out.styled(PLAIN, format!("{}\t", paths.show_from_top(from)));
            }
        }
        out.line(paths.show_from_top(&change.path));
    }
}

/// Says how a single path's type, mode, content and size have changed.
fn file_details(review: &Review, change: &Change) -> Vec<String> {
    let mut details = Vec::new();

    let mut has_new_type = false;
    if let ChangeKind::Modified { before, after } = change.what {
        has_new_type = before.kind != after.kind;
        if has_new_type {
            details.push(format!("{} -> {}", noun(before.kind), noun(after.kind)));
        } else if before.mode != after.mode {
            details.push(format!("mode {:o} -> {:o}", before.mode, after.mode));
        }
    }

    if !has_new_type && let Some(content) = content_detail(review, change) {
        details.push(content);
    }

    if let ChangeKind::Added(stat) | ChangeKind::Modified { after: stat, .. } = change.what
        && stat.size >= LARGE_FILE
    {
        details.push(HumanBytes(stat.size).to_string());
    }
    details
}

/// Says how many lines a change adds and removes, or why it has none to count.
fn content_detail(review: &Review, change: &Change) -> Option<String> {
    if let Some(stat) = last_version(change)
        && matches!(stat.kind, Kind::Link | Kind::Fifo)
    {
        return Some(noun(stat.kind).to_owned());
    }
    match review.line_counts(change) {
        None => Some("binary".to_owned()),
        Some(LineCounts { added: 0, removed: 0 }) => None,
        Some(LineCounts { added, removed: 0 }) => Some(format!("+{added}")),
        Some(LineCounts { added: 0, removed }) => Some(format!("-{removed}")),
        Some(LineCounts { added, removed }) => Some(format!("+{added} -{removed}")),
    }
}

fn noun(kind: Kind) -> &'static str {
    file_kind(kind).name()
}

fn column_width(names: &[String]) -> usize {
    let widths = names.iter().map(|name| name.chars().count());
    widths.filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0)
}

/// Writes the lines of `hardpan diff --stat`.
pub(crate) fn stat(out: &mut Output, review: &Review, changes: &[Change], paths: &Paths) {
    if changes.is_empty() {
        return;
    }
    let names: Vec<_> = changes.iter().map(|change| name(change, paths)).collect();
    let width = column_width(&names);
    let counts: Vec<_> = changes.iter().map(|change| review.line_counts(change)).collect();
    let of_text_files: Vec<LineCounts> = counts.iter().flatten().copied().collect();
    let most = of_text_files.iter().map(|lines| lines.added + lines.removed).max().unwrap_or(0);

    for ((change, name), counts) in changes.iter().zip(names).zip(counts) {
        out.styled(PLAIN, format!(" {name:width$} | "));
        if let Some(text) = folded(change) {
            out.styled(PLAIN, text);
        } else if let Some(counts) = counts {
            histogram_bar(out, counts, most);
        } else {
            out.raw(b"binary");
        }

        let level = match &change.mark {
            Some(mark) => format!(" ({})", mark.level.name()),
            None => String::new(),
        };
        out.styled_line(WARNING, level);
    }

    let added = of_text_files.iter().map(|lines| lines.added).sum();
    let removed = of_text_files.iter().map(|lines| lines.removed).sum();
    out.line(format!(
        " {}, {}(+), {}(-)",
        counted(changes.len(), "change"),
        counted(added, "insertion"),
        counted(removed, "deletion")
    ));
}

/// Writes a file's count of changed lines, and a bar of signs. `most` is the largest count of any file.
fn histogram_bar(out: &mut Output, counts: LineCounts, most: usize) {
    let total = counts.added + counts.removed;
    let digits = most.to_string().len();
    if total == 0 {
        out.styled(PLAIN, format!("{total:digits$}"));
        return;
    }

    let scaled = |lines: usize| (lines * LONGEST_BAR).div_ceil(most.max(LONGEST_BAR));
    out.styled(PLAIN, format!("{total:digits$} "));
    out.styled(ADDED, "+".repeat(scaled(counts.added)));
    out.styled(REMOVED, "-".repeat(scaled(counts.removed)));
}
