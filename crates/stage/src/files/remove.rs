//! Removes a tree that a run made, however deep it is and whatever its modes.
//!
//! `std::fs::remove_dir_all` fails on a folder without write permission, and runs out of descriptors
//! in a deep tree. This works by handle and name alone, so a path's length does not matter either.

use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_host::path_of;
use rustix::fs::{self, AtFlags, CWD, Dir, Mode, OFlags};
use rustix::io::Errno;

/// Each level holds a descriptor. Deeper folders are moved up to the top and removed from there.
const MOST_OPEN: usize = 64;

/// Removes whatever is at `path`, with all that is in it. A missing path is no error.
pub fn remove_all(path: &Path) -> io::Result<()> {
    remove_in(CWD, path.as_os_str())
}

/// Removes `name` in the folder `parent`, with all that is in it. A missing name is no error.
pub(super) fn remove_in(parent: impl AsFd, name: &OsStr) -> io::Result<()> {
    let parent = parent.as_fd();
    let name = CString::new(name.as_bytes())?;

    // Linux answers EISDIR for a folder, which saves a `stat` of everything else.
    match fs::unlinkat(parent, &name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => return Ok(()),
        Err(Errno::ISDIR) => {}
        Err(errno) => return Err(errno.into()),
    }

    // Each pass removes the folders that the one before has moved up.
    let top = open_unlocked(parent, &name)?;
    let mut removal = Removal { top: top.as_fd(), moved_up: 0 };
    loop {
        let moved_before = removal.moved_up;
        removal.empty(top.as_fd(), MOST_OPEN)?;
        if removal.moved_up == moved_before {
            break;
        }
    }
    Ok(fs::unlinkat(parent, &name, AtFlags::REMOVEDIR)?)
}

struct Removal<'a> {
    /// The outermost folder that is being removed.
    top: BorrowedFd<'a>,
    /// How many names have been tried for folders that were moved up into it.
    moved_up: u64,
}

impl Removal<'_> {
    /// Removes what is in `folder`, down to `depth_left` further levels, and moves the rest up.
    fn empty(&mut self, folder: BorrowedFd, depth_left: usize) -> Result<(), Errno> {
        for name in names_in(folder)? {
            match fs::unlinkat(folder, &name, AtFlags::empty()) {
                Ok(()) | Err(Errno::NOENT) => {}
                Err(Errno::ISDIR) if depth_left == 0 => self.move_up(folder, &name)?,
                Err(Errno::ISDIR) => {
                    self.empty(open_unlocked(folder, &name)?.as_fd(), depth_left - 1)?;
                    fs::unlinkat(folder, &name, AtFlags::REMOVEDIR)?;
                }
                Err(errno) => return Err(errno),
            }
        }
        Ok(())
    }

    fn move_up(&mut self, parent: BorrowedFd, name: &CStr) -> Result<(), Errno> {
        // Moving a folder rewrites its `..`, which needs write permission on the folder itself.
        open_unlocked(parent, name)?;
        loop {
            self.moved_up += 1;
            match fs::renameat(parent, name, self.top, format!(".raised-{}", self.moved_up)) {
                // The run has used this name itself.
                Err(Errno::NOTEMPTY | Errno::EXIST | Errno::NOTDIR) => {}
                moved => return moved,
            }
        }
    }
}

/// Lists a folder in full. Removing entries during a listing can make it skip others.
fn names_in(folder: BorrowedFd) -> Result<Vec<CString>, Errno> {
    let mut names = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = entry?.file_name().to_owned();
        if name != c"." && name != c".." {
            names.push(name);
        }
    }
    Ok(names)
}

/// Opens a folder, first giving its owner every right to it.
fn open_unlocked(parent: BorrowedFd, name: &CStr) -> Result<OwnedFd, Errno> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let handle = fs::openat(parent, name, flags | OFlags::PATH, Mode::empty())?;

    // `chmod` by name could follow a symlink, and `fchmod` refuses an O_PATH descriptor.
    let mode = Mode::from_raw_mode(fs::fstat(&handle)?.st_mode);
    if !mode.contains(Mode::RWXU) {
        fs::chmod(path_of(&handle), Mode::RWXU)?;
    }
    fs::openat(handle, ".", flags, Mode::empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deep_and_locked_folders_go_and_what_links_lead_to_stays() {
        let scratch = tempfile::tempdir().unwrap();
        let doomed = scratch.path().join("doomed");
        let kept = scratch.path().join("kept");
        std::fs::create_dir_all(kept.join("inside")).unwrap();
        std::fs::create_dir(&doomed).unwrap();
        let mut folder = fs::open(&doomed, OFlags::DIRECTORY, Mode::empty()).unwrap();
        for _ in 0..3000 {
            fs::symlinkat(&kept, &folder, "link").unwrap();
            fs::mkdirat(&folder, "deeper", Mode::RWXU).unwrap();
            let deeper = fs::openat(&folder, "deeper", OFlags::DIRECTORY, Mode::empty()).unwrap();
            fs::fchmod(std::mem::replace(&mut folder, deeper), Mode::empty()).unwrap();
        }
        remove_all(&doomed).unwrap();
        assert!(!doomed.exists());
        assert!(kept.join("inside").exists());
    }
}
