//! The caller's way into a sandbox's mounts.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::mount::fsconfig_reconfigure;

/// A sandbox's root, and the overlays that stage its writes. While this is open, they stay mounted.
#[derive(Debug)]
pub struct StagedMounts {
    pub(super) root: OwnedFd,
    /// A context for reconfiguring each overlay.
    pub(super) overlays: Vec<OwnedFd>,
}

impl StagedMounts {
    /// The root folder, opened with `O_PATH`. Paths below it lead through the sandbox's own mounts.
    pub fn root(&self) -> BorrowedFd<'_> {
        self.root.as_fd()
    }

    /// Has each overlay forget the names that no process is using, so that it looks them up afresh.
    pub fn forget_names(&self) -> io::Result<()> {
        // Reconfiguring with no option changes nothing else. It takes a capability that pid 1 has given
        // up, and that the caller has as the owner of the sandbox's user namespace.
        for overlay in &self.overlays {
            fsconfig_reconfigure(overlay)?;
        }
        Ok(())
    }

    /// Makes a second set of descriptors, for another thread.
    pub fn try_clone(&self) -> io::Result<Self> {
        let overlays = self.overlays.iter().map(OwnedFd::try_clone).collect::<io::Result<_>>()?;
        Ok(Self { root: self.root.try_clone()?, overlays })
    }
}
