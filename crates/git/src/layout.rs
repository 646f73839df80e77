//! Where a repository keeps its files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hardpan_host::lookups::noted;
use hardpan_host::{SMALL_FILE, Unreadable, if_present, read_if_present};

use crate::{Hash, config};

/// A live working tree and its git directories, with symlinks resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The top level of the working tree.
    pub worktree: PathBuf,
    /// Git's `$GIT_DIR`, which holds this working tree's `HEAD` and index.
    pub git_folder: PathBuf,
    /// Git's `$GIT_COMMON_DIR`, which holds the objects, branches and config. It differs from
    /// `git_folder` in a linked worktree.
    pub common_folder: PathBuf,
}

impl Repository {
    /// Whether git would take `folder` for the top of a working tree.
    pub fn is_top_level(folder: &Path) -> Result<bool, Unreadable> {
        let dot_git = folder.join(".git");
        let Some(found) = if_present(&dot_git, dot_git.metadata())? else { return Ok(false) };
        if found.is_file() {
            return Ok(true);
        }
        let head = dot_git.join("HEAD");
        Ok(if_present(&head, head.metadata())?.is_some())
    }

    /// The repository whose top level is `worktree`, if there is one.
    ///
    /// A `.git` file or symlink can name any folder. So it counts only if that folder points back, or is
    /// in the working tree anyway. `pointer.rs` deals with the others.
    pub fn at(worktree: &Path) -> Result<Option<Self>, Unreadable> {
        let Some(git_folder) = named_git_folder(worktree)? else { return Ok(None) };
        let repository = Self::with_git_folder(worktree, git_folder);
        let Self { git_folder, common_folder, .. } = &repository;

        let is_own = *git_folder == worktree.join(".git")
            || (common_folder.parent().is_some_and(|above| above.starts_with(worktree))
                && has_git_shape(|name| noted(&git_folder.join(name)).exists()))
            || points_back(git_folder, worktree)?;
        Ok(is_own.then_some(repository))
    }

    pub(crate) fn with_git_folder(worktree: &Path, git_folder: PathBuf) -> Self {
        let common_folder = common_folder(&git_folder).to_owned();
        Self { worktree: worktree.to_owned(), git_folder, common_folder }
    }
}

/// The folder that the `.git` in `worktree` is, or leads to.
pub(crate) fn named_git_folder(worktree: &Path) -> Result<Option<PathBuf>, Unreadable> {
    let dot_git = worktree.join(".git");
    let Some(found) = if_present(&dot_git, dot_git.symlink_metadata())? else { return Ok(None) };
    if found.is_dir() {
        return Ok(Some(dot_git));
    }

    let pointer = if dot_git.is_dir() { None } else { read_path(&dot_git, b"gitdir: ")? };
    let named = pointer.map_or(dot_git, |pointer| worktree.join(pointer));
    let real = if_present(&named, named.canonicalize())?;
    Ok(real.filter(|real| real.is_dir()))
}

/// Whether the live repository at `common_folder` has no working tree, other than linked ones.
pub fn is_bare(common_folder: &Path) -> Result<bool, Unreadable> {
    Ok(config::is_on(&own_settings(common_folder)?, "core", "bare"))
}

/// The settings in a git directory's own files. `core.bare` and `core.worktree` move to the second
/// when sparse checkout is turned on.
fn own_settings(git_folder: &Path) -> Result<Vec<config::Setting>, Unreadable> {
    let mut settings = config::read(&git_folder.join("config"))?;
    settings.extend(config::read(&git_folder.join("config.worktree"))?);
    Ok(settings)
}

/// The working tree that a git directory names in `core.worktree`.
pub(crate) fn named_worktree(git_folder: &Path) -> Result<Option<PathBuf>, Unreadable> {
    let settings = own_settings(git_folder)?;
    let named = config::last(&settings, "core", "worktree");
    Ok(named.map(|named| git_folder.join(OsStr::from_bytes(named))))
}

/// The git directory that `git_folder` is a linked worktree of, or else itself. This goes by the
/// folder's place, since its `commondir` file could name anything.
pub fn common_folder(git_folder: &Path) -> &Path {
    // Whatever can be seen of `git_folder` was reached through `common`, so `exists` can look there.
    if let Some(worktrees) = git_folder.parent()
        && worktrees.ends_with("worktrees")
        && let Some(common) = worktrees.parent()
        && has_git_shape(|name| noted(&common.join(name)).exists())
    {
        return common;
    }
    git_folder
}

/// Whether git takes a folder for a git directory, whatever its name. `has` says whether the folder
/// has a child of a given name.
pub fn has_git_shape(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || (has("objects") && has("refs")))
}

/// The hash function of a repository with these settings.
pub fn hash_of(settings: &[config::Setting]) -> Hash {
    match config::last(settings, "extensions", "objectformat") {
        Some(b"sha256") => Hash::Sha256,
        _ => Hash::Sha1,
    }
}

/// Whether `git_folder` names `worktree` as its working tree. A linked worktree's git directory does
/// so in its `gitdir` file, and a submodule's in `core.worktree`.
fn points_back(git_folder: &Path, worktree: &Path) -> Result<bool, Unreadable> {
    if let Some(pointer) = read_path(&git_folder.join("gitdir"), b"")? {
        return Ok(resolves_to(&git_folder.join(pointer), &worktree.join(".git")));
    }
    Ok(named_worktree(git_folder)?.is_some_and(|named| resolves_to(&named, worktree)))
}

/// Whether `path` is `goal`, once its symlinks are resolved.
fn resolves_to(path: &Path, goal: &Path) -> bool {
    let resolved = match noted(path).parent() {
        // A last name of `.git` is not resolved: it may be the very symlink that led here.
        Some(parent) if path.ends_with(".git") => parent.canonicalize().map(|top| top.join(".git")),
        _ => path.canonicalize(),
    };
    // `goal` can be resolved, so a path that cannot is another one.
    resolved.is_ok_and(|resolved| resolved == goal)
}

/// The path that follows `prefix` in `file`, if there is such a file and it starts so.
fn read_path(file: &Path, prefix: &[u8]) -> Result<Option<PathBuf>, Unreadable> {
    let Some(content) = read_if_present(file, SMALL_FILE)? else { return Ok(None) };
    let Some(path) = content.strip_prefix(prefix) else { return Ok(None) };
    Ok(Some(OsStr::from_bytes(path.trim_ascii_end()).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(path: &Path, content: &str) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    #[test]
    fn a_pointer_counts_only_if_its_folder_points_back() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        for file in ["HEAD", "objects/x", "refs/x", "worktrees/side/HEAD"] {
            write(&top.join("main/.git").join(file), "");
        }
        write(&top.join("main/.git/worktrees/side/gitdir"), "../../../../side/.git\n");
        for worktree in ["side", "stranger"] {
            write(&top.join(worktree).join(".git"), "gitdir: ../main/.git/worktrees/side\r\n");
        }
        let side = Repository::at(&top.join("side")).unwrap().unwrap();
        assert_eq!(side.git_folder, top.join("main/.git/worktrees/side"));
        assert_eq!(side.common_folder, top.join("main/.git"));
        assert_eq!(Repository::at(&top.join("stranger")).unwrap(), None);
    }
}
