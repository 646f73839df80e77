//! What ends or signals a joined command from outside: its time limit, and its [`Signaller`].

use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use super::signaller::Signaller;
use crate::ipc::joining::{ClientRequest, ToLeader};
use crate::ipc::messages::Control;
use crate::poll::{self, Interest};

/// How long a session leader has to report a kill. A process in the run can stop it with SIGSTOP.
const TIME_TO_REPORT: Duration = Duration::from_secs(5);

/// What a client does to its command, besides passing on this process's own signals.
#[derive(Clone, Copy, Default)]
pub struct Controls<'a> {
    /// How long the command may take, with its start.
    pub timeout: Option<Duration>,
    /// Brings signals from other threads.
    pub signaller: Option<&'a Signaller>,
}

/// The controls of one command, from the moment when it is asked for.
pub(super) struct Watch<'a> {
    signaller: Option<&'a Signaller>,
    /// When the time is up, or after a kill, when to give up on the session leader.
    deadline: Option<Instant>,
    is_killed: bool,
    pub(super) has_timed_out: bool,
}

impl<'a> Watch<'a> {
    pub(super) fn begin(controls: Controls<'a>) -> Self {
        // A timeout that is too long to add to the clock is no limit.
        let deadline = controls.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        Self { signaller: controls.signaller, deadline, is_killed: false, has_timed_out: false }
    }

    pub(super) fn interest(&self) -> Interest<'a> {
        self.signaller.map_or(Interest::Nothing, |signaller| Interest::Read(signaller.readiness()))
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// Whether the session leader has had its time to report a kill.
    pub(super) fn has_given_up(&self) -> bool {
        self.is_killed && poll::has_passed(self.deadline)
    }

    /// Waits until the session leader has said something. Returns false on giving up.
    pub(super) fn wait_for_reply(&mut self, leader: &ToLeader) -> io::Result<bool> {
        while !self.has_given_up() {
            self.check_time(leader);
            let interests = [Interest::Read(leader.as_fd()), self.interest()];
            let [has_reply, has_signal] = poll::wait(interests, self.deadline)?;
            if has_reply {
                return Ok(true);
            }
            if has_signal {
                self.forward_signal(leader)?;
            }
        }
        Ok(false)
    }

    /// Passes on the signal that [`Self::interest`] waited for.
    pub(super) fn forward_signal(&mut self, leader: &ToLeader) -> io::Result<()> {
        let Some(signaller) = self.signaller else { return Ok(()) };
        match signaller.receive()? {
            libc::SIGKILL => self.kill(leader),
            // Nothing is sent after a kill, so a leader that is stopped cannot fill the channel then.
            _ if self.is_killed => {}
            number => leader.send(&ClientRequest::Control(Control::SignalJob(number))),
        }
        Ok(())
    }

    pub(super) fn check_time(&mut self, leader: &ToLeader) {
        if !self.is_killed && poll::has_passed(self.deadline) {
            self.has_timed_out = true;
            self.kill(leader);
        }
    }

    fn kill(&mut self, leader: &ToLeader) {
        if !self.is_killed {
            self.is_killed = true;
            self.deadline = Some(Instant::now() + TIME_TO_REPORT);
            leader.send(&ClientRequest::KillSession { has_timed_out: self.has_timed_out });
        }
    }
}
