//! Small questions about live paths. Where the answer cannot be found out, each gives the one that holds
//! more changes.

use std::fs::FileType;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hardpan_host::lookups::noted;
use hardpan_host::{first_entries, is_absent};
use rustix::io::Errno;

use crate::change::FileKind;

/// Whether an error says that nothing is at a path, or that no program could open it as it is spelled.
/// Settings name such paths: a word of a command can be too long for a name, or have a NUL in it.
pub(crate) fn leads_nowhere(error: &io::Error) -> bool {
    is_absent(error)
        || error.kind() == io::ErrorKind::InvalidInput
        || matches!(Errno::from_io_error(error), Some(Errno::LOOP | Errno::NAMETOOLONG))
}

/// Whether something is at `path`, or that cannot be told.
pub(crate) fn may_exist(path: &Path) -> bool {
    match noted(path).symlink_metadata() {
        Ok(_) => true,
        Err(error) => !leads_nowhere(&error),
    }
}

/// The kind of what is at `path`. The error is dropped, since every entry matches an unknown kind.
pub(crate) fn kind_at(path: &Path) -> Option<FileKind> {
    let metadata = noted(path).symlink_metadata().ok()?;
    Some(FileKind::of(&metadata))
}

/// Whether the caller owns `path`, or else the closed folder above it, and so could open it with `chmod`.
pub(crate) fn is_owned_by_caller(path: &Path) -> bool {
    for nearest in path.ancestors() {
        if let Ok(metadata) = nearest.metadata() {
            return metadata.uid() == rustix::process::geteuid().as_raw();
        }
    }
    true
}

pub(crate) fn can_enter(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::EXEC_OK).is_ok()
}

/// A folder's entries, sorted so that the same files always give the same sources. Unlike
/// [`hardpan_host::list`] this returns every error, since which ones matter depends on the folder.
pub(crate) fn sorted_entries(folder: &Path) -> io::Result<Vec<(PathBuf, FileType)>> {
    let mut entries = first_entries(folder, usize::MAX)?;
    entries.sort_unstable_by(|(one, _), (other, _)| one.as_os_str().cmp(other.as_os_str()));
    Ok(entries)
}

/// A path's last name as it is spelled, or nothing for the root.
pub(crate) fn file_name(path: &Path) -> &[u8] {
    // Most paths here are clean, and splitting one into components takes several times as long.
    let bytes = path.as_os_str().as_bytes();
    match bytes.rsplit(|&byte| byte == b'/').next() {
        Some(b"" | b"." | b"..") | None => path.file_name().unwrap_or_default().as_bytes(),
        Some(name) => name,
    }
}
