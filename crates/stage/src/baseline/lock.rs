//! The lock under which a running stage's baseline is changed.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::error::{At, Result};
use crate::lock::HeldLock;
use crate::stage::FLOW;

/// Keeps the flow, each other decision and the end of the run waiting, until it is dropped.
pub(crate) struct FlowLock(#[expect(dead_code, reason = "it is only held")] HeldLock);

impl FlowLock {
    /// Makes the `flow` folder of the stage in `folder`, with the lock's file.
    pub(crate) fn create(folder: &Path) -> Result<()> {
        let flow = folder.join(FLOW);
        std::fs::create_dir_all(&flow).at("make", &flow)?;
        File::create(flow.join("lock")).at("make", &flow)?;
        Ok(())
    }

    /// Takes the lock of the stage in `folder`. Returns `None` if another command has it, or if the
    /// stage has no flow.
    pub(crate) fn try_on(folder: &Path) -> Result<Option<Self>> {
        let Some(file) = open(folder)? else { return Ok(None) };
        match HeldLock::try_on(file) {
            Ok(lock) => Ok(Some(Self(lock))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at("lock", folder),
        }
    }

    /// Waits for the lock of the stage in `folder`. Returns `None` if the stage has no flow.
    pub(crate) fn wait_on(folder: &Path, announce: &dyn Fn()) -> Result<Option<Self>> {
        let Some(file) = open(folder)? else { return Ok(None) };
        let lock = HeldLock::wait(file, File::try_lock, announce).at("lock", folder)?;
        Ok(Some(Self(lock)))
    }
}

fn open(folder: &Path) -> Result<Option<File>> {
    // NFS locks only files that are open for writing.
    match File::options().write(true).open(folder.join(FLOW).join("lock")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => Ok(Some(opened.at("lock", folder)?)),
    }
}
