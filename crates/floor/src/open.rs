//! Opening and making files through descriptors.
//!
//! No path here is resolved through a symlink, since an earlier run may have left one wherever it
//! could write. Each descriptor is `O_PATH`, so opening has no effect on a device or a FIFO.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, mkdirat, mknodat, openat2};
use rustix::io::Errno;

/// Opens `path`, taken as relative to `folder` even if it starts with a slash.
pub(crate) fn open_in(folder: impl AsFd, path: &Path) -> Result<OwnedFd, Errno> {
    // The kernel ignores the folder for an absolute path, and answers ENOENT to an empty one.
    let relative = path.strip_prefix("/").unwrap_or(path);
    if relative.as_os_str().is_empty() {
        open(folder, Path::new("."))
    } else {
        open(folder, relative)
    }
}

/// Opens an absolute path. It is the host's until the init process has entered the view.
pub(crate) fn open_on_host(path: &Path) -> Result<OwnedFd, Errno> {
    open(CWD, path)
}

fn open(folder: impl AsFd, path: &Path) -> Result<OwnedFd, Errno> {
    // NO_SYMLINKS applies to every name in the path, whereas O_NOFOLLOW covers only the last.
    openat2(folder, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

pub(crate) fn is_folder(file: impl AsFd) -> Result<bool, Errno> {
    Ok(FileType::from_raw_mode(fstat(file)?.st_mode).is_dir())
}

/// A path to an open file. It has none of the colons, commas and backslashes that mount options
/// treat as syntax.
pub(crate) fn path_of(file: impl AsFd) -> String {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd())
}

/// Makes an empty folder or file called `name` in `folder`, unless that name exists.
pub(crate) fn make(folder: impl AsFd, name: &Path, kind: FileType, mode: u32) -> Result<(), Errno> {
    let mode = Mode::from_raw_mode(mode);
    let made = if kind.is_dir() {
        mkdirat(folder, name, mode)
    } else {
        mknodat(folder, name, kind, mode, 0)
    };
    match made {
        Ok(()) | Err(Errno::EXIST) => Ok(()),
        Err(errno) => Err(errno),
    }
}

/// Opens the folder `name` in `parent`, after making it if it is missing.
pub(crate) fn make_folder(parent: impl AsFd, name: &Path, mode: u32) -> Result<OwnedFd, Errno> {
    make(&parent, name, FileType::Directory, mode)?;
    open_in(parent, name)
}

/// Opens the folder `path` in `top`. Each missing folder on the way is made, with the mode that
/// `mode_of` gives for its path.
pub(crate) fn make_folders(
    top: impl AsFd,
    path: &Path,
    mode_of: &dyn Fn(&Path) -> u32,
) -> Result<OwnedFd, Errno> {
    match open_in(&top, path) {
        Err(Errno::NOENT) => {}
        opened => return opened,
    }
    let mut folder: Option<OwnedFd> = None;
    for (above, name) in steps_to(path) {
        let parent = folder.as_ref().map_or(top.as_fd(), AsFd::as_fd);
        folder = Some(make_folder(parent, name, mode_of(above))?);
    }
    folder.ok_or(Errno::NOENT)
}

/// Each start of `path` with its last name, the shortest first.
pub(crate) fn steps_to(path: &Path) -> impl Iterator<Item = (&Path, &Path)> {
    let named = path.ancestors().filter_map(|above| Some((above, Path::new(above.file_name()?))));
    named.collect::<Vec<_>>().into_iter().rev()
}

/// A path's parent and its last name. The root has neither.
pub(crate) fn split(path: &Path) -> Option<(&Path, &Path)> {
    Some((path.parent()?, Path::new(path.file_name()?)))
}
