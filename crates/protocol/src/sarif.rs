//! The part of SARIF 2.1.0 that `hardpan audit --sarif` prints. OASIS publishes its schema.

use serde::Serialize;

/// A SARIF file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Log {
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
pub struct Rule {
    /// The check's name.
    pub id: &'static str,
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
}

/// A file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ArtifactLocation {
    /// A reference relative to the workspace, or a `file:` URI for a path outside it.
    pub uri: String,
}
