//! Lets a folder from an overlay's lower layer be renamed.
//!
//! Without privileges, an overlay answers EXDEV to that. So each rename is paused while pid 1 lifts
//! its folder: it moves the children into a new folder, which is wholly in the upper layer, and puts
//! that in the old one's place. The kernel then carries out the process's own rename, with that
//! process's own rights. If lifting fails, the process gets the EXDEV that it would have got.

use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{
    self, AtFlags, CWD, Dir, FileType, Mode, OFlags, ResolveFlags, Stat, Timespec, Timestamps,
};
use rustix::io::Errno;

use crate::open;
use crate::sys::seccomp::rename_untrapped;

/// How deep a tree can be lifted. Each level holds two descriptors.
const MOST_DEPTH: usize = 200;

/// Lifts `path` into the upper layer, if it is a folder that its overlay could not rename.
pub(super) fn make_renamable(path: &Path) -> Result<(), Errno> {
    if !is_folder(&fs::lstat(path)?) {
        return Ok(());
    }

    // Following symlinks is right here: the rename will too, and pid 1 has only the command's rights.
    let (parent, name) = open::split(path).ok_or(Errno::INVAL)?;
    let parent = fs::openat(CWD, parent, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let name = CString::new(name.as_os_str().as_bytes()).map_err(|_| Errno::INVAL)?;
    if fs::fstatfs(&parent)?.f_type != libc::OVERLAYFS_SUPER_MAGIC {
        return Ok(());
    }

    let needs_lifting = probe_for_lower_half(parent.as_fd(), &name)?;
    if needs_lifting {
        lift(parent.as_fd(), &name, MOST_DEPTH)?;
    }
    Ok(())
}

/// Returns whether the folder is in the lower layer too. Finding out copies the folder itself up.
fn probe_for_lower_half(parent: BorrowedFd, name: &CStr) -> Result<bool, Errno> {
    // Changing nothing copies the folder up, and an overlay gives a folder with two halves one link.
    fs::chownat(parent, name, None, None, AtFlags::SYMLINK_NOFOLLOW)?;
    if stat_in(parent, name)?.st_nlink != 1 {
        return Ok(false);
    }

    // But btrfs gives every folder one link, so only a trial rename can tell.
    let spare = spare_name(parent);
    match rename_untrapped(parent, name, parent, &spare) {
        Ok(()) => {
            rename_untrapped(parent, &spare, parent, name)?;
            Ok(false)
        }
        Err(errno) => Ok(errno == Errno::XDEV),
    }
}

/// Replaces the folder `name` with one that has the same content, mode and times, in the upper layer only.
fn lift(parent: BorrowedFd, name: &CStr, depth_left: usize) -> Result<(), Errno> {
    let depth_left = depth_left.checked_sub(1).ok_or(Errno::LOOP)?;
    let before = stat_in(parent, name)?;
    let mode = Mode::from_raw_mode(before.st_mode);

    let spare = spare_name(parent);
    fs::mkdirat(parent, &spare, Mode::RWXU)?;
    let replaced = replace_with_spare(parent, name, mode, &spare, depth_left);
    if replaced.is_err() {
        fs::unlinkat(parent, &spare, AtFlags::REMOVEDIR)?;
    }

    // Whichever folder has the name now, its times and mode have changed.
    fs::utimensat(parent, name, &times_of(&before), AtFlags::SYMLINK_NOFOLLOW)?;
    fs::chmodat(parent, name, mode, AtFlags::empty())?;
    replaced
}

/// Moves the children of `name` into `spare`, and gives that the name. On failure they are moved back.
fn replace_with_spare(
    parent: BorrowedFd,
    name: &CStr,
    mode: Mode,
    spare: &CStr,
    depth_left: usize,
) -> Result<(), Errno> {
    // Renaming a folder needs no right to list it or to remove from it, but emptying it does.
    fs::chmodat(parent, name, mode | Mode::RWXU, AtFlags::empty())?;
    let old = open_folder(parent, name)?;
    let new = open_folder(parent, spare)?;

    let mut result = move_children(old.as_fd(), new.as_fd(), depth_left);
    if result.is_ok() {
        // A rename may replace an empty folder, even one with a lower half.
        result = rename_untrapped(parent, spare, parent, name);
    }
    if result.is_err() {
        // The first error is the one to report. What cannot be moved back stays in the spare folder,
        // which then cannot be removed, so nothing is lost.
        let _ = move_children(new.as_fd(), old.as_fd(), depth_left);
    }
    result
}

fn move_children(from: BorrowedFd, to: BorrowedFd, depth_left: usize) -> Result<(), Errno> {
    // The list is read whole first, since a folder that changes while it is read may skip entries.
    let mut names = Vec::new();
    for entry in Dir::read_from(from)? {
        let name = entry?.file_name().to_owned();
        if name != c"." && name != c".." {
            names.push(name);
        }
    }

    for name in names {
        move_child(from, to, &name, depth_left)?;
    }
    Ok(())
}

fn move_child(
    from: BorrowedFd,
    to: BorrowedFd,
    name: &CStr,
    depth_left: usize,
) -> Result<(), Errno> {
    let stat = stat_in(from, name)?;
    if !is_folder(&stat) {
        // An overlay copies a file up by itself when it is renamed.
        return rename_untrapped(from, name, to, name);
    }

    let mode = Mode::from_raw_mode(stat.st_mode);
    if mode.contains(Mode::WUSR) {
        return move_folder(from, to, name, depth_left);
    }

    // Moving a folder rewrites its `..`, which takes the right to write to it.
    fs::chmodat(from, name, mode | Mode::WUSR, AtFlags::empty())?;
    let moved = move_folder(from, to, name, depth_left);
    let parent_now = if moved.is_ok() { to } else { from };
    fs::chmodat(parent_now, name, mode, AtFlags::empty())?;
    moved
}

fn move_folder(
    from: BorrowedFd,
    to: BorrowedFd,
    name: &CStr,
    depth_left: usize,
) -> Result<(), Errno> {
    match rename_untrapped(from, name, to, name) {
        Err(Errno::XDEV) => {
            lift(from, name, depth_left)?;
            rename_untrapped(from, name, to, name)
        }
        moved => moved,
    }
}

/// A name that nothing in `folder` has. If the folder cannot be searched, using the name fails too.
fn spare_name(folder: BorrowedFd) -> CString {
    (0u64..)
        .map(|number| CString::new(format!(".hardpan-lift-{number}")).expect("it has no NUL"))
        .find(|name| stat_in(folder, name).is_err())
        .expect("a folder has finitely many names")
}

/// Opens a folder for listing. A mount point is refused, since its content is not the overlay's.
fn open_folder(parent: BorrowedFd, name: &CStr) -> Result<OwnedFd, Errno> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let resolve = ResolveFlags::NO_SYMLINKS | ResolveFlags::NO_XDEV;
    fs::openat2(parent, name, flags, Mode::empty(), resolve)
}

fn stat_in(folder: BorrowedFd, name: &CStr) -> Result<Stat, Errno> {
    fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
}

fn is_folder(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode).is_dir()
}

fn times_of(stat: &Stat) -> Timestamps {
    Timestamps {
        last_access: Timespec { tv_sec: stat.st_atime, tv_nsec: stat.st_atime_nsec as _ },
        last_modification: Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ },
    }
}
