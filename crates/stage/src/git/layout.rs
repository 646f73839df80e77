//! What each path in a git directory is for. Git's own account is in `gitrepository-layout(5)`.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_git::has_git_shape;

use crate::error::naming;
use crate::files::Tree;

pub(super) const BRANCHES: &str = "refs/heads";
pub(super) const REMOTES: &str = "refs/remotes";
pub(super) const PACKED_REFS: &str = "packed-refs";
/// The ref that names the newest stash.
pub(super) const STASH: &str = "refs/stash";
/// The reflog of that ref, which is git's only list of the older stashes.
pub(super) const STASH_LOG: &str = "logs/refs/stash";
/// The folder with a stack of reftables. Each working tree has one of its own.
pub(super) const REFTABLES: &str = "reftable";
pub(super) const TABLE_LIST: &str = "reftable/tables.list";

/// What a path in a git directory is for, which decides how it is merged with the live one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// A loose object, a pack, or a folder for them. Also the shared part of a split index, which is
    /// likewise named by its content.
    Object,
    /// A lock, a temporary file, or a cache that git rebuilds. It is never kept.
    Temporary,
    /// A loose ref, `HEAD`, or a folder for them.
    Ref,
    PackedRefs,
    /// A reftable, the list of them, or their folder.
    Reftable,
    /// A reflog, or a folder for them.
    Reflog,
    Index,
    /// A note of what git last did, such as `ORIG_HEAD`. If both sides wrote it, the live one stays.
    LastCommand,
    /// What a person edits, such as the config or a hook. It is reviewed as an ordinary file.
    Settings,
    /// Anything else, such as the state of a rebase. If both sides wrote it, that is a conflict.
    Other,
}

/// The role of `path`, which is in `common_folder`.
///
/// This does not decide what is held. The envelope is asked about every path, whatever its role.
pub(crate) fn role(common_folder: &Path, path: &Path) -> Role {
    match &names_below(common_folder, path)[..] {
        [.., last] if last.ends_with(b".lock") => Role::Temporary,
        [b"gc.pid" | b"gc.log"] => Role::Temporary,
        [b"objects", names @ ..] => role_in_objects(names),
        [b"packed-refs"] => Role::PackedRefs,
        // `git init` copies these from its template, and git never runs them.
        [b"hooks", name] if name.ends_with(b".sample") => Role::Other,
        [b"hooks", _, ..] | [b"config"] | [b"info", b"attributes"] => Role::Settings,
        [b"worktrees", _, names @ ..] | names => role_in_git_folder(names),
    }
}

fn role_in_objects(names: &[&[u8]]) -> Role {
    match names {
        [] | [b"pack" | b"info"] => Role::Object,
        [b"pack", name] if is_pack_file(name) => Role::Object,
        // A loose object's id is split after two digits. A SHA-1 has 40, and a SHA-256 has 64.
        [start] if is_hex(start, 2) => Role::Object,
        [start, rest] if is_hex(start, 2) && (is_hex(rest, 38) || is_hex(rest, 62)) => Role::Object,
        [b"info", b"alternates" | b"http-alternates"] => Role::Settings,
        _ => Role::Temporary,
    }
}

/// The role of a path that each working tree can have for itself.
fn role_in_git_folder(names: &[&[u8]]) -> Role {
    match names {
        [b"HEAD"] | [b"refs", ..] => Role::Ref,
        [b"reftable", ..] => Role::Reftable,
        [b"logs", ..] => Role::Reflog,
        [b"index"] => Role::Index,
        [name] if is_shared_index(name) => Role::Object,
        [b"config.worktree"] => Role::Settings,
        [b"COMMIT_EDITMSG" | b"ORIG_HEAD" | b"FETCH_HEAD" | b"AUTO_MERGE" | b"REBASE_HEAD"]
        | [b"info", b"refs"] => Role::LastCommand,
        _ => Role::Other,
    }
}

