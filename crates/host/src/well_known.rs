//! Folders that mean the same on every machine.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The names of the folders that package managers install dependencies into.
pub const DEPENDENCY_FOLDERS: [&[u8]; 3] = [b"node_modules", b"site-packages", b"dist-packages"];

/// Whether `path` is one of the [`DEPENDENCY_FOLDERS`], or is in one.
pub fn is_dependency(path: &Path) -> bool {
    path.iter().any(|name| DEPENDENCY_FOLDERS.contains(&name.as_bytes()))
}

/// Whether `path` is in `/proc`, `/sys` or `/dev`, of which each run gets its own.
///
/// `/dev/shm` is left out, because it holds ordinary files.
pub fn is_kernel_path(path: &Path) -> bool {
    let is_below_one = ["/proc", "/sys", "/dev"].iter().any(|top| path.starts_with(top));
    is_below_one && !path.starts_with("/dev/shm")
}
