//! The report of `hardpan gate --json` and `--report`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::Schema;
use crate::change::CensusEntry;
use crate::path::PathFields;
use crate::run::End;

pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<GateReport>("gate")]
}

/// What a gate found. It has no times or temporary names, so that equal runs give equal reports.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct GateReport {
    /// `passed`, `failed` or `refused`.
    pub verdict: String,
    /// The program under test, if the gate names one that can be read.
    pub subject: Option<Fingerprint>,
    /// The gate's file, if it has one.
    pub gate: Option<Fingerprint>,
    /// The protected paths, with symlinks followed.
    pub protected: Vec<String>,
    /// The legs that ran.
    pub legs: Vec<LegReport>,
    /// How many of those legs passed.
    pub passed: usize,
    /// How many of those legs did not pass.
    pub failed: usize,
    /// How many of those legs had their writes to protected paths redirected.
    pub redirected: usize,
    /// How many of those legs had the protected paths read-only.
    pub read_only: usize,
    /// How many of those legs could write the live protected paths.
    pub unfenced: usize,
    /// How many legs were refused, before or after running.
    pub refused: usize,
    /// Why the gate is refused, as sentences for a person.
    pub refusals: Vec<String>,
    /// Why the gate fails, apart from its legs' own failures.
    pub failures: Vec<String>,
    /// The live paths that the witness saw change.
    pub live_delta: Vec<String>,
}

/// A file as it was when the gate began.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Fingerprint {
    /// Where the file is.
    #[serde(flatten)]
    pub path: PathFields,
    /// The SHA-256 of its bytes, in hexadecimal.
    pub sha256: String,
    /// How many lines it has.
    pub lines: usize,
    /// How many bytes it has.
    pub bytes: usize,
}

/// What one leg did.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LegReport {
    /// The leg's name.
    pub name: String,
    /// What it found at the protected paths: `redirected`, `read-only` or `unfenced`.
    pub fence: String,
    /// Whether it met every check, and no live change refused it.
    pub passed: bool,
    /// How its first run ended, unless that never started.
    pub outcome: Option<End>,
    /// What its first run wrote: the protected paths first, and then the others.
    pub census: Vec<LegWrite>,
    /// The checks that it failed, as sentences for a person.
    pub failures: Vec<String>,
    /// What is worth knowing, and decides nothing.
    pub notes: Vec<String>,
    /// If it failed, the last 16 KiB of its standard output. Otherwise this is empty.
    pub stdout: String,
    /// If it failed, the last 16 KiB of its standard error. Otherwise this is empty.
    pub stderr: String,
    /// If it was repeated, whether every run ended the same and printed the same.
    pub repeats_agree: Option<bool>,
    /// The name of its stage, if `--keep` kept that.
    pub stage: Option<String>,
}

/// A path that a leg wrote.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LegWrite {
    /// The write, as a run's census has it.
    #[serde(flatten)]
    pub entry: CensusEntry,
    /// Whether the path is, or is in, a protected one.
    pub protected: bool,
}
