//! What a run has to say of edits to its envelope, and the file in which `status` finds that.
//!
//! It is a file, and no request, so that it can be read while the run is suspended.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use hardpan_host::remove_if_present;
use serde::{Deserialize, Serialize};

/// The version of the file's format.
const VERSION: u32 = 1;

/// The edits to its envelope that have not reached a run.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct EnvelopeNotes {
    /// The tighter rules that only a new run would have.
    pub needs_restart: Vec<PendingRule>,
    /// What keeps the run from following its envelope's files, such as a mistake in one.
    pub problems: Vec<String>,
}

/// A tighter rule that cannot reach a run that is going.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PendingRule {
    /// Its key, such as `files.hide`.
    pub rule: String,
    /// Where it is written. For a grant that was removed, that is where it was at the run's start.
    pub origin: Option<String>,
    /// What has changed, for a person.
    pub message: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    needs_restart: Vec<PendingRule>,
    problems: Vec<String>,
}

/// The file with the notes of one run. A run that has had nothing to say has none.
pub(crate) struct NotesFile(PathBuf);

impl NotesFile {
    /// The file of the run that has `stage`, in the folder of the control sockets.
    pub(crate) fn of(control: &Path, stage: &str) -> Self {
        // No stage has a name that starts with a dot.
        Self(control.join(format!(".{stage}.notes")))
    }

    pub(crate) fn write(&self, notes: &EnvelopeNotes) -> io::Result<()> {
        let stored = Stored {
            version: VERSION,
            needs_restart: notes.needs_restart.clone(),
            problems: notes.problems.clone(),
        };
        let draft = self.0.with_extension("draft");
        fs::write(&draft, serde_json::to_vec(&stored)?)?;
        fs::rename(draft, &self.0)
    }

    pub(crate) fn read(&self) -> io::Result<EnvelopeNotes> {
        let stored: Stored = match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Ok(EnvelopeNotes::default());
            }
            content => serde_json::from_slice(&content?)?,
        };
        if stored.version != VERSION {
            return Err(io::Error::other("another version of hardpan began the run"));
        }
        Ok(EnvelopeNotes { needs_restart: stored.needs_restart, problems: stored.problems })
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        remove_if_present(&self.0)
    }
}
