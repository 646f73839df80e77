//! Reads a repository's layout, config, index, refs and objects, without running git.
//!
//! A repository that a run has written to can name programs for git to execute, so hardpan never
//! starts git. Staged data comes in as bytes or open files; only live files are read by path.
//!
//! | To read | Use |
//! | --- | --- |
//! | Where the git directory of a working tree is | [`Repository`] |
//! | Config files | [`config`] |
//! | The settings that git goes by in a repository | [`settings_in_effect`], [`WorktreeSettings`] |
//! | `.gitignore` and the other exclude files | [`Ignores`] |
//! | `text` and `eol` in `.gitattributes` | [`LineEndings`] |
//! | The index | [`Index`] |
//! | Refs and reflogs | [`refs`] and [`reflog`], or [`reftable`] |
//! | Commits, trees and blobs | [`Objects`], and [`NewObjects`] to make more |
//!
//! A parser that returns `None` means that git would refuse the input too.

mod conditions;
pub mod config;
mod extensions;
mod head;
mod ignore;
mod in_effect;
mod index;
mod layout;
mod line_endings;
mod objects;
mod pattern;
mod pointer;
mod preferences;
pub mod reflog;
pub mod refs;
pub mod reftable;
mod tree_entry;
mod worktree_settings;

pub use extensions::unsupported_setting;
pub use gix_hash::{Kind as Hash, ObjectId};
pub use ignore::Ignores;
pub use in_effect::{SettingInEffect, settings_in_effect};
pub use index::Index;
pub use layout::{Repository, common_folder, has_git_shape, hash_of, is_bare};
pub use line_endings::{Conversion, LineEndings};
pub use objects::{Fault, NewObjects, ObjectCache, Objects, blob_id, is_safe_in_tree};
pub use preferences::{Identities, identities, pager};
pub use tree_entry::TreeEntry;
pub use worktree_settings::WorktreeSettings;
