//! The file that `--report` or `--junit` names.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use hardpan::Error;

/// An open file for a report and its path, or nothing if none was asked for.
pub(super) struct ReportFile(Option<(File, PathBuf)>);

impl ReportFile {
    /// Opens the file. Call this before any run, since a run with a `write` grant could put a
    /// symlink at `path` and so have hardpan write somewhere else.
    pub(super) fn create(path: Option<PathBuf>) -> Result<Self, Error> {
        let Some(path) = path else { return Ok(Self(None)) };
        let file = File::create(&path).map_err(|error| cannot_write(&path, &error))?;
        Ok(Self(Some((file, path))))
    }

    /// Writes the report. `render` is called only if there is a file.
    pub(super) fn write(self, render: impl FnOnce() -> String) -> Result<(), Error> {
        let Some((mut file, path)) = self.0 else { return Ok(()) };
        file.write_all(render().as_bytes()).map_err(|error| cannot_write(&path, &error))
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    let message = format!("cannot write the report {}: {error}", path.display());
    Error::refused(message, "name a file that you can write")
}
