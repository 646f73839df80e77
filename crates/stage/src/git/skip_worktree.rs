//! Keeps git from taking a file that is set aside for one that was deleted or changed back.
//!
//! For the length of a run, the index that it sees has the `skip-worktree` bit on each such file. So
//! `git commit -a` leaves the file as the index has it.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hardpan_git::Repository;
use hardpan_host::LARGE_FILE;
use rustix::fs::RenameFlags;

use crate::Stage;
use crate::files::{FileStat, Kind, Tree, as_index};
use crate::path_map::PathSet;

/// The files among `aside` that the run's index tracks, and does not skip already.
pub(crate) fn to_skip(
    stage: &Stage,
    tree: &Tree,
    live: &Tree,
    aside: &[PathBuf],
) -> io::Result<PathSet> {
    let mut files = PathSet::default();
    let Some(repository) = &stage.project.repository else { return Ok(files) };

    let index_path = repository.git_folder.join("index");
    let source = if stage.manifest.entries.contains(&index_path) { tree } else { live };
    let content = source.read(&index_path, LARGE_FILE)?.unwrap_or_default();
    let Some(index) = as_index(&index_path, &content) else { return Ok(files) };

    for path in aside {
        if let Some(name) = name_in(repository, path)
            && index.entry(name).is_some()
            && !index.is_skipped(name)
        {
            files.insert(path, ());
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
    let Some(index) = as_index(&index_path, &content) else { return Ok(()) };

    let names: Vec<_> = files.paths().filter_map(|file| name_in(repository, file)).collect();
    // A split or sparse index cannot be rewritten.
    let Some(changed) = index.with_skipped(&names, is_skipped) else { return Ok(()) };

    tree.make_folders(&repository.git_folder, &live)?;
    replace_index(tree, &index_path, &changed, stat)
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
pub(crate) fn name_in<'a>(repository: &Repository, path: &'a Path) -> Option<&'a [u8]> {
    let name = path.strip_prefix(&repository.worktree).ok()?;
    Some(name.as_os_str().as_bytes())
}
