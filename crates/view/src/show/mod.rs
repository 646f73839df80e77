//! The steps that add places to a view. `resolve.rs` has their order.

mod agents;
mod git_settings;
mod grants;
mod pnpm;
mod redirects;
mod resolver_files;
mod settings;
mod ssh_includes;
mod system;
mod system_settings;
mod toolchains;
