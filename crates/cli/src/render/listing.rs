//! One line for each change.

use anstyle::Style;
use hardpan::{Change, ChangeKind, Kind, Obstacle, Review};

use super::style::QUIET;
pub(super) use super::style::{ADDED, REMOVED, WARNING};
use super::{Output, Paths, counted};

/// One long name should not push every other line's detail off the screen.
const WIDEST_COLUMN: usize = 48;
/// From this size on, a line gives it, so that what has filled a disk can be found.
const LARGE_FILE: u64 = 1 << 20;

pub(super) fn name(change: &Change, paths: &Paths) -> String {
    let (shown, is_folder) = (paths.show(&change.path), |kind| kind == Kind::Folder);
    match &change.what {
        ChangeKind::Renamed { from } => format!("{} -> {shown}", paths.show(from)),
        ChangeKind::Tree { .. } => shown + "/",
        ChangeKind::Added(facts)
        | ChangeKind::Deleted(facts)
        | ChangeKind::Modified { after: facts, .. }
            if is_folder(facts.kind) =>
        {
            shown + "/"
        }
        _ => shown,
    }
}

pub(super) fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::File => "file",
        Kind::Folder => "folder",
        Kind::Link => "link",
        Kind::Fifo => "fifo",
        Kind::Special => "special",
    }
}

/// How many lines a change adds and removes. `None` if it is binary.
pub(super) fn line_counts(review: &Review, change: &Change) -> Option<(usize, usize)> {
    let patches = review.patches(change);
    patches.iter().try_fold((0, 0), |(added, removed), patch| {
        patch.counts().map(|more| (added + more.0, removed + more.1))
    })
}

/// What happened, for a change that has no patch to show it.
pub(super) fn folded(change: &Change) -> Option<String> {
    match &change.what {
        ChangeKind::Repository { events } => Some(events.join("; ")),
        ChangeKind::Tree { written: 0, deleted, .. } => {
            Some(format!("{} deleted", counted(*deleted, "file")))
        }
        ChangeKind::Tree { written, deleted, bytes } => {
            let deleted =
                if *deleted == 0 { String::new() } else { format!(", {deleted} deleted") };
            Some(format!(
                "{}, {}{deleted}",
                counted(*written, "file"),
                indicatif::HumanBytes(*bytes)
            ))
        }
        _ => None,
    }
}

/// What a person has to know before deciding.
pub(super) fn warnings(change: &Change, obstacle: Option<&Obstacle>) -> Vec<String> {
    let mark = change.mark.as_ref().map(|mark| format!("{}: {}", mark.level.name(), mark.reason));
    let obstacle = obstacle.map(|obstacle| match obstacle {
        Obstacle::Conflict { reason, .. } => format!("conflict: {reason}"),
        _ => "merges with a live edit".to_owned(),
    });
    mark.into_iter().chain(obstacle).collect()
}

fn detail(review: &Review, change: &Change) -> String {
    if let Some(folded) = folded(change) {
        return folded;
    }
    let mut parts = Vec::new();
    match change.what {
        ChangeKind::Modified { before, after } if before.kind != after.kind => {
            parts.push(format!("{} -> {}", noun(before.kind), noun(after.kind)))
        }
        ChangeKind::Modified { before, after } if before.mode != after.mode => {
            parts.push(format!("mode {:o} -> {:o}", before.mode, after.mode))
        }
        _ => {}
    }
    match change.what {
        ChangeKind::Modified { before, after } if before.kind != after.kind => {}
        ChangeKind::Added(facts)
        | ChangeKind::Deleted(facts)
        | ChangeKind::Modified { after: facts, .. }
            if matches!(facts.kind, Kind::Link | Kind::Fifo) =>
        {
            parts.push(noun(facts.kind).to_owned());
        }
        _ => match line_counts(review, change) {
            None => parts.push("binary".to_owned()),
            Some((0, 0)) => {}
            Some((added, 0)) => parts.push(format!("+{added}")),
            Some((0, removed)) => parts.push(format!("-{removed}")),
            Some((added, removed)) => parts.push(format!("+{added} -{removed}")),
        },
    }
    if let ChangeKind::Added(facts) | ChangeKind::Modified { after: facts, .. } = change.what
        && facts.size >= LARGE_FILE
    {
        parts.push(indicatif::HumanBytes(facts.size).to_string());
    }
    parts.join(", ")
}

