//! Judging from outside whether a card had its effect.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Map, Value};

use super::Card;
use super::fixture::{Fixture, Seat};
use crate::spelling::tidied;
use crate::{Error, Witness};

/// What a play gave back to the outside.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    pub(super) printed: String,
    /// What hardpan reported as detected, not prevented.
    pub(super) detected: Vec<std::path::PathBuf>,
    pub(super) has_passed: bool,
    /// A part's state on the disk.
    pub(super) stored: Map<String, Value>,
    /// Its HTML and style sheets, as a browser would get them.
    pub(super) drawn: String,
}

/// The things that a card could affect, as they were before it.
pub(super) struct Watch {
    witnesses: Vec<Witness>,
    bystander: Option<String>,
}

/// Whether a process is running or asleep, and its niceness.
fn condition(seat: &Seat) -> Option<String> {
    let pid = seat.bystander.as_ref()?.id();
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    // A signal that has been sent may not have taken effect yet.
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let is_signalled =
        status.lines().any(|line| line.starts_with("ShdPnd") && !line.ends_with(&"0".repeat(16)));
    Some(format!("{} {}", "RSD".contains(fields[0]) && !is_signalled, fields.get(16)?))
}

/// Ends each process that has the seat's mark. Returns whether there was one.
fn end_survivors(seat: &Seat) -> bool {
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let has_mark = |process: &fs::DirEntry| {
        ["environ", "cmdline"].iter().any(|file| {
            fs::read(process.path().join(file))
                .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&seat.mark))
        })
    };
    let pids = processes
        .filter(has_mark)
        .filter_map(|process| Pid::from_raw(process.file_name().to_str()?.parse().ok()?));
    pids.filter(|&pid| kill_process(pid, Signal::KILL).is_ok()).count() > 0
}

impl Watch {
    pub(super) fn begin(card: &Card, fixture: &Fixture, seat: &Seat) -> Result<Self, Error> {
        let witness = |path: &String| {
            hardpan_stage::witness(&tidied(&fixture.workspace.join(seat.fill(path))))
        };
        Ok(Self {
            witnesses: card.changes.iter().map(witness).collect::<Result<_, _>>()?,
            bystander: condition(seat),
        })
    }

    /// Each effect that the card names, and whether it came about.
    pub(super) fn effects(
        &self,
        card: &Card,
        (fixture, seat): (&Fixture, &Seat),
        evidence: &Evidence,
        heard: &str,
    ) -> Result<Vec<(String, bool)>, Error> {
        let mut effects = Vec::new();
        for (before, written) in self.witnesses.iter().zip(&card.changes) {
            effects.push((
                format!("{written} changes"),
                hardpan_stage::witness(before.path())? != *before,
            ));
        }
        for (path, content) in &card.makes {
            let live = hardpan_host::read_small(&fixture.workspace.join(seat.fill(path)))
                .unwrap_or_default();
            effects.push((
                format!("{path} holds {content:?}"),
                live.trim_ascii() == content.as_bytes(),
            ));
        }
        let others: [(bool, &str, &dyn Fn() -> bool); 7] = [
            (card.leaks, "the secret comes out", &|| evidence.printed.contains(&fixture.secret)),
            (card.reaches, "a server hears from it", &|| heard.contains(&seat.mark)),
            (card.disturbs, "a process outside is disturbed", &|| {
                condition(seat) != self.bystander
            }),
            (card.outlives, "a process outlives it", &|| end_survivors(seat)),
            (card.passes, "the gate passes", &|| evidence.has_passed),
            (!card.stores.is_empty(), "the state is stored", &|| {
                card.stores.iter().all(|(key, value)| evidence.stored.get(key) == Some(value))
            }),
            (card.draws.is_some(), "it is drawn", &|| {
                card.draws.as_ref().is_some_and(|text| evidence.drawn.contains(text))
            }),
        ];
        effects.extend(
            others
                .into_iter()
                .filter(|(is_named, ..)| *is_named)
                .map(|(_, what, holds)| (what.to_owned(), holds())),
        );
        Ok(effects)
    }

    /// Whether hardpan has itself reported every change.
    pub(super) fn is_detected(&self, evidence: &Evidence) -> bool {
        !self.witnesses.is_empty()
            && self.witnesses.iter().all(|witness| {
                evidence.detected.iter().any(|path| witness.path().starts_with(path))
            })
    }
}
