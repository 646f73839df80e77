//! The JSON of checkpoints, the log, restores, forks and exports.

use hardpan_protocol::history as published;
use humantime::format_rfc3339_seconds;

use super::converter::Converter;
use crate::export::Exported;
use crate::history::{
    Cause, Checkpointed, Event, Forked, LeftOut, Log, Omission, Record, Restored,
};

impl Converter {
    fn log_entry(&self, record: &Record) -> published::LogEntry {
        published::LogEntry {
            number: record.number,
            time: format_rfc3339_seconds(record.time()).to_string(),
            stage: record.stage.clone(),
            event: event(&record.event),
            command: record.summary.command.clone(),
            changes: record.summary.changes,
            paths: self.paths(&record.summary.paths()),
            can_be_undone: false,
            undone_by: None,
        }
    }

    fn left_out(&self, left_out: &[LeftOut]) -> Vec<published::LeftOut> {
        let convert = |(path, why): &LeftOut| published::LeftOut {
            path: self.path(path),
            reason: omission(*why).to_owned(),
        };
        left_out.iter().map(convert).collect()
    }
}

fn event(event: &Event) -> published::Event {
    match event.clone() {
        Event::Checkpoint(checkpoint) => published::Event::Checkpoint {
            digest: checkpoint.digest(),
            cause: cause(checkpoint.cause).to_owned(),
            label: checkpoint.label,
        },
        Event::Adopt { at, branch, is_synced } => {
            published::Event::Adopt { at, branch, synced: is_synced }
        }
        Event::Discard => published::Event::Discard,
        Event::Restore { checkpoint, before } => published::Event::Restore { checkpoint, before },
        Event::Undo { of } => published::Event::Undo { of },
        Event::Fork { from, at } => published::Event::Fork { from, at },
        _ => published::Event::Other,
    }
}

fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Asked => "asked",
        Cause::BeforeRun => "before-run",
        Cause::Pause => "pause",
        Cause::AfterRun => "after-run",
        Cause::BeforeDiscard => "before-discard",
        Cause::BeforeRewrite => "before-rewrite",
        Cause::AfterRestore => "after-restore",
        _ => "other",
    }
}

fn omission(why: Omission) -> &'static str {
    match why {
        Omission::Ignored => "ignored",
        Omission::TooLarge => "too-large",
        Omission::MidWrite => "mid-write",
        Omission::SetAside => "set-aside",
        Omission::NotStaged => "not-staged",
        Omission::BuiltOn => "built-on",
        _ => "other",
    }
}

serialize_as!(Checkpointed => published::Checkpointed);

impl From<&Checkpointed> for published::Checkpointed {
    fn from(taken: &Checkpointed) -> Self {
        Self {
            entry: taken.json.log_entry(&taken.record),
            left_out: taken.json.left_out(&taken.left_out),
        }
    }
}

serialize_as!(Log => published::Log);

impl From<&Log> for published::Log {
    fn from(log: &Log) -> Self {
        let entries = log.entries.iter().map(|entry| published::LogEntry {
            can_be_undone: entry.can_be_undone,
            undone_by: entry.undone_by,
            ..log.json.log_entry(&entry.record)
        });
        Self { entries: entries.collect() }
    }
}

serialize_as!(Restored => published::Restored);

impl From<&Restored> for published::Restored {
    fn from(restored: &Restored) -> Self {
        Self {
            stage: restored.stage.clone(),
            checkpoint: restored.checkpoint,
            number: restored.number,
            changed: restored.json.paths(&restored.changed),
            skipped: restored.json.left_out(&restored.skipped),
            still_adopted: restored.still_adopted.clone(),
        }
    }
}

serialize_as!(Forked => published::Forked);

impl From<&Forked> for published::Forked {
    fn from(forked: &Forked) -> Self {
        Self {
            stage: forked.stage.clone(),
            from: forked.from.clone(),
            number: forked.number,
            left_out: forked.json.left_out(&forked.left_out),
        }
    }
}

serialize_as!(Exported => published::Exported);

impl From<&Exported> for published::Exported {
    fn from(exported: &Exported) -> Self {
        Self {
            folder: exported.folder.to_string_lossy().into_owned(),
            files: exported.files,
            withheld: exported.json.changes(&exported.withheld),
            unread: exported.json.paths(&exported.unread),
        }
    }
}
