//! The file operations that all of the state folder's stores are built on.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, failed};
use crate::hash::Hash;

/// How many hex digits of a hash make a file name.
const NAME_DIGITS: usize = 24;

/// A file name that stands for `key`, which may be a path or any other text.
pub(crate) fn hashed_name(key: impl AsRef<OsStr>) -> String {
    let mut name = Hash::of(key.as_ref().as_bytes()).to_string();
    name.truncate(NAME_DIGITS);
    name
}

/// Makes a folder and any that are missing above it, for the user alone.
pub(crate) fn make_folders(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(failed("make", path))
}

/// Replaces the file at `path` whole. After a crash or a power failure it has the old content or the
/// new.
///
/// The content is written at `draft` first, which must be in the same folder and no other writer's.
pub(crate) fn write_atomically(path: &Path, draft: &Path, content: &str) -> Result<(), Error> {
    let write = || {
        let mut file = File::create(draft)?;
        file.write_all(content.as_bytes())?;
        // Otherwise the new name could reach the disk before the content does.
        file.sync_data()?;
        fs::rename(draft, path)
    };
    write().map_err(failed("write", path))
}

/// The paths in a folder, sorted. A missing folder has none.
///
/// Names that start with a dot are left out: those are being written or removed.
pub fn children(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    // With the dot, a folder that can be listed but not entered fails too.
    let entries = match fs::read_dir(folder.join(".")) {
        Ok(entries) => entries,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(failed("list", folder)(error)),
    };

    let mut children = Vec::new();
    for entry in entries {
        let name = entry.map_err(failed("list", folder))?.file_name();
        if !name.as_bytes().starts_with(b".") {
            children.push(folder.join(name));
        }
    }
    children.sort();
    Ok(children)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hashed_name_is_the_start_of_the_sha256() {
        assert_eq!(hashed_name("abc"), "ba7816bf8f01cfea414140de");
    }

    #[test]
    fn a_failed_atomic_write_leaves_the_old_content() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("file");
        let draft = scratch.path().join("draft");

        write_atomically(&path, &draft, "old").unwrap();
        assert!(!draft.exists());

        fs::create_dir(&draft).unwrap();
        assert!(write_atomically(&path, &draft, "new").is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    }
}
