//! A folder in the state folder that lasts for one command.

use std::path::PathBuf;

use hardpan_stage::Stage;
use hardpan_state::Lock;

use crate::error::Error;
use crate::stages::remove_locked;
use crate::workspace::Workspace;

/// A folder that no run can reach, and that is removed when this is dropped.
pub(crate) struct Temporary {
    folder: PathBuf,
    _lock: Lock,
}

impl Workspace {
    pub(crate) fn temporary(&self) -> Result<Temporary, Error> {
        self.own_state.make()?;
        self.remove_dead_throwaways()?;
        let folder = self.own_state.throwaways().join(Stage::name_for_run());
        let lock = Lock::wait_on(&folder)?;
        Ok(Temporary { folder, _lock: lock })
    }
}

impl Temporary {
    /// Returns a free path for a stage of this name.
    pub(crate) fn for_stage(&self, name: &str) -> PathBuf {
        self.folder.join("stage").join(name)
    }

    /// Returns a free path for a step's own files.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.folder.join("scratch")
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // What stays has no lock any more, so the next command that needs such a folder removes it.
        let _ = remove_locked(&self.folder);
    }
}
