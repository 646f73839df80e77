//! Git repositories in a stage.
//!
//! A repository's refs, objects and index only make sense together, and two versions of the same
//! state need not have the same files: `git gc` rewrites most of them and changes nothing. So a git
//! directory is not reviewed or adopted file by file, but as one change, by what it means:
//!
//! - **Objects** are only ever added. A live one is never changed or deleted, since a commit that was
//!   made meanwhile may need it.
//! - **A ref** is adopted as `git push --force-with-lease` would push it: only if the live ref is still
//!   what the run started from. That value is the ref's *base*.
//! - **The index, reflogs and the list of stashes** are merged with the live ones.
//! - **Config and hooks** can run programs, so they are reviewed as ordinary files.
//!
//! All of this is done without running git, which would obey the staged config.
//!
//! # Words
//!
//! | Word | Meaning |
//! | --- | --- |
//! | `common_folder` | Git's `$GIT_COMMON_DIR`, usually `.git`. A repository is known by this path |
//! | `git_folder` | Git's `$GIT_DIR`, with one working tree's `HEAD` and index: the common folder, or `worktrees/NAME` in it |
//! | a ref's `path` | The path that it would have as a loose file, such as `/x/.git/refs/heads/main`, even if it is packed or in a reftable |
//! | a ref's value | The content of that file: an object's id, or `ref: NAME` |
//! | a file's `name` | Its path from the top of the working tree, as in a tree or the index |
//!
//! # Reading order
//!
//! 1. **What a git directory holds.** `layout` says what each path is for. `ref_files` reads the files
//!    that hold refs, and `refs` parses them. `objects` opens the live and staged objects.
//! 2. **Before a run.** `starting_refs` and `starting_commits` keep what the run starts from.
//!    `reftable_copy`, `skip_worktree` and `lent_index` prepare what it sees.
//!    While it is going, `ref_flow` works out which refs it is to see.
//! 3. **After a run.** `repositories` finds the git directories that it changed. `scan` turns their
//!    changed files into changed refs, and into the `record` that the manifest stores.
//! 4. **Review and adoption.** `repository` shows a repository's change, finds its conflicts, and plans
//!    its adoption. `ref_edits` turns changed refs into a reftable. `walk_cache` keeps what long walks
//!    through history have found.
//! 5. **Undo.** Most of an adoption is undone as plain files. `reftable_undo` is the exception, and
//!    `ref_reversal` takes back a whole series of adoptions.

mod dependent_file;
mod layout;
mod lent_index;
mod lock;
mod objects;
mod record;
mod ref_edits;
mod ref_files;
mod ref_flow;
mod ref_reversal;
mod refs;
mod reftable_copy;
mod reftable_undo;
mod repositories;
mod repository;
mod resolution;
mod scan;
mod skip_worktree;
mod starting_commits;
mod starting_refs;
mod walk_cache;

pub(crate) use self::dependent_file::{DependentFile, StaysStaged};
pub(crate) use self::layout::{
    Role, git_folder_of, git_folders, has_lock_file, is_git_directory, is_named_by_git, role,
};
pub(crate) use self::lent_index::lend_index;
pub(crate) use self::lock::{LONGEST_LOCK_WAIT, wait_for_lock};
pub(crate) use self::record::{Discarded, RepositoryRecord, StoredId};
pub(crate) use self::ref_flow::{RefFile, RefFlow};
pub(crate) use self::ref_reversal::RefReversal;
pub(crate) use self::reftable_copy::copy_stacks;
pub(crate) use self::reftable_undo::ReftableUndo;
pub(crate) use self::repositories::Repositories;
pub use self::repository::{Branch, Commit, History, NewBranch, NoRebase, RebasePlan};
pub(crate) use self::repository::{RebasedBase, Repository, describe_commits};
pub use self::resolution::Resolution;
pub(crate) use self::scan::{migrate, scan_repositories};
pub(crate) use self::skip_worktree::{replace_index, set_skipped, to_skip, with_skipped};
pub(crate) use self::starting_commits::StartingCommits;
pub(crate) use self::starting_refs::StartingRefs;
