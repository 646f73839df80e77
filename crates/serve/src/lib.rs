//! Front ends that put other programs' requests to a [`hardpan::calls::Guard`]. Whatever they read is
//! hostile input.
//!
//! | Module | Speaks to |
//! | --- | --- |
//! | [`mcp`] | An MCP client, as a server of the envelope's tools or in front of another server |
//! | [`hook`] | A coding agent's pre-tool hook |
//! | [`rpc`] | An SDK, for which it does all that the library can |
//! | [`web`] | A browser on loopback |

pub mod hook;
pub mod mcp;
mod outline;
pub mod rpc;
mod strict_json;
pub mod web;
mod wire;

/// The most bytes that one message may have, except in `rpc`.
const LARGEST_MESSAGE: usize = 16 << 20;

// The error codes that JSON-RPC defines.
pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const METHOD_NOT_FOUND: i32 = -32601;
pub(crate) const INVALID_PARAMS: i32 = -32602;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
