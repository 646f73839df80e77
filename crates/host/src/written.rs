//! The marks on folders, other than git checkouts, in which a run's writes could become live.
//!
//! A symlink or an import in such a folder may be a run's, long after that run has ended.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::host::Host;

/// The folder in hardpan's state below which each marked folder has its own path again.
const MARKS: &str = "written";
const MARK: &str = ".written-by-a-run";

/// The marked folders of one user.
pub struct WrittenFolders(PathBuf);

impl WrittenFolders {
    /// The marks in this caller's state folder.
    pub fn of(host: &Host) -> Self {
        Self(host.state_folder().join(MARKS))
    }

    /// Whether any folder has been marked.
    pub fn has_any(&self) -> bool {
        self.0.exists()
    }

    /// Whether this very folder, whose path has no symlink in it, has been marked.
    pub fn has(&self, folder: &Path) -> bool {
        self.place_for(folder).join(MARK).exists()
    }

    /// Marks a folder, whose path has no symlink in it.
    pub fn add(&self, folder: &Path) -> io::Result<()> {
        if !self.has(folder) {
            let place = self.place_for(folder);
            fs::create_dir_all(&place)?;
            File::create(place.join(MARK))?;
        }
        Ok(())
    }

    fn place_for(&self, folder: &Path) -> PathBuf {
        self.0.join(folder.strip_prefix("/").unwrap_or(folder))
    }
}
