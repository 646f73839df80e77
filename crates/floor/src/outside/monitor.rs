//! What the caller plugs into a running sandbox: a server for its network, and a check of its limits.

use std::io;

use super::network::NetworkSockets;
use super::teardown::Teardown;
use crate::outcome::Resource;
use crate::procfs;
use crate::tmpfs::Tmpfs;

/// Serves a sandbox from outside, during [`Sandbox::wait`](crate::Sandbox::wait).
pub trait Monitor {
    /// Takes over the sandbox's sockets. This is called at most once: at the start if the plan's
    /// network [is eager](crate::Network::is_eager), and otherwise at the first DNS lookup.
    fn serve_network(&mut self, sockets: NetworkSockets) -> io::Result<()>;

    /// Returns the resource whose limit the sandbox has reached, if any, which ends the sandbox.
    /// This is called about forty times a second, and once more after the end.
    fn check_limits(&mut self, state: &SandboxState) -> Option<Resource>;
}

/// A sandbox, as its [`Monitor`] can see it.
pub struct SandboxState<'a> {
    /// The files that the sandbox has in memory.
    pub tmpfs: &'a Tmpfs,
    /// Whether the sandbox has ended, so that this is the last check.
    pub has_ended: bool,
    pub(super) teardown: &'a Teardown,
}

impl SandboxState<'_> {
    /// The sandbox's processes, without the init process, as the host numbers them.
    pub fn processes(&self) -> Vec<u32> {
        let Some(init) = self.teardown.init_pid() else { return Vec::new() };
        procfs::descendants(init).into_iter().map(procfs::number_of).collect()
    }
}
