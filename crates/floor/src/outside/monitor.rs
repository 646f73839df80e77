//! What the caller plugs into a running sandbox: a server for its network, and a check of its limits.

use std::cell::Cell;
use std::io;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use super::mounts::StagedMounts;
use super::network::NetworkSockets;
use super::teardown::Teardown;
use crate::outcome::Resource;
use crate::procfs;
use crate::tmpfs::Tmpfs;

/// Serves a sandbox from outside, during [`Sandbox::wait`](crate::Sandbox::wait).
pub trait Monitor {
    /// Takes over the sandbox's sockets. This is called at most once: at the start if the plan's
    /// network [is eager](crate::Network::is_eager), and otherwise at the first DNS lookup or once it
    /// [is wanted](Self::wants_network).
    fn serve_network(&mut self, sockets: NetworkSockets) -> io::Result<()>;

    /// Whether the sandbox's sockets are needed although it has looked nothing up.
    fn wants_network(&self) -> bool {
        false
    }

    /// Returns a line of plain text for the user at the sandbox's terminal, if one is waiting.
    fn take_alert(&mut self) -> Option<String> {
        None
    }

    /// Is called once, when the wait begins.
    fn begin(&mut self, _state: &SandboxState) {}

    /// Returns the resource whose limit the sandbox has reached, if any, which ends the sandbox.
    /// This is called about forty times a second, or five while the monitor
    /// [is quiet](Self::is_quiet), and once more after the end.
    fn check_limits(&mut self, state: &SandboxState) -> Option<Resource>;

    /// A listening socket to wait on too. Whoever throws a kill switch has to connect to it.
    fn listener(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Takes a connection that waits at the [listener](Self::listener). This must not block.
    fn accept(&mut self, _state: &SandboxState) {}

    /// Whether the next check can wait. This matters only if there is a [listener](Self::listener).
    fn is_quiet(&self) -> bool {
        false
    }
}

/// A sandbox, as its [`Monitor`] can see it.
pub struct SandboxState<'a> {
    /// The files that the sandbox has in memory.
    pub tmpfs: &'a Tmpfs,
    /// Whether the sandbox has ended, so that this is the last check.
    pub has_ended: bool,
    /// The sandbox's mounts. The Landlock-only floor has none, and nor has a sandbox that was killed.
    ///
    /// Close each descriptor that comes from them by the last check, since an open one keeps its overlay
    /// mounted.
    pub mounts: Option<&'a StagedMounts>,
    pub(super) teardown: &'a Teardown,
    /// The time limit that the monitor has asked for during this check.
    pub(super) time_limit: Cell<Option<Duration>>,
}

impl<'a> SandboxState<'a> {
    pub(super) fn new(tmpfs: &'a Tmpfs, teardown: &'a Teardown, has_ended: bool) -> Self {
        Self { tmpfs, has_ended, mounts: teardown.mounts(), teardown, time_limit: Cell::new(None) }
    }

    /// Lowers the sandbox's time limit, which counts from its start. Call this only during
    /// [`Monitor::check_limits`].
    pub fn limit_time(&self, limit: Duration) {
        self.time_limit.set(Some(limit));
    }

    /// Whether the init process is seen to be the only one. This costs less than [`Self::processes`].
    pub fn is_empty(&self) -> bool {
        let Some(init) = self.teardown.init_pid() else { return false };
        procfs::has_no_children(init)
    }

    /// The sandbox's processes, without the init process, as the host numbers them.
    pub fn processes(&self) -> Vec<u32> {
        let Some(init) = self.teardown.init_pid() else { return Vec::new() };
        procfs::descendants(init).into_iter().map(procfs::number_of).collect()
    }
}
