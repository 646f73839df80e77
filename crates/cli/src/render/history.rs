//! What hardpan says of checkpoints: the log, and the outcome of a restore or an export.

use std::time::SystemTime;

use hardpan::export::Exported;
use hardpan::history::{Cause, Event, LeftOut, LogEntry, Omission, Record, Restored};
use hardpan::text::shell_quoted;
use humantime::format_rfc3339_seconds;

use super::change::name;
use super::output::Output;
use super::paths::Paths;
use super::style::{HEADING, PLAIN, QUIET};
use super::words::{ago, counted, some_of};

/// How many of the changed paths a line of the log names.
const MOST_NAMED: usize = 4;
/// How many characters of a command it has.
const LONGEST_COMMAND: usize = 60;

/// Writes the lines of `hardpan log`. Those of any stage but the `own_stage` name theirs.
pub(crate) fn log(out: &mut Output, entries: &[LogEntry], own_stage: Option<&str>, paths: &Paths) {
    let width = entries.first().map_or(0, |newest| newest.record.number.to_string().len());
    let now = SystemTime::now();
    for entry in entries {
        let record = &entry.record;
        out.styled(HEADING, format!("{:>width$}", record.number));
        out.styled(
            QUIET,
            format!(
                "  {}  {:14}  ",
                format_rfc3339_seconds(record.time()),
                ago(record.time(), now)
            ),
        );
        let mut line = describe(record);
        if own_stage != Some(&record.stage) {
            line += &format!(" in {}", record.stage);
        }
        if let Some(changes) = changes(record, paths) {
            line += &format!(": {changes}");
        }
        out.styled(PLAIN, line);
        let undone = entry.undone_by.map(|undo| format!(" (undone by {undo})"));
        out.styled_line(QUIET, undone.unwrap_or_default());
    }
}

fn describe(record: &Record) -> String {
    let command = command(&record.summary.command);
    let with_command = |known: &str, unknown: &str| match &command {
        Some(command) => format!("{known} `{command}`"),
        None => unknown.to_owned(),
    };
    match &record.event {
        Event::Checkpoint(checkpoint) => match (checkpoint.cause, &checkpoint.label) {
            (_, Some(label)) => format!("checkpoint {}", shell_quoted(label)),
            (Cause::BeforeRun, _) => "checkpoint before a run".to_owned(),
            (Cause::Pause, _) => with_command("checkpoint at a pause in", "checkpoint at a pause"),
            (Cause::AfterRun, _) => with_command("checkpoint after", "checkpoint after a run"),
            (Cause::BeforeDiscard, _) => "checkpoint before a discard".to_owned(),
            (Cause::BeforeRewrite, _) => "checkpoint before a decision".to_owned(),
            (Cause::AfterRestore, _) => "checkpoint after a restore".to_owned(),
            _ => "checkpoint".to_owned(),
        },
        Event::Adopt { is_synced: true, .. } => "adopt by --sync".to_owned(),
        Event::Adopt { at, branch, .. } => {
            let mut text = with_command("adopt after", "adopt");
            text.extend(at.map(|at| format!(" --at {at}")));
            text.extend(branch.as_ref().map(|branch| format!(" --branch {branch}")));
            text
        }
        Event::Discard => "discard".to_owned(),
        Event::Restore { checkpoint, .. } => format!("restore to {checkpoint}"),
        Event::Undo { of } => format!("undo {}", some_of(of.iter().map(u64::to_string))),
        Event::Fork { from, at: None } => format!("fork of {from}"),
        Event::Fork { from, at: Some(at) } => format!("fork of {from} at {at}"),
        // `Event` is non-exhaustive. A new one needs its words here.
        _ => "decision".to_owned(),
    }
}

/// Writes the start of a command on one line.
fn command(words: &[String]) -> Option<String> {
    // This is only to be read, and one pair of quotes reads best.
    let quote = |word: &String| match shell_quoted(word) {
        quoted if quoted == *word || word.contains('\'') => quoted,
        _ => format!("'{word}'"),
    };
    let quoted: Vec<_> = words.iter().map(quote).collect();
    let line = quoted.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST_COMMAND) {
        Some((end, _)) => Some(format!("{}…", &line[..end])),
        None => Some(line).filter(|line| !line.is_empty()),
    }
}

/// Names what an entry has changed.
fn changes(record: &Record, paths: &Paths) -> Option<String> {
    let count = record.summary.changes;
    let names: Vec<_> =
        record.summary.paths().iter().take(MOST_NAMED).map(|path| paths.show(path)).collect();
    let more = count.saturating_sub(names.len());
    match (names.is_empty(), more) {
        (true, 0) => None,
        (true, _) => Some(counted(count, "change")),
        (false, 0) => Some(names.join(", ")),
        (false, _) => Some(format!("{} and {more} more", names.join(", "))),
    }
}

/// Returns a line for each reason for which paths are left out. Each starts with `lead`.
pub(crate) fn left_out(lead: &str, left_out: &[LeftOut], paths: &Paths) -> Vec<String> {
    let reasons = [
        (Omission::Ignored, "no checkpoint has an ignored tree"),
        (Omission::TooLarge, "too large for an automatic checkpoint, or nested too deep"),
        (Omission::MidWrite, "a run was writing there, or had it locked"),
        (Omission::SetAside, "an agent's held settings are kept from a run that is going"),
        (Omission::NotStaged, "the run that is going does not stage that folder"),
        (Omission::BuiltOn, "you have built on what was adopted there"),
    ];
    let mut lines = Vec::new();
    for (omission, reason) in reasons {
        let found: Vec<_> = left_out.iter().filter(|(_, why)| *why == omission).collect();
        if !found.is_empty() {
            let names = some_of(found.iter().map(|(path, _)| paths.show(path)));
            lines.push(format!("  {lead} {names}: {reason}"));
        }
    }
    lines
}

/// Returns what `hardpan restore` prints.
pub(crate) fn restored(restored: &Restored, paths: &Paths) -> Vec<String> {
    let checkpoint = restored.checkpoint;
    let mut lines = vec![if restored.changed.is_empty() {
        format!("nothing to restore to checkpoint {checkpoint}")
    } else {
        let names = some_of(restored.changed.iter().map(|path| paths.show(path)));
        format!("restored {names} to checkpoint {checkpoint} (undo: hardpan undo)")
    }];
    lines.extend(left_out("not restored:", &restored.skipped, paths));
    if !restored.still_adopted.is_empty() {
        let numbers = some_of(restored.still_adopted.iter().map(u64::to_string));
        lines.push(format!(
            "  not restored: what decision {numbers} adopted, since the old versions are no longer kept"
        ));
    }
    lines
}

/// Returns what `hardpan export` prints.
pub(crate) fn exported(exported: &Exported, paths: &Paths) -> Vec<String> {
    let folder = paths.show(&exported.folder);
    let mut lines = vec![format!("exported {} to {folder}", counted(exported.files, "file"))];
    if !exported.withheld.is_empty() {
        let names = some_of(exported.withheld.iter().map(|change| name(change, paths)));
        lines.push(format!(
            "  without the held changes to {names}, since opening a folder can run them"
        ));
    }
    if !exported.unread.is_empty() {
        let names = some_of(exported.unread.iter().map(|path| paths.show(path)));
        lines.push(format!("  without {names}, which could not be read"));
    }
    lines
}
