//! POSIX access lists in staged folders. See `acl(5)`.

use std::collections::VecDeque;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use hardpan_host::path_of;
use rustix::fs::{self, FileType, Mode, OFlags, RawDir, XattrFlags};
use rustix::io::Errno;

use crate::files::Tree;

/// The attribute with a file's own list.
pub(crate) const ACCESS: &str = "system.posix_acl_access";
/// The attribute with the list that a folder passes on to what is made in it.
const DEFAULT: &str = "system.posix_acl_default";
/// The largest default list that is copied, which is room for 511 entries.
const LARGEST_LIST: usize = 4096;

/// How many entries [`has_access_lists`] looks at. Looking at all would slow the start.
const SAMPLES: usize = 24;

/// Whether `root`, or one of the entries nearest to it, has an access list.
///
/// Such a file cannot be copied up to a run's memory. That file system belongs to the run's user
/// namespace, and takes no list with an id that the namespace lacks. One on disk does.
///
/// This is a guess from a sample, so what cannot be looked at is passed over. A wrong guess only makes
/// a write fail.
pub fn has_access_lists(root: &Path) -> bool {
    if has_list(root) {
        return true;
    }
    let mut waiting = VecDeque::from([root.to_owned()]);
    let mut looked_at = 0;
    while let Some(path) = waiting.pop_front() {
        let Ok(folder) = open_folder(&path) else { continue };
        // The usual buffer would have the kernel list a thousand entries.
        let mut buffer = [MaybeUninit::uninit(); 1024];
        let mut entries = RawDir::new(&folder, &mut buffer);
        while let Some(Ok(entry)) = entries.next() {
            let Ok(name) = entry.file_name().to_str() else { continue };
            if name == "." || name == ".." {
                continue;
            }
            let child = path.join(name);
            if has_list(&child) {
                return true;
            }
            looked_at += 1;
            if looked_at == SAMPLES {
                return false;
            }
            // What is in a git directory gets its lists from that folder.
            if entry.file_type() == FileType::Directory && name != ".git" {
                waiting.push_back(child);
            }
        }
    }
    false
}

fn open_folder(path: &Path) -> rustix::io::Result<OwnedFd> {
    fs::open(path, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn has_list(path: &Path) -> bool {
    let mut names = [0; 1024];
    let Ok(length) = fs::llistxattr(path, &mut names) else { return false };
    let mut names = names[..length].split(|&byte| byte == 0);
    names.any(|name| name == ACCESS.as_bytes() || name == DEFAULT.as_bytes())
}

/// The default list of the live `folder`, if it has one that can be read.
pub(crate) fn default_list(folder: &Path) -> Option<Vec<u8>> {
    let mut list = [0; LARGEST_LIST];
    let length = fs::lgetxattr(folder, DEFAULT, &mut list).ok()?;
    Some(list[..length].to_vec())
}

/// Gives a staged `folder` the default `list` of the live one. That list takes the place of the umask,
/// so without it a new file would get another mode in a run than outside.
pub(crate) fn set_default_list(tree: &Tree, folder: &Path, list: &[u8]) -> io::Result<()> {
    let handle = tree.open_folder(folder)?;
    match fs::setxattr(path_of(&handle), DEFAULT, list, XattrFlags::empty()) {
        // The stage's file system has no lists, or hardpan itself is in a namespace that lacks an id.
        Ok(()) | Err(Errno::OPNOTSUPP | Errno::INVAL) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
