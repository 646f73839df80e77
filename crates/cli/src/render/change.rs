//! The words for staged changes that `status`, `diff`, `adopt` and `run` all use.

use hardpan::review::{Change, ChangeKind, FileStat, Kind, Level, Obstacle};
use indicatif::HumanBytes;

use super::paths::Paths;
use super::words::counted;

/// Changes, grouped by what `hardpan adopt` does with them when they are not named.
#[derive(Default)]
pub(super) struct Groups<'a> {
    pub(super) plain: Vec<&'a Change>,
    pub(super) held: Vec<&'a Change>,
    pub(super) denied: Vec<&'a Change>,
    pub(super) ignored: Vec<&'a Change>,
}

impl<'a> Groups<'a> {
    pub(super) fn of(changes: &'a [Change]) -> Self {
        let mut groups = Self::default();
        for change in changes {
            match change.mark.as_ref().map(|mark| mark.level) {
                Some(Level::Denied) => groups.denied.push(change),
                Some(Level::Held) => groups.held.push(change),
                _ if change.is_ignored => groups.ignored.push(change),
                _ => groups.plain.push(change),
            }
        }
        groups
    }
}

/// Counts a stage's changes, as in "3 changes staged, 1 held".
pub(crate) fn staged_counts(changes: &[Change]) -> String {
    let Groups { held, denied, ignored, .. } = Groups::of(changes);
    let mut text = format!("{} staged", counted(changes.len(), "change"));
    for (group, word) in [(held, "held"), (denied, "denied"), (ignored, "ignored")] {
        if !group.is_empty() {
            text += &format!(", {} {word}", group.len());
        }
    }
    text
}

/// Returns the last version of an added, deleted or modified path.
pub(super) fn last_version(change: &Change) -> Option<FileStat> {
    match change.what {
        ChangeKind::Added(stat)
        | ChangeKind::Deleted(stat)
        | ChangeKind::Modified { after: stat, .. } => Some(stat),
        _ => None,
    }
}

/// Returns a change's path, with `/` after a folder, and the old path before a renamed one.
pub(super) fn name(change: &Change, paths: &Paths) -> String {
    let shown = paths.show(&change.path);
    if let ChangeKind::Renamed { from } = &change.what {
        return format!("{} -> {shown}", paths.show(from));
    }
    let is_folder = matches!(change.what, ChangeKind::Tree { .. })
        || last_version(change).is_some_and(|stat| stat.kind == Kind::Folder);
    if is_folder { shown + "/" } else { shown }
}

/// Says what happened to a repository or a folded tree, which have no patch to show it.
pub(super) fn folded(change: &Change) -> Option<String> {
    match &change.what {
        ChangeKind::Repository { events } => Some(events.join("; ")),
        ChangeKind::Tree { written: 0, deleted, .. } => {
            Some(format!("{} deleted", counted(*deleted, "file")))
        }
        ChangeKind::Tree { written, deleted, bytes } => {
            let mut text = format!("{}, {}", counted(*written, "file"), HumanBytes(*bytes));
            if *deleted > 0 {
                text += &format!(", {deleted} deleted");
            }
            Some(text)
        }
        _ => None,
    }
}

/// Returns what a person has to know about a change before deciding on it.
pub(super) fn warnings(change: &Change, obstacle: Option<&Obstacle>) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Some(mark) = &change.mark {
        warnings.push(format!("{}: {}", mark.level.name(), mark.reason));
    }
    match obstacle {
        Some(Obstacle::Conflict { reason, .. }) => warnings.push(format!("conflict: {reason}")),
        Some(_) => warnings.push("merges with a live edit".to_owned()),
        None => {}
    }
    warnings
}
