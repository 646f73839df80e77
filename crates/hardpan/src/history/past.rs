//! Finds the checkpoint that the user names, and makes a stage of it that fits today's live files.

use std::path::Path;

use hardpan_stage::{Checkpoint, Event, Since, WrittenOut};

use super::log::{Log, LogEntry};
use crate::error::Error;
use crate::temporary::Temporary;
use crate::text::name_flag;
use crate::workspace::Workspace;

/// A checkpoint of some stage, with what has been adopted from that stage since.
pub(crate) struct Named {
    pub(crate) number: u64,
    pub(crate) checkpoint: Checkpoint,
    /// The adoptions that have not been undone, the oldest first.
    later: Vec<LogEntry>,
}

/// What a checkpoint is to stand for, now that some of its stage's changes may be live.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reading {
    /// The files as a run saw them then. What has been adopted since is taken back, in the stage.
    AsSeen,
    /// What adopting it would do. That builds on older checkpoints which have been adopted since, and
    /// takes back no newer work.
    AsAdopted,
}

impl Workspace {
    /// Finds the checkpoint of `stage` that has this number or label.
    pub(crate) fn find_checkpoint(&self, stage: &str, name: &str) -> Result<Named, Error> {
        self.stage_folder(stage)?;
        let log = self.log_of_all()?;
        let number: Option<u64> = name.parse().ok();
        let is_named = |entry: &LogEntry| {
            let label =
                entry.record.checkpoint().and_then(|checkpoint| checkpoint.label.as_deref());
            number == Some(entry.record.number) || label == Some(name)
        };

        // The stage may have had checkpoints of its own before a fork took its name.
        let own = log.entries.iter().filter(|entry| entry.record.stage == stage);
        if let Some(named) = find(log.lineage(stage), is_named).or_else(|| find(own, is_named)) {
            return Ok(named);
        }
        Err(no_checkpoint(&log, stage, name, log.entries.iter().find(|entry| is_named(entry))))
    }

    /// Makes a stage of a checkpoint, in `folder`.
    pub(crate) fn write_out(
        &self,
        named: &Named,
        reading: Reading,
        folder: &Path,
        temporary: &Temporary,
    ) -> Result<WrittenOut, Error> {
        let mut written = self.timeline().write_out(&named.checkpoint, folder)?;
        let adoptions = named.adoptions(reading, true);
        let since =
            Since { adoptions: &adoptions, undone: None, merges_edits: reading == Reading::AsSeen };
        written.built_on =
            self.journals().replay(&mut written.stage, since, &temporary.scratch())?;
        Ok(written)
    }
}

impl Named {
    /// Lists the later adoptions that cannot be taken back, since their journals have been freed.
    pub(crate) fn lost_adoptions(&self) -> Vec<u64> {
        self.adoptions(Reading::AsSeen, false)
    }

    fn adoptions(&self, reading: Reading, have_journals: bool) -> Vec<u64> {
        let is_older = |entry: &LogEntry| matches!(entry.record.event, Event::Adopt { at: Some(at), .. } if at <= self.number);
        let counted =
            self.later.iter().filter(|entry| reading == Reading::AsSeen || is_older(entry));
        counted
            .filter(|entry| entry.can_be_undone == have_journals)
            .map(|entry| entry.record.number)
            .collect()
    }
}

/// Finds the first checkpoint that `is_named` among `entries`, which has the newest first.
fn find<'a>(
    entries: impl Iterator<Item = &'a LogEntry>,
    is_named: impl Fn(&LogEntry) -> bool,
) -> Option<Named> {
    let mut later = Vec::new();
    for entry in entries {
        match &entry.record.event {
            Event::Checkpoint(checkpoint) if is_named(entry) => {
                later.reverse();
                let checkpoint = checkpoint.clone();
                return Some(Named { number: entry.record.number, checkpoint, later });
            }
            Event::Adopt { branch: None, .. } if entry.undone_by.is_none() => {
                later.push(entry.clone())
            }
            _ => {}
        }
    }
    None
}

/// The error for a `name` that no checkpoint of `stage` has. `other` is what else has it.
fn no_checkpoint(log: &Log, stage: &str, name: &str, other: Option<&LogEntry>) -> Error {
    let list = format!("`hardpan log{}` lists the checkpoints that are kept", name_flag(stage));
    match other.map(|entry| &entry.record) {
        Some(record) if record.checkpoint().is_some() => Error::refused(
            format!("the checkpoint `{name}` is of the stage `{}`", record.stage),
            format!("add `--name {}`", record.stage),
        ),
        Some(_) => Error::refused(format!("entry {name} of the log is not a checkpoint"), list),
        None if log.lineage(stage).next().is_none() => Error::refused(
            format!("the stage `{stage}` has no checkpoints"),
            "`hardpan log --all` lists those of all stages",
        ),
        None => Error::refused(format!("the stage `{stage}` has no checkpoint `{name}`"), list),
    }
}
