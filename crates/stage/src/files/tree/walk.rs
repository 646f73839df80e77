//! Lists and walks the folders of a tree.
//!
//! Unlike `hardpan_host::walk`, this opens every folder through the tree's handle. So it is safe on
//! staged content, even while a run swaps a folder for a symlink.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Dir, Mode, OFlags};
use rustix::io::Errno;

use super::Tree;
use crate::files::stat::FileStat;

const MOST_DEPTH: usize = 256;
/// Leaves room for a name within the kernel's `PATH_MAX` of 4,096 bytes.
const LONGEST_FOLDER: usize = 3700;

/// Whether what is in this folder is past the limits on nesting.
pub(crate) fn is_too_deep(folder: &Path) -> bool {
    folder.as_os_str().len() > LONGEST_FOLDER || folder.iter().count() > MOST_DEPTH
}

/// What a walk does after it has visited a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    /// The path is a folder, and what is in it is visited.
    Descend,
    /// Nothing in the path is visited.
    Skip,
}

impl Tree {
    /// Opens a folder so that it can be listed or synced.
    pub(crate) fn open_folder(&self, path: &Path) -> io::Result<OwnedFd> {
        if let Some(lower) = self.lower_showing(path) {
            return lower.open_folder(path);
        }
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(fs::openat(&*self.folder_handle(path)?, ".", flags, Mode::empty())?)
    }

    /// Lists the paths in a folder, sorted by the bytes of their names.
    pub(crate) fn children(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let mut names = self.names_in(path)?;
        if let Some(lower) = self.lower_showing_in(path) {
            names.extend(lower.names_in(path)?);
        }
        names.sort_unstable();
        names.dedup();
        Ok(names.iter().map(|name| path.join(OsStr::from_bytes(name))).collect())
    }

    fn names_in(&self, folder: &Path) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.open_folder(folder)?)? {
            let name = entry?.file_name().to_bytes().to_vec();
            if name != b"." && name != b".." {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Calls `visit` for `top`, and for what is in each folder that it asks to descend into.
    ///
    /// A folder is listed after its visit, so `visit` can unlock it, or remove it and skip it.
    pub(crate) fn walk_paths(
        &self,
        top: &Path,
        visit: &mut dyn FnMut(&Path) -> io::Result<Next>,
    ) -> io::Result<()> {
        let next = visit(top)?;
        if next == Next::Descend {
            for child in self.children(top)? {
                self.walk_paths(&child, visit)?;
            }
        }
        Ok(())
    }

    /// Calls `visit` for `top` and everything in it, each folder before its children.
    ///
    /// A path that is absent by its turn is left out. One past the limits on nesting is an error.
    pub(crate) fn walk(
        &self,
        top: &Path,
        visit: &mut dyn FnMut(&Path, &FileStat) -> io::Result<()>,
    ) -> io::Result<()> {
        self.walk_paths(top, &mut |path| {
            if path.as_os_str() != top.as_os_str() && path.parent().is_some_and(is_too_deep) {
                return Err(Errno::NAMETOOLONG.into());
            }
            let Some(stat) = self.stat(path)? else { return Ok(Next::Skip) };
            visit(path, &stat)?;
            Ok(if stat.is_folder() { Next::Descend } else { Next::Skip })
        })
    }
}
