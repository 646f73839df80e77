//! Following references: showing what a shown thing leads to, such as the target of a link on `PATH`.
//!
//! Each module here finds one family of references, and hands them to `follow.rs`, which alone decides
//! whether they are shown. `docs/machine.md` has the rules as a user meets them.

mod agents;
mod follow;
mod git;
mod hooks;
mod imports;
mod packages;
mod programs;
mod tool_settings;
mod trail;
mod variables;

pub(crate) use self::git::ConfigFile;
pub(crate) use self::packages::installation_prefix;
pub use self::packages::missing_for_program;
