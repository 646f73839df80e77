//! The hosts that a run reached or was refused, and the output of `hardpan allow`.

use serde::Serialize;

#[cfg(test)]
use crate::schemas::Schema;

#[cfg(test)]
pub(crate) fn schemas() -> Vec<Schema> {
    vec![Schema::of::<Allowed>("allow")]
}

/// All the allowed connections or lookups with one host and port.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Connection {
    /// The host, as the run named it.
    pub host: String,
    /// The port. A lookup has none.
    pub port: Option<u16>,
    /// Whether the connections came from outside, to a published port.
    pub inbound: bool,
    /// How many connections or lookups there were.
    pub count: u64,
    /// How many bytes the run sent.
    pub sent: u64,
    /// How many bytes the run received.
    pub received: u64,
    /// The cause of the last failure, if any of them failed.
    pub failure: Option<String>,
    /// If this is there, the entry counts the requests that got the secret with this name, and no bytes.
    /// Absent otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

/// All the refused connections or lookups with one host and port.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RefusedHost {
    /// The host, as the run named it.
    pub host: String,
    /// The port. A lookup has none.
    pub port: Option<u16>,
    /// The method and path, if single requests were refused. Absent otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// How many connections, lookups or requests there were.
    pub count: u64,
    /// The key of the rule that refused them.
    pub rule: String,
    /// What the rule forbids, for a person.
    pub reason: String,
    /// What to do next.
    pub next: String,
}

/// What a run that is going has been refused.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeniedSoFar {
    /// What it was, and why.
    #[serde(flatten)]
    pub refused: RefusedHost,
    /// Whether the user has allowed the host since.
    pub allowed_since: bool,
}

/// A host that a connection is waiting for, in a run that asks.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WaitingHost {
    /// The host, as the run named it.
    pub host: String,
    /// The port.
    pub port: u16,
    /// How much longer the connection waits.
    pub seconds_left: u64,
}

/// A host that has been allowed or taken back.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Allowed {
    /// The host, as it was given.
    pub host: String,
    /// Whether it was allowed. Otherwise it was taken back.
    pub allowed: bool,
    /// The stage of the run that this has reached, if one was going.
    pub stage: Option<String>,
    /// How many of that run's connections were closed.
    pub closed: usize,
    /// The envelope's file, if that was changed.
    pub saved: Option<String>,
    /// Whether that file has other changes that wait for `hardpan trust`.
    pub needs_trust: bool,
}
