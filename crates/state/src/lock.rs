//! Locks that end with their process.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};

use crate::error::{Error, failed};
use crate::files::make_folders;

/// A lock on a folder, held until dropped. The holder of an exclusive one may remove the folder.
#[derive(Debug)]
pub struct Lock(OwnedFd);

impl AsFd for Lock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing alone would not do: a process that another thread is starting has a copy of the
        // descriptor for a moment. If this fails, the lock still ends when the last copy is closed.
        let _ = fs::flock(&self.0, FlockOperation::Unlock);
    }
}

impl Lock {
    /// Makes the folder if need be and locks it. Returns `None` if the lock has another holder.
    pub fn try_on(folder: &Path) -> Result<Option<Self>, Error> {
        Self::acquire(folder, FlockOperation::NonBlockingLockExclusive)
    }

    /// Does what [`Self::try_on`] does, but beside any other holders that share the lock.
    pub(crate) fn try_shared_on(folder: &Path) -> Result<Option<Self>, Error> {
        Self::acquire(folder, FlockOperation::NonBlockingLockShared)
    }

    /// Makes the folder if need be and locks it, waiting for any other holder.
    pub fn wait_on(folder: &Path) -> Result<Self, Error> {
        let lock = Self::acquire(folder, FlockOperation::LockExclusive)?;
        Ok(lock.expect("a blocking lock is never refused"))
    }

    fn acquire(folder: &Path, operation: FlockOperation) -> Result<Option<Self>, Error> {
        // NFS locks only files that are open for writing, so the folder itself will not do.
        let path = folder.join("lock");
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        loop {
            let file = match fs::open(&path, flags, Mode::RUSR | Mode::WUSR) {
                Ok(file) => file,
                Err(Errno::NOENT) => {
                    make_folders(folder)?;
                    continue;
                }
                Err(errno) => return Err(failed("lock", folder)(errno)),
            };

            match retry_on_intr(|| fs::flock(&file, operation)) {
                Ok(()) => {}
                Err(Errno::WOULDBLOCK) => return Ok(None),
                Err(errno) => return Err(failed("lock", folder)(errno)),
            }

            // The previous holder may have moved or removed the folder meanwhile. Then this is a lock
            // on a file that no other process will find, and the next round makes a new one.
            let inode = fs::fstat(&file).map_err(failed("lock", folder))?.st_ino;
            if fs::lstat(&path).is_ok_and(|named| named.st_ino == inode) {
                return Ok(Some(Self(file)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_lock_is_refused_until_dropped() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("a/b");
        let held = Lock::try_on(&folder).unwrap();
        assert!(held.is_some());
        assert!(Lock::try_on(&folder).unwrap().is_none());
        drop(held);
        assert!(Lock::try_on(&folder).unwrap().is_some());
    }
}
