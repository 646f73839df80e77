//! The caller's side of a sandbox. `sandbox` has the operations, and the other files serve it.

mod capture;
pub(crate) mod client;
pub(crate) mod detach;
mod foreground;
pub(crate) mod joiner;
pub(crate) mod launcher;
pub(crate) mod monitor;
pub(crate) mod mounts;
pub(crate) mod network;
pub(crate) mod prefork;
pub(crate) mod sandbox;
mod supervisor;
pub(crate) mod teardown;
