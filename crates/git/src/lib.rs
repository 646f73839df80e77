//! Reads a repository's layout, config, index, refs and objects, without running git.
//!
//! A repository that a run has written to can name programs for git to execute, so hardpan never
//! starts git. Staged data comes in as bytes or open files; only live files are read by path.
//!
//! | To read | Use |
//! | --- | --- |
//! | Where the git directory of a working tree is | [`Repository`] |
//! | Config files | [`config`] |
//! | `.gitignore` and the other exclude files | [`Ignores`] |
//! | The index | [`Index`] |
//! | Refs and reflogs | [`refs`] and [`reflog`], or [`reftable`] |
//! | Commits, trees and blobs | [`Objects`] |
//!
//! A parser that returns `None` means that git would refuse the input too.

pub mod config;
mod ignore;
mod index;
mod layout;
mod objects;
pub mod reflog;
pub mod refs;
pub mod reftable;
mod tree_entry;

pub use gix_hash::{Kind as Hash, ObjectId};
pub use ignore::Ignores;
pub use index::Index;
pub use layout::{Repository, common_folder, has_git_shape, hash_of};
pub use objects::{Fault, Objects, blob_id};
pub use tree_entry::TreeEntry;
