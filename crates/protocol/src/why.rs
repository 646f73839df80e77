//! The output of `hardpan why`.

use serde::Serialize;

use crate::path::PathFields;
#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<WhyPath>("why-path"), Schema::of::<WhyHost>("why-host")]
}

/// What a run can do with a path, and the rule behind that.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WhyPath {
    /// The path that was asked about.
    #[serde(flatten)]
    pub path: PathFields,
    /// `absent`, `hidden`, `private`, `read`, `scratch`, `stage` or `write`.
    pub access: String,
    /// What that access means, for a person.
    pub meaning: String,
    /// Where the deciding rule was written.
    pub rule: String,
    /// The scope that the rule belongs to.
    pub scope: String,
    /// What the path controls, if it is a permission source.
    pub source: Option<String>,
    /// The reference that leads to the path, if one does.
    pub reference: Option<Reference>,
    /// Whether the answer assumes an envelope that has yet to be trusted.
    pub needs_trust: bool,
}

/// A path outside a run's grants that one of its files or variables leads to.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Reference {
    /// The file or folder.
    #[serde(flatten)]
    pub path: PathFields,
    /// What it is needed for, for a person.
    pub reason: String,
    /// What leads to it, first to last: a variable, written as `$NAME`, and then files and symlinks.
    pub chain: Vec<String>,
    /// Why a run does not get it, for a person. If this is null, a run can read it.
    pub withheld: Option<String>,
}

/// Whether a run can reach a host, and the rule behind that.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WhyHost {
    /// The host that was asked about.
    pub host: String,
    /// The port that was asked about, if one was.
    pub port: Option<u16>,
    /// Whether the host can be reached.
    pub access: HostAccess,
    /// The ports on which it can be reached.
    pub ports: Vec<u16>,
    /// The answer, for a person.
    pub meaning: String,
    /// Where the deciding rule was written. If several allow it, this is the first.
    pub rule: String,
    /// The scope that the rule belongs to.
    pub scope: String,
    /// The names of the secrets that its requests can have.
    pub secrets: Vec<String>,
    /// The entries of `requests` and `push` that bound it, as they were written.
    pub bounds: Vec<String>,
    /// What to do next, if the host is denied.
    pub next: Option<String>,
    /// Whether the answer assumes an envelope that has yet to be trusted.
    pub needs_trust: bool,
}

/// Whether a run can reach a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum HostAccess {
    /// It can, on at least one port.
    Allowed,
    /// It cannot.
    Denied,
}
