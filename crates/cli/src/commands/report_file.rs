//! The file that `--report` or `--junit` names.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use hardpan::Error;

/// An open file for a report, or nothing if none was asked for.
pub(super) struct ReportFile(Option<File>);

impl ReportFile {
    /// Opens the file. Call this before any run, since a run with a `write` grant could put a
    /// symlink at `path` and so have hardpan write somewhere else.
    pub(super) fn create(path: Option<PathBuf>) -> Result<Self, Error> {
        let Some(path) = path else { return Ok(Self(None)) };
        let file = File::create(path).map_err(|error| cannot_write(&error))?;
        Ok(Self(Some(file)))
    }

    /// Writes the report. `render` is called only if there is a file.
    pub(super) fn write(self, render: impl FnOnce() -> String) -> Result<(), Error> {
        let Some(mut file) = self.0 else { return Ok(()) };
        file.write_all(render().as_bytes()).map_err(|error| cannot_write(&error))
    }
}

fn cannot_write(error: &io::Error) -> Error {
    Error::refused(format!("cannot write the report: {error}"), "name a file that you can write")
}
