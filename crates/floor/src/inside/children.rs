//! Signalling, killing and naming all of the sandbox's processes, from its init process.
//!
//! Pid 1 reaches them all at once, through its pid namespace. A subreaper has to walk its descendants.
//! Each function asks the kernel which this process is, and trusts no plan for that: outside a pid
//! namespace, `kill(-1)` would hit every process of the user.

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, wait};

use crate::procfs;

const MOST_NAMES: usize = 100;
/// As a process group this is `kill(-1)`, which means every process in the namespace but the sender.
const EVERYONE: Pid = Pid::INIT;

/// Sends `signal` to every other process in the sandbox.
pub(super) fn signal_all(signal: Signal) {
    let own_pid = getpid();
    if own_pid.is_init() {
        // This fails if there is no other process.
        let _ = kill_process_group(EVERYONE, signal);
    } else {
        procfs::signal_descendants(own_pid, signal);
    }
}

/// Kills and reaps every other process in the sandbox.
///
/// Pid 1's exit would kill them too, but only after its last reply has gone out and the locks are released.
pub(super) fn kill_all() {
    // A subreaper can miss a process that is just being born, so it must not block on one.
    let options = if getpid().is_init() { WaitOptions::empty() } else { WaitOptions::NOHANG };

    signal_all(Signal::KILL);
    loop {
        match wait(options) {
            Ok(Some(_)) => {}
            // A child is alive still, perhaps one that the last walk missed.
            Ok(None) => signal_all(Signal::KILL),
            // This is ECHILD. Every orphan becomes this process's child, so none is left at all.
            Err(_) => return,
        }
    }
}

/// The names of the other processes that are alive in the sandbox.
pub(super) fn names() -> Vec<String> {
    let own_pid = getpid();
    let processes =
        if own_pid.is_init() { procfs::all_processes() } else { procfs::descendants(own_pid) };

    let others = processes.into_iter().filter(|&pid| pid != own_pid);
    let alive = others.filter_map(procfs::stat_if_readable).filter(|stat| !stat.is_zombie());
    alive.map(|stat| stat.name).take(MOST_NAMES).collect()
}
