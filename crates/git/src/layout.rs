//! Where a repository keeps its files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::{Hash, config};
use hardpan_host::{SMALL_FILE, Unreadable, if_present, read_if_present};

/// A live working tree and its git directories, with links resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The top level of the working tree.
    pub worktree: PathBuf,
    /// Holds this working tree's `HEAD` and index.
    pub git_folder: PathBuf,
    /// Holds the objects, branches and config. It differs from `git_folder` in a linked worktree.
    pub common_folder: PathBuf,
}

impl Repository {
    /// Whether git would take `folder` for the top of a working tree.
    pub fn is_top_level(folder: &Path) -> Result<bool, Unreadable> {
        let dot_git = folder.join(".git");
        let Some(found) = if_present(&dot_git, dot_git.metadata())? else { return Ok(false) };
        let head = dot_git.join("HEAD");
        Ok(found.is_file() || if_present(&head, head.metadata())?.is_some())
    }

    /// The repository whose top level is `worktree`, if there is one.
    ///
    /// A `.git` file or link can name any folder, so it counts only if that folder points back.
    pub fn at(worktree: &Path) -> Result<Option<Self>, Unreadable> {
        let mut git_folder = worktree.join(".git");
        let Some(found) = if_present(&git_folder, git_folder.symlink_metadata())? else {
            return Ok(None);
        };
        if !found.is_dir() {
            if let Some(pointer) = read_path(&git_folder, b"gitdir: ")? {
                git_folder = worktree.join(pointer);
            }
            match if_present(&git_folder, git_folder.canonicalize())? {
                Some(named) if points_back(&named, worktree)? => git_folder = named,
                _ => return Ok(None),
            }
        }
        let common_folder = common_folder(&git_folder).to_owned();
        Ok(Some(Self { worktree: worktree.to_owned(), git_folder, common_folder }))
    }
}

/// The git directory that `git_folder` is a linked worktree of, or else itself. This goes by the
/// folder's place, since its `commondir` file could name anything.
pub fn common_folder(git_folder: &Path) -> &Path {
    let worktrees = git_folder.parent().filter(|parent| parent.ends_with("worktrees"));
    let common = worktrees.and_then(Path::parent);
    // Whatever can be seen of `git_folder` was reached through `common`, so `exists` can look there.
    common.filter(|common| has_git_shape(|name| common.join(name).exists())).unwrap_or(git_folder)
}

/// Whether a folder with these children is one that git takes for a git directory, by any name.
pub fn has_git_shape(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

/// The hash function of a repository with these settings.
pub fn hash_of(settings: &[config::Setting]) -> Hash {
    match config::last(settings, "extensions", "objectformat") {
        Some(b"sha256") => Hash::Sha256,
        _ => Hash::Sha1,
    }
}

fn points_back(git_folder: &Path, worktree: &Path) -> Result<bool, Unreadable> {
    let leads_to = |path: &Path, goal: &Path| {
        // The last name is not resolved: it may be the very link that led here.
        let path = git_folder.join(path);
        let resolved = match path.file_name().zip(path.parent()) {
            Some((name, parent)) if name == ".git" => {
                parent.canonicalize().map(|top| top.join(name))
            }
            _ => path.canonicalize(),
        };
        // `goal` can be resolved, so a path that cannot is another one.
        resolved.is_ok_and(|resolved| resolved == goal)
    };
    if let Some(pointer) = read_path(&git_folder.join("gitdir"), b"")? {
        return Ok(leads_to(&pointer, &worktree.join(".git")));
    }
    // A submodule's `core.worktree` moves to the second file when sparse checkout is turned on.
    for file in ["config", "config.worktree"] {
        let settings = config::read(&git_folder.join(file))?;
        let named = config::last(&settings, "core", "worktree");
        if named.is_some_and(|named| leads_to(Path::new(OsStr::from_bytes(named)), worktree)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read_path(file: &Path, prefix: &[u8]) -> Result<Option<PathBuf>, Unreadable> {
    let Some(content) = read_if_present(file, SMALL_FILE)? else { return Ok(None) };
    Ok(content.strip_prefix(prefix).map(|path| OsStr::from_bytes(path.trim_ascii_end()).into()))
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
