//! The steps that take access away again. `resolve.rs` has their order.
//!
//! `rules` finds the live paths that the envelope's restrictions name, and hands them to `hide` or
//! `write_protect`. `write_grants` protects what no `write` grant may reach.

mod closed_folders;
mod hard_links;
mod hide;
mod login_folders;
mod own_files;
mod replace;
mod rules;
pub(crate) mod shared_history;
mod write_grants;
mod write_protect;
