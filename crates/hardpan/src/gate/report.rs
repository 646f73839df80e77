//! What a gate found. It has no times or temporary names, so that equal runs give equal reports.

use std::path::{Path, PathBuf};

use super::file::{Fence, Leg};
use hardpan_state::Hash;

use super::Setup;
use crate::{Captured, End, Report, Written};

/// A file as it was when the gate began.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fingerprint {
    /// Where it is.
    pub path: PathBuf,
    /// Of its raw bytes.
    pub sha256: String,
    /// How many lines it has.
    pub lines: usize,
    /// How many bytes.
    pub bytes: usize,
}

/// What one leg did.
#[derive(Debug)]
#[non_exhaustive]
pub struct LegReport {
    /// Its name.
    pub name: String,
    /// What it found at the protected paths.
    pub fence: Fence,
    /// How its first run ended, if that started.
    pub end: Option<End>,
    /// What that wrote at protected paths.
    pub protected: Vec<Written>,
    /// What else it wrote, apart from caches.
    pub unprotected: Vec<Written>,
    /// If it failed, the end of its standard output.
    pub stdout: Vec<u8>,
    /// The same of its standard error.
    pub stderr: Vec<u8>,
    /// The checks that it failed.
    pub failures: Vec<String>,
    /// The live changes around it that refuse the gate.
    pub refusals: Vec<String>,
    /// What is worth knowing, and decides nothing.
    pub notes: Vec<String>,
    /// If it was repeated, whether every run printed the same.
    pub repeats_agree: Option<bool>,
    /// The stage that was kept of it.
    pub stage: Option<String>,
    pub(super) live_delta: Vec<PathBuf>,
}

/// What a gate found.
#[derive(Debug)]
#[non_exhaustive]
pub struct GateReport {
    /// The program under test.
    pub subject: Option<Fingerprint>,
    /// The gate's file.
    pub file: Option<Fingerprint>,
    /// The protected paths, with links followed.
    pub protected: Vec<PathBuf>,
    /// The legs that ran.
    pub legs: Vec<LegReport>,
    /// How many legs were refused, before or after running.
    pub refused: usize,
    /// Why the gate is refused, if it is.
    pub refusals: Vec<String>,
    /// Why it fails, apart from its legs.
    pub failures: Vec<String>,
    /// The live paths that the witness saw change.
    pub live_delta: Vec<PathBuf>,
}

impl Fingerprint {
    fn of(path: &Path) -> Option<Self> {
        let content = path.is_file().then(|| std::fs::read(path).ok())??;
        let lines = content.split_inclusive(|&byte| byte == b'\n').count();
        Some(Self {
            path: path.to_owned(),
            sha256: Hash::of(&content).to_string(),
            lines,
            bytes: content.len(),
        })
    }
}

impl LegReport {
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

    pub(super) fn take_in(&mut self, setup: &Setup, report: Report) {
        const MOST_KEPT: usize = 16 * 1024;
        let end_of = |captured: &Captured| {
            captured.bytes[captured.bytes.len().saturating_sub(MOST_KEPT)..].to_vec()
        };
        if !self.has_passed() {
            (self.stdout, self.stderr) = (end_of(&report.stdout), end_of(&report.stderr));
        }
        self.end = Some(report.end);
        (self.protected, self.unprotected) =
            report.census.into_iter().partition(|written| setup.is_protected(&written.path));
    }

    /// Whether it met every check, and no live change refused it.
    pub fn has_passed(&self) -> bool {
        self.failures.is_empty() && self.refusals.is_empty()
    }
}

impl GateReport {
    pub(super) fn new(setup: &Setup) -> Self {
        Self {
            subject: setup.file.subject.as_deref().and_then(Fingerprint::of),
            file: setup.path.as_deref().and_then(Fingerprint::of),
            protected: setup.protected.clone(),
            legs: Vec::new(),
            refused: 0,
            refusals: Vec::new(),
            failures: Vec::new(),
            live_delta: Vec::new(),
        }
    }

    pub(super) fn with(mut self, setup: &Setup, legs: Vec<LegReport>) -> Self {
        for leg in &legs {
            self.refused += usize::from(!leg.refusals.is_empty());
            self.refusals.extend(
                leg.refusals.iter().map(|refusal| format!("leg `{}`: {refusal}", leg.name)),
            );
            self.live_delta.extend(leg.live_delta.iter().cloned());
        }
        self.live_delta.sort();
        self.live_delta.dedup();
        if let Some(subject) = &self.subject
            && let now =
                Fingerprint::of(&subject.path).map_or("absent".to_owned(), |now| now.sha256)
            && now != subject.sha256
        {
            self.refusals.push(format!(
                "the subject changed during the gate (sha256 before {}, after {now})",
                subject.sha256
            ));
        }
        if self.refusals.is_empty() {
            self.failures.extend(legs.is_empty().then(|| "no leg ran".to_owned()));
            // A leg that the filter or the shard left out may be the one that writes it.
            let left_out =
                setup.file.legs.iter().filter(|leg| !legs.iter().any(|ran| ran.name == leg.name));
            let promised = left_out
                .flat_map(|leg| leg.writes.iter().flatten())
                .flat_map(|path| setup.places_of(path));
            let written: Vec<_> = legs
                .iter()
                .flat_map(|leg| &leg.protected)
                .map(|written| written.path.clone())
                .chain(promised)
                .collect();
            let typos = setup.file.protect.iter().filter(|(path, _)| {
                setup.places_of(path).iter().all(|place| {
                    !place.exists() && !written.iter().any(|path| path.starts_with(place))
                })
            });
            self.failures.extend(typos.map(|(path, _)| {
                format!(
                    "the protected {} neither exists nor was written, so it may be mistyped",
                    setup.show(path)
                )
            }));
        }
        Self { legs, ..self }
    }

    /// `passed`, `failed` or `refused`.
    pub fn verdict(&self) -> &'static str {
        ["passed", "failed", "refused"][usize::from(self.exit_code())]
    }

    /// The exit code of `hardpan gate`.
    pub fn exit_code(&self) -> u8 {
        let has_failed = !self.failures.is_empty() || !self.legs.iter().all(LegReport::has_passed);
        if self.refusals.is_empty() { has_failed.into() } else { 2 }
    }
}