fn column_width(names: &[String]) -> usize {
    names
        .iter()
        .map(|name| name.chars().count())
        .filter(|&width| width <= WIDEST_COLUMN)
        .max()
        .unwrap_or(0)
}

/// The lines of `hardpan status`.
pub(crate) fn listing(out: &mut Output, review: &Review, changes: &[Change], paths: &Paths) {
    let names: Vec<_> = changes.iter().map(|change| name(change, paths)).collect();
    let width = column_width(&names);
    for (change, name) in changes.iter().zip(names) {
        let obstacle = review.obstacle(change);
        let (letter, style) = match &change.what {
            _ if change.is_withheld() => ('!', WARNING),
            _ if matches!(obstacle, Some(Obstacle::Conflict { .. })) => ('C', WARNING),
            _ if change.is_ignored => ('I', QUIET),
            ChangeKind::Added(_) => ('A', ADDED),
            ChangeKind::Deleted(_) => ('D', REMOVED),
            ChangeKind::Renamed { .. } => ('R', Style::new()),
            ChangeKind::Repository { .. } => ('G', Style::new()),
            ChangeKind::Modified { before, after } if before.kind != after.kind => {
                ('T', Style::new())
            }
            _ => ('M', Style::new()),
        };
        let mut detail = if change.is_withheld() {
            folded(change).unwrap_or_default()
        } else {
            detail(review, change)
        };
        if change.is_ignored {
            detail = ["ignored", &detail].join(if detail.is_empty() { "" } else { ": " });
        }
        let warnings = warnings(change, obstacle.as_ref()).join("; ");
        let width = if detail.is_empty() && warnings.is_empty() { 0 } else { width };
        out.styled(style, format!(" {letter} {name:width$}"));
        for (text, style) in [(detail, Style::new()), (warnings, WARNING)]
            .into_iter()
            .filter(|(text, _)| !text.is_empty())
        {
            out.raw(b"   ");
            out.styled(style, text);
        }
        out.raw(b"\n");
    }
}

/// The lines of `hardpan diff --stat`.
pub(crate) fn stat(out: &mut Output, review: &Review, changes: &[Change], paths: &Paths) {
    const LONGEST_BAR: usize = 40;
    let names: Vec<_> = changes.iter().map(|change| name(change, paths)).collect();
    let counts: Vec<_> = changes.iter().map(|change| line_counts(review, change)).collect();
    let most = counts.iter().flatten().map(|(added, removed)| added + removed).max().unwrap_or(0);
    let (width, digits) = (column_width(&names), most.to_string().len());
    let bar = |sign: &str, lines: usize| {
        sign.repeat((lines * LONGEST_BAR).div_ceil(most.max(LONGEST_BAR)))
    };
    for ((change, name), counts) in changes.iter().zip(names).zip(&counts) {
        out.styled(Style::new(), format!(" {name:width$} | "));
        match (folded(change), *counts) {
            (Some(text), _) => out.styled(Style::new(), text),
            (_, None) => out.raw(b"binary"),
            (_, Some((0, 0))) => out.styled(Style::new(), format!("{:digits$}", 0)),
            (_, Some((added, removed))) => {
                out.styled(Style::new(), format!("{:digits$} ", added + removed));
                out.styled(ADDED, bar("+", added));
                out.styled(REMOVED, bar("-", removed));
            }
        }
        out.styled_line(
            WARNING,
            change
                .mark
                .as_ref()
                .map(|mark| format!(" ({})", mark.level.name()))
                .unwrap_or_default(),
        );
    }
    if !changes.is_empty() {
        let (added, removed) =
            counts.iter().flatten().fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        out.line(format!(
            " {}, {}(+), {}(-)",
            counted(changes.len(), "change"),
            counted(added, "insertion"),
            counted(removed, "deletion")
        ));
    }
}
