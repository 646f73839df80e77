//! Front ends that put other programs' requests to a [`hardpan::calls::Guard`]. Whatever they read is
//! hostile input.
//!
//! | Module | Speaks to |
//! | --- | --- |
//! | [`mcp`] | An MCP client, as a server of the envelope's tools or in front of another server |
//! | [`hook`] | A coding agent's pre-tool hook |
//! | [`web`] | A browser on loopback |

pub mod hook;
pub mod mcp;
mod strict_json;
pub mod web;

/// The most bytes that one message may have.
const LARGEST_MESSAGE: usize = 16 << 20;
