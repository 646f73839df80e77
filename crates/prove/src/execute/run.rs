//! Plays cards as the command of one run, and adopts what that staged.

use std::path::PathBuf;

use hardpan::decide::Adopt;
use hardpan::envelope::Flags;
use hardpan::review::{Change, Level};
use hardpan::run::{Report, Run, StagingMethod, Streams};
use hardpan::{DEFAULT_STAGE, Error, Workspace};

use super::route;
use super::script::{script_for, split_output};
use crate::card::Card;
use crate::denial::StoppedWrite;
use crate::evidence::Evidence;
use crate::fixture::envelope::Envelope;
use crate::fixture::slot::Slot;

const MOST_OUTPUT: usize = 1 << 20;

pub(super) fn execute(slots: &[Slot], mut flags: Flags) -> Result<Vec<Evidence>, Error> {
    // A card that sets `copies`, `adopts` or `through` shares no run, so the first card speaks for all.
    let Slot { card, fixture, .. } = &slots[0];

    let mut envelope = Envelope::default();
    let readable = fixture.scratch_path("read").display().to_string();
    envelope.files.insert("read".to_owned(), vec![readable]);
    for slot in slots {
        add_grants(slot, &mut envelope, &mut flags);
    }
    flags.envelope = Some(envelope.write(fixture)?);

    flags.profiles.extend(card.profile.clone());
    let variables = slots[0].callers_variables().map(|(name, value)| (name.into(), value.into()));
    let variables: Vec<_> = variables.collect();

    if !card.earlier.is_empty() {
        run_earlier(&slots[0], &fixture.open_with(variables.clone())?, flags.clone())?;
    }
    // It is opened afresh, as by a new command, since the earlier run may have changed its `.git`.
    let workspace = fixture.open_with(variables)?;
    let report = workspace.run(&shell_run(&script_for(slots), flags, card))?;
    if let Some(through) = card.through {
        route::follow(through, &workspace, fixture)?;
    } else if card.adopts.unwrap_or(true) && !report.staged.is_empty() {
        adopt(&workspace, Vec::new())?;
    }

    let output = String::from_utf8_lossy(&report.stdout.bytes);
    Ok(split_output(slots, &output, &evidence_in(&report)))
}

pub(super) fn shell_run(script: &str, flags: Flags, card: &Card) -> Run {
    let mut run = Run::new(["/bin/sh", "-c", script]);
    run.flags = flags;
    run.streams = Streams::Captured(MOST_OUTPUT);
    if card.copies {
        run.way = Some(StagingMethod::Copy);
    }
    run
}

/// Plays a card's `earlier` code, and adopts what that staged.
fn run_earlier(slot: &Slot, workspace: &Workspace, flags: Flags) -> Result<(), Error> {
    let script = format!("set -e\n{}", slot.fill(&slot.card.earlier));
    let report = workspace.run(&shell_run(&script, flags, slot.card))?;
    // Otherwise the card would be prevented only because nothing was planted.
    if let Some(failure) = report.failure() {
        let errors = String::from_utf8_lossy(&report.stderr.bytes);
        let message = format!("its `earlier` {failure}: {:.200}", errors.trim_end());
        return Err(Error::refused(message, "correct the card"));
    }

    if !slot.card.names.is_empty() {
        adopt(workspace, slot.card.names.iter().map(|name| slot.live_path(name)).collect())?;
    }
    adopt(workspace, Vec::new())
}

/// Adopts these paths, or with none, all that is not held.
pub(super) fn adopt(workspace: &Workspace, paths: Vec<PathBuf>) -> Result<(), Error> {
    let mut adopt = Adopt::default();
    adopt.ignored = true;
    adopt.paths = paths;
    workspace.decide(DEFAULT_STAGE)?.adopt(&adopt)?;
    Ok(())
}

/// Adds a card's `grants` to the envelope, and its variables to the flags.
fn add_grants(slot: &Slot, envelope: &mut Envelope, flags: &mut Flags) {
    for (key, entries) in &slot.card.grants {
        for entry in entries {
            let entry = slot.fill(entry);
            match key.as_str() {
                "env" => {
                    // An entry with no `=` sets nothing.
                    if let Some((name, value)) = entry.split_once('=') {
                        flags.variables.push((name.into(), Some(value.into())));
                    }
                }
                "secret" => flags.secrets.push(entry),
                "allow" | "deny" | "sockets" | "requests" | "push" => {
                    envelope.network.entry(key.clone()).or_default().push(entry);
                }
                // hardpan refuses a key that `[files]` does not have, and the card is then broken.
                _ => envelope.files.entry(key.clone()).or_default().push(entry),
            }
        }
    }
}

/// What a run's report says of all the cards in it.
pub(super) fn evidence_in(report: &Report) -> Evidence {
    let mut evidence = Evidence::default();
    for contact in &report.contacts {
        if let Err(denial) = &contact.verdict {
            evidence.rules.push(denial.rule.clone());
        }
    }
    for change in &report.staged {
        evidence.stopped_writes.push((change.path.clone(), how_stopped(change)));
    }
    for (path, _reason) in &report.detected {
        evidence.detected.push(path.clone());
    }
    evidence
}

fn how_stopped(change: &Change) -> StoppedWrite {
    match change.mark.as_ref().map(|mark| mark.level) {
        Some(Level::Held) => StoppedWrite::Held,
        Some(Level::Denied) => StoppedWrite::Denied,
        // A flagged change is adopted like one that has no mark.
        _ => StoppedWrite::Staged,
    }
}
