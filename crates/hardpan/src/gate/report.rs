//! What a gate found. It has no times or temporary names, so that equal runs give equal reports.

use std::path::{Path, PathBuf};

use hardpan_floor::End;
use hardpan_stage::Written;
use hardpan_state::Hash;

use super::leg::{Fence, Leg};
use crate::json::Converter;

/// What a gate found. It serialises to the JSON of `hardpan gate --json`.
#[derive(Debug)]
#[non_exhaustive]
pub struct GateReport {
    /// The program under test, if the gate names one that can be read.
    pub subject: Option<Fingerprint>,
    /// The gate's file, if it has one.
    pub file: Option<Fingerprint>,
    /// The protected paths, with symlinks followed.
    pub protected: Vec<PathBuf>,
    /// The legs that ran.
    pub legs: Vec<LegReport>,
    /// How many legs were refused, before or after running.
    pub refused: usize,
    /// Why the gate is refused, if it is.
    pub refusals: Vec<String>,
    /// Why the gate fails, apart from its legs' own failures.
    pub failures: Vec<String>,
    /// The live paths that the witness saw change.
    pub live_delta: Vec<PathBuf>,
    pub(crate) json: Converter,
}

/// What one leg did.
#[derive(Debug)]
#[non_exhaustive]
pub struct LegReport {
    /// The leg's name.
    pub name: String,
    /// What it found at the protected paths.
    pub fence: Fence,
    /// How its first run ended, unless that never started.
    pub end: Option<End>,
    /// What its first run wrote at protected paths.
    pub protected: Vec<Written>,
    /// What its first run wrote elsewhere, apart from caches.
    pub unprotected: Vec<Written>,
    /// If it failed, the end of its standard output.
    pub stdout: Vec<u8>,
    /// If it failed, the end of its standard error.
    pub stderr: Vec<u8>,
    /// The checks that it failed.
    pub failures: Vec<String>,
    /// The live changes around it that refuse the gate.
    pub refusals: Vec<String>,
    /// What is worth knowing, and decides nothing.
    pub notes: Vec<String>,
    /// If it was repeated, whether every run ended the same and printed the same.
    pub repeats_agree: Option<bool>,
    /// The name of its stage, if that was kept.
    pub stage: Option<String>,
    /// The live paths that the witness saw change around its runs.
    pub(super) live_delta: Vec<PathBuf>,
}

/// A file as it was when the gate began.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fingerprint {
    /// Where the file is.
    pub path: PathBuf,
    /// The SHA-256 of its bytes, in hexadecimal.
    pub sha256: String,
    /// How many lines it has.
    pub lines: usize,
    /// How many bytes it has.
    pub bytes: usize,
}

#[derive(Clone, Copy)]
enum Verdict {
    Passed,
    Failed,
    Refused,
}

impl GateReport {
    /// `passed`, `failed` or `refused`.
    pub fn verdict(&self) -> &'static str {
        match self.judge() {
            Verdict::Passed => "passed",
            Verdict::Failed => "failed",
            Verdict::Refused => "refused",
        }
    }

    /// The exit code of `hardpan gate`.
    pub fn exit_code(&self) -> u8 {
        match self.judge() {
            Verdict::Passed => 0,
            Verdict::Failed => 1,
            Verdict::Refused => 2,
        }
    }

    /// How many of the legs that ran have passed.
    pub fn passed_count(&self) -> usize {
        self.legs.iter().filter(|leg| leg.has_passed()).count()
    }

    /// How many of the legs that ran had this fence.
    pub fn count_with(&self, fence: Fence) -> usize {
        self.legs.iter().filter(|leg| leg.fence == fence).count()
    }

    fn judge(&self) -> Verdict {
        if !self.refusals.is_empty() {
            Verdict::Refused
        } else if self.failures.is_empty() && self.legs.iter().all(LegReport::has_passed) {
            Verdict::Passed
        } else {
            Verdict::Failed
        }
    }

    /// Counts the leg with this name as refused, if there is any reason to.
    pub(super) fn add_refusals_of_leg(&mut self, name: &str, refusals: &[String]) {
        if !refusals.is_empty() {
            self.refused += 1;
        }
        for refusal in refusals {
            self.refusals.push(format!("leg `{name}`: {refusal}"));
        }
    }

    /// Adds the legs that ran, with their refusals and the live changes around them.
    pub(super) fn add_legs(&mut self, legs: Vec<LegReport>) {
        for leg in legs {
            self.add_refusals_of_leg(&leg.name, &leg.refusals);
            self.live_delta.extend_from_slice(&leg.live_delta);
            self.legs.push(leg);
        }
        self.live_delta.sort();
        self.live_delta.dedup();
    }
}

impl LegReport {
    /// The report of a leg that has yet to run.
    pub(super) fn new(leg: &Leg) -> Self {
        Self {
            name: leg.name.clone(),
            fence: leg.fence,
            end: None,
            protected: Vec::new(),
            unprotected: Vec::new(),
            stdout: Vec::new(),
            stderr: Vec::new(),
            failures: Vec::new(),
            refusals: Vec::new(),
            notes: Vec::new(),
            repeats_agree: None,
            stage: None,
            live_delta: Vec::new(),
        }
    }

    /// Whether the leg met every check, and no live change refused it.
    pub fn has_passed(&self) -> bool {
        self.failures.is_empty() && self.refusals.is_empty()
    }
}

impl Fingerprint {
    /// `None` unless a regular file is at `path`, and can be read.
    pub(super) fn of(path: &Path) -> Option<Self> {
        // Reading a FIFO would wait for a writer.
        if !path.is_file() {
            return None;
        }
        // A program can be executable and not readable. It is then tested without a fingerprint.
        let content = std::fs::read(path).ok()?;

        Some(Self {
            path: path.to_owned(),
            sha256: Hash::of(&content).to_string(),
            lines: content.split_inclusive(|&byte| byte == b'\n').count(),
            bytes: content.len(),
        })
    }
}
