//! Keeping the files that a run left in its private home.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{At, Result};
use crate::files::{Copier, Kind, Tree, Unsynced, is_too_deep};

/// Copies the ordinary files in the private home at `private` to the new folder `kept`, and returns
/// their paths within it. Dotfiles at the top are tools' own state, and `placed` picks the paths
/// that the floor put there. If there is no file to keep, nothing is made.
pub fn keep_home_files(
    private: &Path,
    kept: &Path,
    placed: &dyn Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>> {
    let home = Tree::at(private).at("open", Path::new("the private home"))?;
    let mut files = Vec::new();
    find(&home, Path::new("/"), placed, &mut files).at("read", Path::new("the private home"))?;
    if files.is_empty() {
        return Ok(files);
    }
    let copy = || {
        let to = Tree::open_or_create(kept)?;
        let mut copier = Copier { from: &home, to: &to, unsynced: &mut Unsynced::default() };
        for path in &files {
            to.make_folders(path.parent().unwrap_or(path), &home)?;
            home.stat(path)?.map_or(Ok(()), |stat| copier.one(path, &stat, path))?;
        }
        Ok::<_, io::Error>(())
    };
    copy().at("keep the private home's files in", kept)?;
    Ok(files.iter().map(|path| path.iter().skip(1).collect()).collect())
}

fn find(
    home: &Tree,
    path: &Path,
    placed: &dyn Fn(&Path) -> bool,
    files: &mut Vec<PathBuf>,
) -> io::Result<()> {
    let Some(stat) = home.stat(path)? else { return Ok(()) };
    if stat.locked_mode().is_some() {
        home.set_mode(path, stat.open_mode())?;
    }
    match stat.kind {
        Kind::File => files.push(path.to_owned()),
        Kind::Folder if !is_too_deep(path) => {
            for child in home.children(path)? {
                let relative = child.strip_prefix("/").unwrap_or(&child);
                if !relative.as_os_str().as_bytes().starts_with(b".") && !placed(relative) {
                    find(home, &child, placed, files)?;
                }
            }
        }
        _ => {}
    }
    Ok(())
}
