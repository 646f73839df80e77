//! The Model Context Protocol over standard streams, in its current revision and those with a handshake.
//!
//! [`serve`] offers the envelope's own tools. [`gateway()`] stands in front of an existing server, and
//! passes on only the calls that the envelope allows. Both read their client through `client`.

mod client;
mod gateway;
mod id;
mod jsonrpc;
mod list_watch;
mod names;
mod periodic;
mod server;
mod tools;

pub use self::gateway::gateway;
pub(crate) use self::names::Names;
pub use self::server::serve;
pub(crate) use self::tools::Asked;

/// The name of the tool that runs a script, and of its entry under `[parts]`.
pub(crate) const SCRIPT_TOOL: &str = "run_script";

/// The most calls that wait their turn.
const MOST_WAITING: usize = 10_000;
/// The most bytes that the calls which wait their turn may have together.
const MOST_WAITING_BYTES: usize = 64 << 20;
