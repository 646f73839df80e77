//! Letting further commands join the sandbox.
//!
//! Each gets a `session_leader`, which is forked from a process that is confined exactly as the first
//! command is. Usually that is the init process. Where the init process has other rights, it is the
//! `spawner`. Neither ever talks to a client, so no client can hold them up.

mod files;
mod server;
mod session_leader;
mod spawner;

use std::io;

use rustix::process::Signal;

pub(super) use self::server::JoinServer;
use crate::stdio::StandardStream;
use crate::sys::signals::{FORWARDED_SIGNALS, SignalQueue};

/// Blocks the signals that would end or stop a helper, and SIGCHLD. What the sandbox's processes send
/// to all of their kind then passes it by.
fn block_signals() -> io::Result<SignalQueue> {
    let mut signals = FORWARDED_SIGNALS.to_vec();
    // With SIGTTOU blocked, a process in the background may choose its terminal's foreground job.
    signals.extend([Signal::CHILD, Signal::TTIN, Signal::TTOU]);
    SignalQueue::new(&signals)
}

/// Closes this process's standard streams, whose readers wait for their last writer. Their numbers
/// stay taken, by an empty pipe.
fn release_streams() -> io::Result<()> {
    let (empty, _writer) = io::pipe()?;
    for stream in StandardStream::ALL {
        stream.replace(&empty)?;
    }
    Ok(())
}
