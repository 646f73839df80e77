//! What is kept while tools' calls are under way: the locks on their state paths, and a record of each.
//!
//! Calls from different workspaces can share a state path, so neither is kept by workspace.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::error::{Error, failed};
use crate::files::{children, hashed_name};
use crate::folder::State;
use crate::lock::Lock;

/// In a call's record, the symlinks whose targets are its workspace and its state path.
const WORKSPACE: &str = "workspace";
const STATE_PATH: &str = "state";

/// Keeps every other call from a state path, from the folders above it and from what is in it.
#[derive(Debug)]
pub struct StateLock {
    _held: Vec<Lock>,
}

/// The record of a call that has a stage, and may have no outcome yet.
#[derive(Debug)]
pub struct OpenCall {
    folder: PathBuf,
    /// The name of its stage.
    pub stage: String,
    /// The workspace that it was made in.
    pub workspace: PathBuf,
    /// Its state path, if it has one.
    pub state: Option<PathBuf>,
}

/// An [`OpenCall`] that is this process's to conclude. Dropping this leaves it to the next process.
#[derive(Debug)]
pub struct OwnedCall {
    folder: PathBuf,
    _lock: Lock,
}

impl State {
    /// Locks a state path. Returns `None`, holding nothing, if a call has one that overlaps it.
    pub fn try_lock_state(&self, path: &Path) -> Result<Option<StateLock>, Error> {
        let lock_for = |path: &Path| self.path().join("locks").join(hashed_name(path));
        let Some(own) = Lock::try_on(&lock_for(path))? else { return Ok(None) };

        // Calls in one folder share its lock, and so keep out only a call on that folder itself.
        let mut held = vec![own];
        for folder in path.ancestors().skip(1) {
            let Some(shared) = Lock::try_shared_on(&lock_for(folder))? else { return Ok(None) };
            held.push(shared);
        }
        Ok(Some(StateLock { _held: held }))
    }

    /// Records that this process begins a call, whose stage will have the name `stage`.
    pub fn open_call(
        &self,
        stage: &str,
        workspace: &Path,
        state: Option<&Path>,
    ) -> Result<OwnedCall, Error> {
        let folder = self.open_calls_folder().join(stage);
        let lock = Lock::wait_on(&folder)?;
        if let Some(state) = state {
            symlink(state, folder.join(STATE_PATH)).map_err(failed("write", &folder))?;
        }
        // This comes last, since a record counts from when it names its workspace.
        symlink(workspace, folder.join(WORKSPACE)).map_err(failed("write", &folder))?;
        Ok(OwnedCall { folder, _lock: lock })
    }

    /// The calls that are under way, or were when their hardpan died.
    pub fn open_calls(&self) -> Result<Vec<OpenCall>, Error> {
        let mut calls = Vec::new();
        for folder in children(&self.open_calls_folder())? {
            let Some(workspace) = target_of(&folder.join(WORKSPACE))? else { continue };
            let state = target_of(&folder.join(STATE_PATH))?;
            let stage = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            calls.push(OpenCall { folder, stage, workspace, state });
        }
        Ok(calls)
    }

    /// Whether the stage of this name is that of an [`OpenCall`].
    pub fn has_open_call(&self, stage: &str) -> bool {
        self.open_calls_folder().join(stage).join(WORKSPACE).is_symlink()
    }

    fn open_calls_folder(&self) -> PathBuf {
        self.path().join("calls")
    }
}

impl OpenCall {
    /// Takes the call over, unless its own hardpan still has it or has just concluded it.
    pub fn take_over(&self) -> Result<Option<OwnedCall>, Error> {
        let Some(lock) = Lock::try_on(&self.folder)? else { return Ok(None) };
        let owned = OwnedCall { folder: self.folder.clone(), _lock: lock };
        if self.folder.join(WORKSPACE).is_symlink() {
            return Ok(Some(owned));
        }
        // Taking the lock has made the folder again.
        owned.close()?;
        Ok(None)
    }
}

impl OwnedCall {
    /// Removes the record, once the call has its outcome and its stage is gone.
    pub fn close(self) -> Result<(), Error> {
        // The record stops counting before its lock's file goes, so nobody takes it for abandoned.
        let workspace = self.folder.join(WORKSPACE);
        if workspace.is_symlink() {
            fs::remove_file(&workspace).map_err(failed("remove", &workspace))?;
        }
        // This fails if another process is taking the lock anew, and that one then removes the folder.
        let _ = fs::remove_dir_all(&self.folder);
        Ok(())
    }
}

/// The target of the symlink at `path`, or `None` if there is none.
fn target_of(path: &Path) -> Result<Option<PathBuf>, Error> {
    match fs::read_link(path) {
        Ok(target) => Ok(Some(target)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(failed("read", path)(error)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_state_path_locks_out_those_above_and_below_it_and_no_other() {
        let scratch = tempfile::tempdir().unwrap();
        let state = State::open(scratch.path()).unwrap();
        let is_free = |path: &str| state.try_lock_state(Path::new(path)).unwrap().is_some();

        let held = state.try_lock_state(Path::new("/w/d")).unwrap();
        for overlapping in ["/w", "/w/d", "/w/d/count", "/w/d/a/b"] {
            assert!(!is_free(overlapping), "{overlapping}");
        }
        assert!(is_free("/w/e") && is_free("/w/d2"));
        drop(held);
        assert!(is_free("/w") && is_free("/w/d/count"));
    }

    #[test]
    fn a_call_can_be_taken_over_only_between_its_owners_end_and_its_closing() {
        let scratch = tempfile::tempdir().unwrap();
        let state = State::open(scratch.path()).unwrap();
        let owned = state.open_call("run-1", Path::new("/w"), Some(Path::new("/w/s"))).unwrap();
        let open = state.open_calls().unwrap().remove(0);
        assert_eq!(open.state.as_deref(), Some(Path::new("/w/s")));
        assert!(open.take_over().unwrap().is_none());

        drop(owned);
        open.take_over().unwrap().unwrap().close().unwrap();
        assert!(open.take_over().unwrap().is_none());
        assert!(!state.has_open_call("run-1") && !open.folder.exists());
    }
}
