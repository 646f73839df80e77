//! The process that forks session leaders where the init process is not confined as its command is.
//!
//! Confining each joined command afresh would not do. Each would be in a Landlock domain of its own,
//! and could neither signal the others nor connect to their sockets.

use std::io;
use std::os::fd::AsFd;

use rustix::process::{Pid, WaitOptions, setpgid, wait};

use super::session_leader::{self, Surroundings};
use super::{block_signals, release_streams};
use crate::ipc::joining::Joins;
use crate::poll::{self, Interest};
use crate::sys::fork::fork_helper;

/// Forks the spawner, with the restrictions of the calling thread.
pub(super) fn fork(joins: &Joins, surroundings: Surroundings) -> io::Result<Pid> {
    let spawner = fork_helper(joins.as_fd(), || {
        // The init process sees the spawner exit, and refuses the joins from then on.
        let _ = serve(joins, surroundings);
    })?;
    // A process may signal any group that has one of the sandbox's in it, so the spawner has to leave
    // the init process's before a command starts.
    setpgid(Some(spawner), None)?;
    Ok(spawner)
}

/// Serves the joins until their channel ends.
fn serve(joins: &Joins, surroundings: Surroundings) -> io::Result<()> {
    let signals = block_signals()?;
    release_streams()?;
    rustix::thread::set_name(c"hardpan-spawner")?;

    loop {
        let interests = [Interest::Read(joins.as_fd()), Interest::Read(signals.as_fd())];
        let [has_join, has_signal] = poll::wait(interests, None)?;
        if has_signal {
            signals.clear();
            while let Ok(Some(_session_leader)) = wait(WaitOptions::NOHANG) {}
        }
        if has_join {
            session_leader::fork(&session_leader::receive_join(joins)?, surroundings);
        }
    }
}