/// Whether git replaces `path`, which is in `common_folder`, by renaming a lock file over it.
pub(crate) fn has_lock_file(common_folder: &Path, path: &Path) -> bool {
    match role(common_folder, path) {
        Role::Index | Role::Ref | Role::PackedRefs | Role::Reftable => true,
        Role::Settings => path.ends_with("config") || path.ends_with("config.worktree"),
        Role::Object | Role::Temporary | Role::Reflog | Role::LastCommand | Role::Other => false,
    }
}

/// Whether git could have given the name `path` to a ref, a reflog or a reftable of its own.
pub(crate) fn is_named_by_git(common_folder: &Path, path: &Path) -> bool {
    let names = names_below(common_folder, path);
    // No part of a ref's name starts with a dot. See `git-check-ref-format(1)`.
    if names.iter().any(|name| name.starts_with(b".")) {
        return false;
    }
    let ([b"worktrees", _, names @ ..] | names) = &names[..];
    match names {
        [b"logs", first, ..] => matches!(*first, b"HEAD" | b"refs"),
        [b"reftable", .., last] => *last == b"tables.list" || last.ends_with(b".ref"),
        _ => true,
    }
}

/// Whether a file in a git folder is the part of a split index that several versions of it share.
pub(super) fn is_shared_index(name: &[u8]) -> bool {
    name.strip_prefix(b"sharedindex.").is_some_and(|id| is_hex(id, 40) || is_hex(id, 64))
}

fn is_hex(name: &[u8], length: usize) -> bool {
    name.len() == length && name.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Whether a file in `objects/pack` is a pack, or a companion that git cannot do without.
fn is_pack_file(name: &[u8]) -> bool {
    const ENDINGS: [&str; 5] = [".pack", ".idx", ".keep", ".promisor", ".mtimes"];
    // `git repack` gives a new pack a name that starts with `.tmp`, until it is complete.
    !name.starts_with(b".") && ENDINGS.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

/// The names that lead from `common_folder` down to `path`.
pub(super) fn names_below<'a>(common_folder: &Path, path: &'a Path) -> Vec<&'a [u8]> {
    path.iter().skip(common_folder.iter().count()).map(OsStrExt::as_bytes).collect()
}

/// Whether git would take `folder` in `tree` for a git directory.
pub(crate) fn is_git_directory(tree: &Tree, folder: &Path) -> bool {
    has_git_shape(|name| tree.has(&folder.join(name)))
}

/// The folders in `tree` that can hold a working tree's `HEAD`: that of each linked worktree, and
/// then `common_folder`.
pub(crate) fn git_folders(tree: &Tree, common_folder: &Path) -> io::Result<Vec<PathBuf>> {
    let worktrees = common_folder.join("worktrees");
    let mut folders = Vec::new();
    if tree.stat(&worktrees)?.is_some_and(|stat| stat.is_folder()) {
        folders = tree.children(&worktrees).map_err(naming(&worktrees))?;
    }
    folders.push(common_folder.to_owned());
    Ok(folders)
}

/// The folder that `path` belongs to: that of a linked worktree, or else `common_folder`.
pub(crate) fn git_folder_of<'a>(common_folder: &Path, path: &'a Path) -> &'a Path {
    let worktrees = common_folder.join("worktrees");
    let is_git_folder =
        |above: &&Path| *above == common_folder || above.parent() == Some(&worktrees);
    path.ancestors().skip(1).find(is_git_folder).unwrap_or(path)
}

/// The name that git knows the ref at `path` by, such as `HEAD` or `refs/heads/main`.
pub(super) fn ref_name<'a>(common_folder: &Path, path: &'a Path) -> &'a [u8] {
    let git_folder = git_folder_of(common_folder, path);
    path.strip_prefix(git_folder).unwrap_or(path).as_os_str().as_bytes()
}

/// The folder that has the stack, if `path` is placed like a reftable or a list of them.
pub(super) fn owner_of_table(path: &Path) -> Option<&Path> {
    path.parent().filter(|parent| parent.ends_with(REFTABLES))?.parent()
}
