//! The report of `hardpan gate --json` and `--report`.

use serde::Serialize;

use crate::change::CensusEntry;
use crate::path::PathFields;
use crate::run::{End, Hint};
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<GateReport>("gate")]
}

/// What a gate found, as a record that can be checked later.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    /// The legs that did not run, in the order of the gate's file.
    pub left_out: Vec<LeftOut>,
    /// Each protected path before the first leg and after the last. This is empty if no leg ran.
    pub witnesses: Vec<Witness>,
    /// When the gate began, in RFC 3339.
    pub started: String,
    /// How many seconds it took.
    pub duration: f64,
    /// The number of its first receipt.
    pub receipt: u64,
}

/// A leg that did not run.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LeftOut {
    /// The leg's name.
    pub name: String,
    /// What left it out: `filter`, `shard`, or a `refusal` that came before its turn.
    pub reason: String,
}

/// A protected path at the two ends of a gate.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Witness {
    /// Where the path is.
    #[serde(flatten)]
    pub path: PathFields,
    /// What was there before the first leg, if anything.
    pub before: Option<Seen>,
    /// What was there after the last leg and any restore, if anything.
    pub after: Option<Seen>,
}

/// A live file or folder at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Seen {
    /// The SHA-256 of a file's bytes or a symlink's target. For a folder, what is hashed is each entry's
    /// relative path, a NUL, its own hash and a newline, in the order of a sorted walk.
    pub sha256: String,
    /// Its own size in bytes.
    pub size: u64,
    /// Its own mtime, in RFC 3339 with nanoseconds.
    pub mtime: String,
    /// Its own ctime, in RFC 3339 with nanoseconds.
    pub ctime: String,
}

/// One run of a leg's command.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunRecord {
    /// The number of its first receipt.
    pub receipt: u64,
    /// How many seconds it took, with the start and the end of its sandbox.
    pub duration: f64,
    /// The SHA-256 of its subject when it last opened that, unless it never did.
    pub subject_sha256: Option<String>,
    /// Its standard output, unless that went straight to the caller's.
    pub stdout: Option<OutputDigest>,
    /// Its standard error, unless that went straight to the caller's.
    pub stderr: Option<OutputDigest>,
    /// The names of the processes that hardpan ended: at the time limit, or after the command.
    pub killed: Vec<String>,
}

/// What a run printed on one stream.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OutputDigest {
    /// The SHA-256 of what was kept, in hexadecimal.
    pub sha256: String,
    /// How many bytes were kept.
    pub bytes: usize,
    /// Whether the run printed more than that.
    pub cut: bool,
}

/// A file as it was when the gate began.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    /// How many seconds all of its runs took, with their witnesses.
    pub duration: f64,
    /// Its first run, unless that never started.
    pub run: Option<RunRecord>,
    /// The run of its `same_as`, if that was made.
    pub same_as: Option<RunRecord>,
    /// With `--explain`, what its runs looked for and were not given.
    pub hints: Option<Vec<Hint>>,
}

/// A path that a leg wrote.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LegWrite {
    /// The write, as a run's census has it.
    #[serde(flatten)]
    pub entry: CensusEntry,
    /// Whether the path is, or is in, a protected one.
    pub protected: bool,
}
