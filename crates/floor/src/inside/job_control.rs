//! What a command's parent does in the place of a shell: it signals the job, and reads its status.

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitStatus, kill_process, kill_process_group};

use crate::ipc::messages::Control;
use crate::outcome::End;
use crate::terminal::pty::Pty;

/// Carries out `control` on `command`, which leads a process group and has `pty` as its terminal.
pub(super) fn apply(control: Control, command: Pid, pty: Option<&Pty>) -> Result<(), Errno> {
    let signal_for = |number| Signal::from_named_raw(number).ok_or(Errno::INVAL);

    match control {
        Control::Signal(number) => kill_process(command, signal_for(number)?),
        Control::SignalJob(number) => {
            // A shell in the sandbox may have given the terminal to one of its own jobs.
            let job = pty.and_then(Pty::foreground_job).unwrap_or(command);
            kill_process_group(job, signal_for(number)?)
        }
        Control::Continue => kill_process_group(command, Signal::CONT),
        Control::Foreground => pty.ok_or(Errno::NOTTY)?.give_to(command),
    }
}

/// How a child ended, given a status that is not that of a stop.
pub(super) fn end_of(status: WaitStatus) -> End {
    match status.exit_status() {
        Some(code) => End::Exited(code as u8),
        // A child that has neither stopped nor exited was killed by a signal.
        None => End::Signalled(status.terminating_signal().unwrap_or(0) as u8),
    }
}
