//! A workspace's history: the checkpoints of its stages, and the decisions that were made on them.
//!
//! | File | Job |
//! | --- | --- |
//! | `record` | One numbered line of the history |
//! | `log` | Numbering, appending and reading those lines |
//! | `objects` | Content that is stored once, under its digest |
//! | `snapshot` | A stage's manifest and content as such objects |
//! | `take` | Taking a checkpoint of a stage, running or not |
//! | `write_out` | Turning one into a stage again |
//! | `changes` | What differs between two |
//! | `thin` | Which are kept, and freeing the rest |
//!
//! A checkpoint is never judged or adopted as it is stored. It is written out as a stage first, with the
//! rules that its changes were made under, and from there it goes the way of any other.

mod changes;
mod log;
mod objects;
mod record;
mod snapshot;
mod take;
mod thin;
mod write_out;

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use self::record::{Cause, Checkpoint, Event, Record, Summary};
pub use self::snapshot::{LeftOut, Omission};
pub use self::take::{Request, Taken};
pub use self::write_out::WrittenOut;
use crate::error::{At, Result};
use crate::lock::HeldLock;
use crate::project::Project;

/// The checkpoints and decisions of one workspace. Any number of processes can use it at once.
#[derive(Clone)]
pub struct Timeline {
    pub(crate) folders: Folders,
    pub(crate) project: Arc<Project>,
}

/// Where a workspace's records are kept.
#[derive(Clone)]
pub struct Folders {
    /// The history's own folder.
    pub history: PathBuf,
    /// The folder of the journals, which have the numbers of their decisions.
    pub journals: PathBuf,
    /// The folder of the stages.
    pub stages: PathBuf,
}

impl Timeline {
    /// Refers to the history in these `folders`. Nothing is made or read yet.
    pub fn new(folders: Folders, project: Arc<Project>) -> Self {
        Self { folders, project }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folders.history.join(name)
    }

    /// Keeps others from numbering or writing lines. This is held only for a moment.
    fn lock_log(&self) -> Result<HeldLock> {
        let file = self.open_lock("lock")?;
        let locked = HeldLock::wait(file, File::try_lock, &|| self.say_waiting());
        locked.at("lock", &self.folders.history)
    }

    /// Keeps every object from being freed, beside any others who do the same.
    fn hold_objects(&self) -> Result<HeldLock> {
        let file = self.open_lock("objects.lock")?;
        let locked = HeldLock::wait(file, File::try_lock_shared, &|| self.say_waiting());
        locked.at("lock", &self.folders.history)
    }

    /// Keeps all others from the objects. Without `waits`, this returns `None` if they are in use.
    fn own_objects(&self, waits: bool) -> Result<Option<HeldLock>> {
        let file = self.open_lock("objects.lock")?;
        let locked = if waits {
            HeldLock::wait(file, File::try_lock, &|| self.say_waiting()).map(Some)
        } else {
            match HeldLock::try_on(file) {
                Ok(lock) => Ok(Some(lock)),
                Err(TryLockError::WouldBlock) => Ok(None),
                Err(TryLockError::Error(error)) => Err(error),
            }
        };
        locked.at("lock", &self.folders.history)
    }

    fn say_waiting(&self) {
        (self.project.on_wait)("another command that is writing this workspace's checkpoints");
    }

    fn open_lock(&self, name: &str) -> Result<File> {
        // NFS locks only files that are open for writing.
        let open = |path: &Path| File::options().read(true).append(true).create(true).open(path);
        with_folder(&self.path(name), open).at("lock", &self.folders.history)
    }
}

/// Calls `make` to make the file `path`, and first makes its folder if that turns out to be missing.
fn with_folder<T>(path: &Path, make: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    match make(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(path.parent().unwrap_or(path))?;
            make(path)
        }
        made => made,
    }
}
