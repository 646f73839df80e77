//! Keeps the files that a run left in its private home, which is dropped when the run ends.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{At, Result};
use crate::files::{Copier, Next, Tree, Unsynced, is_too_deep};

/// Copies the ordinary files in the private home at `private` to the new folder `kept`, and returns
/// their relative paths. If there is no file to keep, nothing is made.
///
/// Dotfiles at the top are tools' own state, and are left out. So are the relative paths for which
/// `is_placed` says that the floor put them there.
pub fn keep_home_files(
    private: &Path,
    kept: &Path,
    is_placed: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let name = Path::new("the private home");
    let home = Tree::at(private).at("open", name)?;
    let is_left_out =
        |path: &Path| path.as_os_str().as_bytes().starts_with(b".") || is_placed(path);
    let files = find_files(&home, &is_left_out).at("read", name)?;
    if !files.is_empty() {
        copy_files(&home, &files, kept).at("keep the private home's files in", kept)?;
    }
    Ok(files.iter().map(|path| relative(path).to_owned()).collect())
}

/// Lists all of the regular files in the private home at `private`, dotfiles too, by their relative paths.
pub fn list_home_files(private: &Path, is_placed: &dyn Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let name = Path::new("the private home");
    let home = Tree::at(private).at("open", name)?;
    let files = find_files(&home, is_placed).at("read", name)?;
    Ok(files.iter().map(|path| relative(path).to_owned()).collect())
}

/// Lists the regular files that are not left out, and unlocks them and their folders.
fn find_files(home: &Tree, is_left_out: &dyn Fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    let top = Path::new("/");
    let mut files = Vec::new();
    home.walk_paths(top, &mut |path| {
        if path != top && is_left_out(relative(path)) {
            return Ok(Next::Skip);
        }

        let Some(stat) = home.stat(path)? else { return Ok(Next::Skip) };
        home.unlock(path, &stat)?;
        if stat.is_file() {
            files.push(path.to_owned());
        }
        Ok(if stat.is_folder() && !is_too_deep(path) { Next::Descend } else { Next::Skip })
    })?;
    Ok(files)
}

fn copy_files(home: &Tree, files: &[PathBuf], folder: &Path) -> io::Result<()> {
    let kept = Tree::open_or_create(folder)?;

    // The copies are a courtesy, and not worth a wait for the disk.
    let mut unsynced = Unsynced::default();
    let mut copier = Copier { from: home, to: &kept, unsynced: &mut unsynced };
    for path in files {
        kept.make_parents(path, home)?;
        if let Some(stat) = home.stat(path)? {
            copier.copy_entry(path, &stat, path)?;
        }
    }
    Ok(())
}

/// Turns a path in the home's tree into one relative to the home.
fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
