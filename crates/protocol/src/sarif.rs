//! The part of SARIF 2.1.0 that `hardpan audit --sarif` prints. OASIS publishes its schema.
//!
//! It has every property that GitHub's code scanning requires.

use serde::Serialize;

/// A SARIF file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Log {
    /// The address of SARIF's JSON Schema.
    #[serde(rename = "$schema")]
    pub schema: &'static str,
    /// The version of SARIF.
    pub version: &'static str,
    /// The analyses in the file. An audit is one.
    pub runs: Vec<Run>,
}

/// One analysis by one tool.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Run {
    /// The tool that made it.
    pub tool: Tool,
    /// What it found.
    pub results: Vec<Finding>,
    /// What hardpan says beyond SARIF's own fields.
    pub properties: Properties,
}

/// What hardpan says beyond SARIF's own fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Properties {
    /// A sentence that says what no grant lets a run change.
    pub excluded: &'static str,
    /// How many of the best protected findings were left out, to keep within code scanning's limit.
    pub omitted: usize,
}

/// An analysis tool.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tool {
    /// Its main program.
    pub driver: Driver,
}

/// An analysis tool's main program.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Driver {
    /// The program's name.
    pub name: &'static str,
    /// The program's version.
    pub version: &'static str,
    /// The checks that found something.
    pub rules: Vec<Rule>,
}

/// A check.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    /// The check's name.
    pub id: &'static str,
    /// What it finds, as a title.
    pub short_description: Message,
    /// Why that matters.
    pub full_description: Message,
    /// What to do about it.
    pub help: Message,
}

/// A finding, which SARIF calls a result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// The name of the check that found it.
    pub rule_id: &'static str,
    /// `error`, `warning` or `note`.
    pub level: &'static str,
    /// What was found.
    pub message: Message,
    /// Where it was found.
    pub locations: Vec<Location>,
    /// What identifies it from one audit to the next.
    pub partial_fingerprints: Fingerprints,
}

/// What identifies a finding from one audit to the next.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fingerprints {
    /// A hash of what the finding is about, and a count among those that share it. Code scanning uses
    /// no other fingerprint.
    pub primary_location_line_hash: String,
}

/// A message for a person.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Message {
    /// The message, as plain text.
    pub text: String,
}

/// Where something was found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Location {
    /// Its place among the files.
    pub physical_location: PhysicalLocation,
}

/// A place among the files.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PhysicalLocation {
    /// The file.
    pub artifact_location: ArtifactLocation,
    /// The place in the file.
    pub region: Region,
}

/// A stretch of a file. Lines and columns are counted from 1.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Region {
    /// The line of its first character.
    pub start_line: usize,
    /// The column of its first character.
    pub start_column: usize,
    /// The line of its last character.
    pub end_line: usize,
    /// The column after its last character.
    pub end_column: usize,
}

/// A file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ArtifactLocation {
    /// A reference relative to the workspace.
    pub uri: String,
}
