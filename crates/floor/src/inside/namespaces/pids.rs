//! Choosing where the sandbox's pids begin.
//!
//! A new pid namespace counts from 1. Every run would then give out the same few pids, and the pid file
//! that a server left in one run would name a living process in the next.

use std::{fs, io};

/// Makes the pids after 1 follow the host's, half of their range away.
///
/// Each process in a sandbox uses up a pid of the host's too. So a sandbox begins above all pids of
/// those that ended before it, until the host's wrap around. The distance keeps it clear of the pids
/// that the host has given out lately.
///
/// Call this while `/proc` is the host's. It fails on a kernel without `CONFIG_CHECKPOINT_RESTORE`.
pub(super) fn follow_the_hosts() -> io::Result<()> {
    let pid_on_host = parse(&fs::read_link("/proc/self")?.to_string_lossy())?;
    // Both settings are those of the pid namespace that opens them, whichever `/proc` they are in.
    // Before Linux 6.14 the first is the same in all.
    let range = parse(&fs::read_to_string("/proc/sys/kernel/pid_max")?)?;
    let last_pid = (pid_on_host + range / 2) % range;
    fs::write("/proc/sys/kernel/ns_last_pid", last_pid.to_string())
}

fn parse(number: &str) -> io::Result<u32> {
    number.trim_end().parse().map_err(io::Error::other)
}
