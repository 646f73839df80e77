//! The Model Context Protocol over standard streams, in its current revision and those with a handshake.
//!
//! [`serve`] offers the envelope's own tools. [`gateway()`] stands in front of an existing server, and
//! passes on only the calls that the envelope allows.

mod gateway;
mod jsonrpc;
mod schema;
mod script;
mod server;
mod tools;
mod typescript;
mod wire;

pub use self::gateway::gateway;
pub(crate) use self::script::NAME as SCRIPT_TOOL;
pub use self::server::serve;
