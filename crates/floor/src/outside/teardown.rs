//! Ending the init process, and waiting for the kernel to take its sandbox apart.

use std::os::fd::{AsFd, OwnedFd};

use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, pidfd_send_signal, waitid};

use super::mounts::StagedMounts;
use crate::plan::FloorKind;
use crate::procfs;

/// The inode number that the kernel gives the machine's first pid namespace (`PROC_PID_INIT_INO`).
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;

/// The init process's exit, during which the kernel unmounts the view. Dropping this kills whatever
/// is left of the sandbox, and waits for that exit.
#[derive(Debug)]
pub struct Teardown {
    /// A pidfd for the init process, until that has been reaped.
    pidfd: Option<OwnedFd>,
    floor: FloorKind,
    /// The init process does not begin to exit while this end of its channel is open.
    channel: Option<OwnedFd>,
    /// The sandbox's root. It is kept here so that it is closed before any wait for the unmounting.
    mounts: Option<StagedMounts>,
}

impl Teardown {
    pub(super) fn new(pidfd: OwnedFd, floor: FloorKind) -> Self {
        Self { pidfd: Some(pidfd), floor, channel: None, mounts: None }
    }

    /// Holds the sandbox's root until the sandbox ends.
    pub(super) fn hold_mounts(&mut self, mounts: StagedMounts) {
        self.mounts = Some(mounts);
    }

    /// The sandbox's root, if it has its own and has not ended.
    pub(super) fn mounts(&self) -> Option<&StagedMounts> {
        self.mounts.as_ref()
    }

    /// Keeps the channel open, so that the unmounting takes no processor from a caller that is
    /// about to exit.
    pub(super) fn postpone(&mut self, channel: OwnedFd) {
        self.mounts = None;
        self.channel = Some(channel);
    }

    /// The host's number for the init process, until that has been reaped.
    pub(super) fn init_pid(&self) -> Option<Pid> {
        procfs::pid_of(self.pidfd.as_ref()?.as_fd())
    }

    /// Has the unmounting begin now, while the caller goes on with other work.
    pub fn begin(&mut self) {
        self.channel = None;
    }

    /// Waits until the sandbox's overlays are unmounted, so that their stores can be used.
    pub fn wait(&mut self) {
        // An open descriptor would keep its mount alive.
        self.mounts = None;
        match self.floor {
            // The death of pid 1 kills every other process in its namespace.
            FloorKind::Namespaces => {}
            // The death of a subreaper would only set its descendants free.
            FloorKind::Landlock => self.kill_descendants(),
        }

        let Some(pidfd) = self.pidfd.take() else { return };
        // Both calls fail only if the process is gone, and other code in the caller has reaped it.
        let _ = pidfd_send_signal(&pidfd, Signal::KILL);
        let _ = retry_on_intr(|| waitid(WaitId::PidFd(pidfd.as_fd()), WaitIdOptions::EXITED));
    }

    fn kill_descendants(&self) {
        // One pass can miss a process that is just being born, or whose parent is just dying. The
        // init process may be killing them too, and once it is dead a missed one would go free.
        while let Some(init) = self.init_pid() {
            let listed = procfs::signal_descendants(init, Signal::KILL);
            // A process becomes a zombie only after its children have passed to the init process.
            // So if all that were listed are dead, a second list has any that the first missed.
            let are_dead = !listed.iter().any(|&pid| procfs::is_alive(pid));
            if are_dead && procfs::descendants(init).iter().all(|pid| listed.contains(pid)) {
                break;
            }
        }
    }

    /// Leaves the init process for the machine's own init to reap. This is for a caller that is about
    /// to exit. In a container it waits after all, since the first process there often reaps nobody.
    pub fn leave_to_init(mut self) {
        // If the namespace cannot be told, waiting is the safe choice.
        let Ok(namespace) = rustix::fs::stat("/proc/self/ns/pid") else { return };
        if namespace.st_ino == INITIAL_PID_NAMESPACE {
            self.pidfd = None;
            // The channel now closes with this process, and only then does the unmounting begin.
            std::mem::forget(self.channel.take());
        }
    }
}

impl Drop for Teardown {
    fn drop(&mut self) {
        self.wait();
    }
}
