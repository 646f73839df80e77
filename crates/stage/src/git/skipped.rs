//! Keeps git from taking a file that is set aside for one that was deleted or changed back.
//!
//! For the length of a run, the index that it sees has the `skip-worktree` bit on each such file.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use hardpan_git::Repository;
use hardpan_host::LARGE_FILE;
use rustix::fs::RenameFlags;

use crate::Stage;
use crate::files::{Kind, Tree, as_index};
use crate::path_map::PathSet;

/// The files among `aside` that the run's index tracks, and does not skip already.
pub(crate) fn to_skip(
    stage: &Stage,
    tree: &Tree,
    live: &Tree,
    aside: &[PathBuf],
) -> io::Result<PathSet> {
    let Some(repository) = &stage.project.repository else { return Ok(PathSet::default()) };
    let path = repository.git_folder.join("index");
    let side = if stage.manifest.entries.contains(&path) { tree } else { live };
    let content = side.read(&path, LARGE_FILE)?.unwrap_or_default();
    let Some(index) = as_index(&path, &content) else { return Ok(PathSet::default()) };
    let is_due = |path: &&PathBuf| {
        name_in(repository, path)
            .is_some_and(|name| index.entry(name).is_some() && !index.is_skipped(name))
    };
    Ok(aside.iter().filter(is_due).map(|path| (path, ())).collect())
}

/// Sets or clears the bit on these files, in the index in the stage's `tree`.
pub(crate) fn set_skipped(
    stage: &Stage,
    tree: &Tree,
    files: &PathSet,
    is_skipped: bool,
) -> io::Result<()> {
    let Some(repository) = stage.project.repository.as_ref().filter(|_| !files.is_empty()) else {
        return Ok(());
    };
    let live = Tree::live()?;
    let path = repository.git_folder.join("index");
    let side = if tree.has(&path) || !is_skipped { tree } else { &live };
    // The run may have deleted or damaged its index, which leaves no bit to clear.
    let Some(stat) = side.stat(&path)?.filter(|stat| stat.kind == Kind::File) else {
        return Ok(());
    };
    let content = side.read(&path, LARGE_FILE)?.unwrap_or_default();
    let names = Vec::from_iter(files.paths().filter_map(|file| name_in(repository, file)));
    let changed =
        as_index(&path, &content).and_then(|index| index.with_skipped(&names, is_skipped));
    let Some(changed) = changed else { return Ok(()) };

    let draft = path.with_extension("lock");
    tree.make_folders(&repository.git_folder, &live)?;
    tree.remove(&draft)?;
    let mut file = tree.create(&draft)?;
    file.write_all(&changed)?;
    // Git looks again at each file that is no older than the index, so this must not get newer.
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_nanos(stat.modified.max(0) as u64))?;
    tree.set_mode(&draft, stat.mode)?;
    tree.rename(&draft, tree, &path, RenameFlags::empty())
}

fn name_in<'a>(repository: &Repository, path: &'a Path) -> Option<&'a [u8]> {
    Some(path.strip_prefix(&repository.worktree).ok()?.as_os_str().as_bytes())
}
