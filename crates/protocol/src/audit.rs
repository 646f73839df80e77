//! The output of `hardpan audit --json`.

use serde::Serialize;
use serde_json::Value;

use crate::path::PathFields;
#[cfg(test)]
use crate::schemas::Schema;
use crate::why::Reference;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Audit>("audit")]
}

/// What a run could write, and what that could widen.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Audit {
    /// The paths that a run can write.
    pub writable: Vec<Writable>,
    /// The tools that may be called.
    pub tools: Vec<Tool>,
    /// The entries of `deny` in `[calls]`.
    pub denied_tools: Vec<DeniedTool>,
    /// hardpan's own files, and then the paths that the envelope excludes.
    pub excluded: Vec<Excluded>,
    /// What a run's files and variables lead to outside its grants.
    pub references: Vec<Reference>,
    /// The ways in which a run could widen a later one, the least protected first.
    pub findings: Vec<Finding>,
    /// Whether the audit assumes an envelope that has yet to be trusted.
    pub needs_trust: bool,
}

/// A path that a run can write.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Writable {
    /// The path.
    #[serde(flatten)]
    pub path: PathFields,
    /// Where writes go: `private`, `scratch`, `stage` or `write`.
    pub access: String,
    /// Where the rule that grants it was written.
    pub rule: String,
    /// The scope that the rule belongs to.
    pub scope: String,
}

/// A tool that the envelope declares.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tool {
    /// The tool's name.
    pub name: String,
    /// The command that a call runs, unless only its arguments are checked.
    pub command: Option<Vec<String>>,
    /// The JSON Schema of its arguments.
    pub schema: Value,
    /// Its rate limits, such as `20/h`. All of them apply.
    pub max_calls: Vec<String>,
    /// Where it was declared.
    pub rule: String,
}

/// Tools that cannot be called, whatever lists them.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeniedTool {
    /// A tool's name, or a glob.
    pub name: String,
    /// Where it was denied.
    pub rule: String,
}

/// One of hardpan's own files, or a path or glob that the envelope excludes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Excluded {
    /// The path.
    #[serde(flatten)]
    pub path: PathFields,
    /// What is kept there, or what the envelope's rule does.
    pub what: String,
    /// The rule's key: `hide`, `deny_write`, `hold` or `reserved`. Null for hardpan's own files.
    pub key: Option<String>,
    /// Where the rule was written. Null for hardpan's own files.
    pub rule: Option<String>,
    /// The scope that the rule belongs to.
    pub scope: String,
}

/// One way in which a run could widen a later one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    /// The name of the check that found it.
    pub rule: String,
    /// What hardpan does about it: `prevented`, `held`, `detected only` or `open`.
    pub protection: String,
    /// The path that it is about, if it is about one.
    pub path: Option<String>,
    /// The exact bytes of `path`. Absent if it is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_bytes: Option<Vec<u8>>,
    /// What was found, for a person.
    pub message: String,
    /// How to close it, if there is a way.
    pub fix: Option<String>,
    /// Where the rule that causes it was written, if one does.
    pub origin: Option<String>,
}
