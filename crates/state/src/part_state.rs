//! The file in which a part's state is kept between its runs.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::error::{Error, failed};
use crate::files::{hashed_name, write_atomically};
use crate::folder::WorkspaceState;
use crate::lock::Lock;

/// The file's first line. The state follows it, as one line of JSON.
const HEADER: &str = "{\"format\":1}\n";

/// One part's stored state, locked until dropped.
pub struct PartState {
    folder: PathBuf,
    _lock: Lock,
}

impl WorkspaceState {
    /// Locks the state of the part with this name, waiting for any other holder.
    pub fn part_state(&self, part: &str) -> Result<PartState, Error> {
        let folder = self.folder().join("parts").join(hashed_name(part));
        let lock = Lock::wait_on(&folder)?;
        Ok(PartState { folder, _lock: lock })
    }
}

impl PartState {
    /// The file that has the state.
    pub fn path(&self) -> PathBuf {
        self.folder.join("state")
    }

    /// The state as JSON, or `None` if nothing has been saved.
    pub fn load(&self) -> Result<Option<String>, Error> {
        let path = self.path();
        let text = match fs::read_to_string(&path) {
            Ok(text) => text,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(failed("read", &path)(error)),
        };

        let Some(state) = text.strip_prefix(HEADER) else {
            let first_line = text.lines().next().unwrap_or_default();
            return Err(Error::Format { path, found: format!("{first_line:.20}") });
        };
        Ok(Some(state.to_owned()))
    }

    /// Replaces the state whole. After a power failure it is this version or an earlier one.
    pub fn save(&self, state: &str) -> Result<(), Error> {
        // The lock keeps other writers away from the draft.
        let draft = self.folder.join("draft");
        write_atomically(&self.path(), &draft, &format!("{HEADER}{state}\n"))
    }
}
