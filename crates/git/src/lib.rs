//! Reads a repository's layout, config, index, refs and objects, without running git.
//!
//! A repository that a run has written to can name programs for git to execute, so hardpan never
//! starts git. Staged data comes in as bytes or open files; only live files are read by path.

pub mod config;
pub mod glob;
mod history;
mod ignore;
mod index;
mod layout;
mod objects;
pub mod reflog;
pub mod refs;
pub mod reftable;

pub use gix_hash::{Kind as Hash, ObjectId};
pub use hardpan_host::{
    LARGE_FILE, SMALL_FILE, Unreadable, first_entries, if_present, is_absent, read_if_present,
    read_small,
};
pub use history::TreeEntry;
pub use ignore::Ignores;
pub use index::Index;
pub use layout::{Repository, common_folder, has_git_shape, hash_of};
pub use objects::{Fault, Objects, blob_id};
