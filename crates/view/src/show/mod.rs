//! The steps that add places to a view. `resolve.rs` has their order.

mod agents;
mod grants;
mod redirects;
mod resolver_files;
mod settings;
mod system;
mod system_settings;
mod toolchains;
