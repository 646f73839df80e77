//! Keeps git from taking a file that is hidden or set aside for one that was changed or deleted.
//!
//! For the length of a run, the index that it sees has the `skip-worktree` bit on each such file. So
//! `git add -A` and `git commit -a` leave the file as the index has it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hardpan_git::Repository;
use hardpan_host::LARGE_FILE;
use rustix::fs::RenameFlags;

use crate::Stage;
use crate::files::{FileStat, Kind, Tree, as_joined_index};
use crate::path_map::PathSet;

/// The files at or in the `unseen` paths that the run's index tracks, and does not skip already.
pub(crate) fn to_skip(stage: &Stage, live: &Tree, unseen: &[PathBuf]) -> io::Result<PathSet> {
    let mut files = PathSet::default();
    let Some(repository) = &stage.project.repository else { return Ok(files) };

    let index_path = repository.git_folder.join("index");
    let staged =
        if stage.has_own_index() { Some(stage.tree().map_err(io::Error::other)?) } else { None };
    let source = staged.as_ref().unwrap_or(live);
    let content = source.read(&index_path, LARGE_FILE)?.unwrap_or_default();
    let Some(index) = as_joined_index(&index_path, &content, &[live, source]) else {
        return Ok(files);
    };

    for top in unseen.iter().filter_map(|path| name_in(repository, path)) {
        for name in index.paths_within(top) {
            if index.entry(name).is_some() && !index.is_skipped(name) {
                files.insert(repository.worktree.join(OsStr::from_bytes(name)), ());
            }
        }
    }
    Ok(files)
}

/// Sets or clears the bit on these files, in the index in the stage's `tree`.
pub(crate) fn set_skipped(
    stage: &Stage,
    tree: &Tree,
    files: &PathSet,
    is_skipped: bool,
) -> io::Result<()> {
    let Some(repository) = &stage.project.repository else { return Ok(()) };
    if files.is_empty() {
        return Ok(());
    }

    let live = Tree::live()?;
    let index_path = repository.git_folder.join("index");
    // To set the bit, the live index is copied if the stage has none yet.
    let source = if tree.has(&index_path) || !is_skipped { tree } else { &live };
    // The run may have deleted or damaged its index, which leaves no bit to clear.
    let Some(stat) = source.stat(&index_path)?.filter(|stat| stat.kind == Kind::File) else {
        return Ok(());
    };
    let content = source.read(&index_path, LARGE_FILE)?.unwrap_or_default();
    // A split index that lacks its shared part cannot be rewritten, and is never adopted.
    let Some(changed) = with_skipped(repository, &content, &[&live, tree], files, is_skipped)
    else {
        return Ok(());
    };
    tree.make_folders(&repository.git_folder, &live)?;
    replace_index(tree, &index_path, &changed, stat)
}

/// Returns the index that has this `content`, with the bit set or cleared on these files, or `None` if
/// that changes nothing or cannot be done. Any of `trees` can have the shared part of a split index.
pub(crate) fn with_skipped(
    repository: &Repository,
    content: &[u8],
    trees: &[&Tree],
    files: &PathSet,
    is_skipped: bool,
) -> Option<Vec<u8>> {
    let index = as_joined_index(&repository.git_folder.join("index"), content, trees)?;
    let names: Vec<_> = files.paths().filter_map(|file| name_in(repository, file)).collect();
    index.with_skipped(&names, is_skipped)
}

/// Replaces the index as git does, by way of `index.lock`. It gets the mode and mtime of `old`.
pub(crate) fn replace_index(
    tree: &Tree,
    path: &Path,
    content: &[u8],
    old: FileStat,
) -> io::Result<()> {
    let lock = path.with_extension("lock");
    tree.remove(&lock)?;
    let mut file = tree.create(&lock)?;
    file.write_all(content)?;

    // Git trusts the cached `stat` of a file only if the file is older than the index. So a newer
    // index would hide an edit that was made just as the old one was written.
    let modified = Duration::from_nanos(old.modified.max(0) as u64);
    file.set_modified(SystemTime::UNIX_EPOCH + modified)?;
    tree.set_mode(&lock, old.mode)?;
    tree.rename(&lock, tree, path, RenameFlags::empty())
}

/// The name that `path` has in the index, or `None` if it is outside the working tree.
fn name_in<'a>(repository: &Repository, path: &'a Path) -> Option<&'a [u8]> {
    let name = path.strip_prefix(&repository.worktree).ok()?;
    Some(name.as_os_str().as_bytes())
}
