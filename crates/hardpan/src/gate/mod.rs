//! The gate: testing a program against its live paths without touching them.

mod admission;
mod checks;
mod compare;
pub(crate) mod file;
mod leg;
mod report;
mod setup;
mod witness;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Mutex;

use self::file::Leg;
use serde_json::json;

pub use self::file::Fence;
pub use self::report::{Fingerprint, GateReport, LegReport};
use self::setup::Setup;
use crate::receipts::{self, Urgency, list, text};
use crate::{Error, Flags, Notice, Workspace};

/// A gate, and how to run it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gate {
    /// Where its legs come from.
    pub legs: Legs,
    /// Further paths to protect, from the caller's folder.
    pub protect: Vec<PathBuf>,
    /// The subject, in place of the file's.
    pub subject: Option<PathBuf>,
    /// What it adds to the envelope.
    pub flags: Flags,
    /// How many legs may run at once. Past one, call [`init`](crate::init()) first.
    pub jobs: NonZero<usize>,
    /// How often to run each leg.
    pub repeat: NonZero<usize>,
    /// Only the legs whose name has this in it.
    pub filter: Option<String>,
    /// Only every Nth of those, from the Ith on, counted from 1: `(I, N)`.
    pub shard: Option<(NonZero<usize>, NonZero<usize>)>,
    /// Whether to keep a failed leg's stage.
    pub keep: bool,
}

/// Where a gate's legs come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Legs {
    /// The nearest `gate.toml` in the workspace. If it grants, it has to be trusted.
    Nearest,
    /// This file. Naming it trusts it.
    File(PathBuf),
    /// One leg, which passes if this test runner does.
    Runner {
        /// The program and its arguments.
        command: Vec<OsString>,
        /// Whether it gets this process's standard streams. Otherwise its output is captured.
        inherits: bool,
    },
}

impl Gate {
    /// Runs each leg once, one at a time.
    pub fn new(legs: Legs) -> Self {
        let (jobs, repeat) = (NonZero::<usize>::MIN, NonZero::<usize>::MIN);
        Self {
            legs,
            protect: Vec::new(),
            subject: None,
            flags: Flags::default(),
            jobs,
            repeat,
            filter: None,
            shard: None,
            keep: false,
        }
    }

    fn select<'a>(&self, legs: &'a [Leg]) -> Vec<&'a Leg> {
        let (first, step) =
            self.shard.map_or((0, 1), |(index, count)| (index.get() - 1, count.get()));
        let named = legs
            .iter()
            .filter(|leg| self.filter.as_ref().is_none_or(|part| leg.name.contains(part)));
        named.skip(first).step_by(step).collect()
    }
}

impl Workspace {
    /// Runs a gate. It adopts nothing. A refusal is in the report; an error means that it could not be run.
    pub fn gate(&self, gate: &Gate) -> Result<GateReport, Error> {
        let setup = self
            .arm()
            .and_then(|_| Setup::of(self, gate))
            .map_err(|error| self.refuse("gate", json!({}), error))?;
        let mut report = GateReport::new(&setup);
        let fingerprint = |file: &Option<Fingerprint>| {
            file.as_ref().map(|file| json!({ "path": text(&file.path), "sha256": file.sha256 }))
        };
        let asked = json!({
            "gate": fingerprint(&report.file),
            "subject": fingerprint(&report.subject),
            "protect": list(&report.protected, text),
        });
        let intent = self.intend(
            "gate",
            json!({ "asked": asked, "envelope": receipts::hash_of(&setup.envelope) }),
            Urgency::Cached,
        )?;

        admission::admit(&setup, &mut report);
        let selected = gate.select(&setup.file.legs);
        let ran = if report.refusals.is_empty() {
            self.run_legs(&setup, &selected)
        } else {
            Ok(Vec::new())
        };
        let report = ran.map(|legs| report.with(&setup, legs));
        let outcome = |report: &GateReport| {
            let (refusals, live_delta) =
                (list(&report.refusals, text), list(&report.live_delta, text));
            json!({ "outcome": { "end": report.verdict(), "refusals": refusals, "live_delta": live_delta } })
        };
        self.conclude(&intent, report.as_ref().map(outcome));
        report
    }

    /// No further leg starts after a refusal or an error.
    fn run_legs(&self, setup: &Setup, legs: &[&Leg]) -> Result<Vec<LegReport>, Error> {
        let jobs = setup.gate.jobs.get();
        let done = Mutex::new(Vec::<(usize, Result<LegReport, Error>)>::new());
        let done = || done.lock().expect("no holder panics");
        let numbered: Vec<_> = legs.iter().enumerate().collect();
        // An unfenced leg runs alone, or its writes would be laid at its neighbours' door.
        for batch in numbered.chunk_by(|(_, one), (_, other)| {
            one.fence != Fence::Unfenced && other.fence != Fence::Unfenced
        }) {
            let waiting = Mutex::new(batch.iter());
            let next = || {
                let is_stopped = done()
                    .iter()
                    .rev()
                    .take(jobs)
                    .any(|(_, leg)| leg.as_ref().map_or(true, |leg| !leg.refusals.is_empty()));
                let mut waiting = waiting.lock().expect("no holder panics");
                if is_stopped {
                    waiting.by_ref().for_each(drop)
                }
                waiting.next()
            };
            let work = || {
                while let Some((index, leg)) = next() {
                    let report = leg::run(setup, leg);
                    let mut done = done();
                    done.push((*index, report));
                    self.notify(Notice::Progress(done.len(), legs.len()));
                }
            };
            std::thread::scope(|scope| {
                (1..jobs.min(batch.len())).for_each(|_| _ = scope.spawn(work));
                work();
            });
        }
        self.notify(Notice::Progress(legs.len(), legs.len()));
        let mut done = std::mem::take(&mut *done());
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, report)| report).collect()
    }
}
