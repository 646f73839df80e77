//! Listing and walking live folders.
//!
//! Staged content is hostile, and is never walked by path. The `stage` crate reaches it through
//! directory handles.

use std::ffi::OsStr;
use std::fs::{FileType, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::files::{Unreadable, first_entries, if_present, is_absent};

/// A folder's entries, sorted by name. There are none if the folder is absent, or is
/// [out of reach](Unreadable::is_out_of_reach).
pub fn list(folder: &Path) -> Result<Vec<(PathBuf, FileType)>, Unreadable> {
    let listed = if_present(folder, first_entries(folder, usize::MAX))?;
    let mut entries = listed.unwrap_or_default();
    entries.sort_by(|(one, _), (other, _)| one.cmp(other));
    Ok(entries)
}

/// Visits everything below `top`, each folder before what is in it. No symlink is followed, except
/// `top` itself.
///
/// What vanishes during the walk is left out. What cannot be read is yielded as an error, and the
/// walk goes on, so the caller has to decide what that means for it.
pub fn walk(top: &Path) -> Walk {
    let entries = walkdir::WalkDir::new(top).min_depth(1).into_iter();
    Walk { top: top.to_owned(), entries }
}

/// The iterator that [`walk`] returns.
pub struct Walk {
    top: PathBuf,
    entries: walkdir::IntoIter,
}

impl Walk {
    /// Leaves out what is in `entry`, which has to be the one that was yielded last.
    pub fn skip_contents(&mut self, entry: &Entry) {
        // For anything but a folder, `walkdir` would skip the rest of the parent.
        if entry.file_type().is_dir() {
            self.entries.skip_current_dir();
        }
    }
}

impl Iterator for Walk {
    type Item = Result<Entry, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let error = match self.entries.next()? {
                Ok(entry) => return Some(Ok(Entry(entry))),
                Err(error) => error,
            };
            let path = error.path().unwrap_or(&self.top).to_owned();
            // The only other kind of error is a loop, which takes a symlink to be followed.
            let cause = error.into_io_error().unwrap_or_else(|| rustix::io::Errno::LOOP.into());
            if !is_absent(&cause) {
                return Some(Err(Unreadable { path, cause }));
            }
        }
    }
}

/// A file, folder or symlink that a [`walk`] found.
#[derive(Debug)]
pub struct Entry(walkdir::DirEntry);

impl Entry {
    /// Its path, which starts with the walk's top.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The last name in its path.
    pub fn file_name(&self) -> &OsStr {
        self.0.file_name()
    }

    /// Its type, as its folder lists it. This takes no system call.
    pub fn file_type(&self) -> FileType {
        self.0.file_type()
    }

    /// How far below the top it is. The top's own entries are at 1.
    pub fn depth(&self) -> usize {
        self.0.depth()
    }

    /// Its `lstat`.
    pub fn metadata(&self) -> io::Result<Metadata> {
        self.path().symlink_metadata()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_walk_follows_no_symlink_and_skips_only_what_it_is_told_to() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path();
        for folder in ["kept", "skipped"] {
            fs::create_dir(top.join(folder)).unwrap();
            fs::write(top.join(folder).join("one"), "").unwrap();
            fs::write(top.join(folder).join("two"), "").unwrap();
        }
        symlink("kept", top.join("link")).unwrap();

        let mut found = Vec::new();
        let mut entries = walk(top);
        while let Some(entry) = entries.next() {
            let entry = entry.unwrap();
            if entry.file_name() != "kept" {
                entries.skip_contents(&entry);
            }
            found.push(entry.path().strip_prefix(top).unwrap().display().to_string());
        }
        found.sort();
        assert_eq!(found, ["kept", "kept/one", "kept/two", "link", "skipped"]);
    }

    #[test]
    fn an_absent_folder_is_empty_and_one_that_cannot_be_read_is_an_error() {
        let scratch = tempfile::tempdir().unwrap();
        let missing = scratch.path().join("missing");
        assert_eq!(walk(&missing).count(), 0);
        assert!(list(&missing).unwrap().is_empty());

        // Unlike a mode, a loop of symlinks stops root too.
        let unreadable = scratch.path().join("loop");
        symlink("loop", &unreadable).unwrap();
        assert_eq!(walk(&unreadable).next().unwrap().unwrap_err().path, unreadable);
        assert_eq!(list(&unreadable).unwrap_err().path, unreadable);
    }
}
