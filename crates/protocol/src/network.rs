//! The hosts that a run reached or was refused.

use schemars::JsonSchema;
use serde::Serialize;

/// All the allowed connections or lookups with one host and port.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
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
}

/// All the refused connections or lookups with one host and port.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct RefusedHost {
    /// The host, as the run named it.
    pub host: String,
    /// The port. A lookup has none.
    pub port: Option<u16>,
    /// How many connections or lookups there were.
    pub count: u64,
    /// The key of the rule that refused them.
    pub rule: String,
    /// What the rule forbids, for a person.
    pub reason: String,
    /// What to do next.
    pub next: String,
}
