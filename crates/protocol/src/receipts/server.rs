//! The receipt of a request that an MCP server makes of its client.

use serde::Serialize;

use super::bounded::Text;
use super::{Kind, Request};
use crate::error::Rule;

/// A request of a server's own, such as for sampling. It has no second receipt.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ServerRequest {
    /// The front end that it came through, such as `gateway`.
    pub via: String,
    /// The envelope's hash, unless the envelope cannot be used.
    pub envelope: Option<String>,
    /// What the server asked for.
    pub asked: ServerAsked,
    /// The receipt of the call whose result it came in. Absent if it came by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub during: Option<u64>,
    /// The rule that allows it. Absent if it was refused.
    #[serde(flatten)]
    pub allowed_by: Option<Rule>,
}

impl Request for ServerRequest {
    const KIND: Kind = Kind::Server;
}

/// What a server asked for. The prompt or the form is not logged, and nor is the answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ServerAsked {
    /// The request's method, such as `sampling/createMessage`.
    pub method: Text,
}
