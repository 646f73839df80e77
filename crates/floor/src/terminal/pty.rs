//! The sandbox's own terminal, as the leader of its session holds it. That is the init process, or
//! the session leader of a joined command.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::process::{Pid, getpid, ioctl_tiocsctty};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{self, OptionalActions, Termios, tcgetattr, tcsetattr};

use super::settings::TerminalSettings;
use crate::error::{Error, Step};
use crate::stdio::StandardStream;

/// Both ends of a pty that is not in use yet.
pub(crate) struct PtyEnds {
    pub(crate) leader: OwnedFd,
    pub(crate) follower: OwnedFd,
}

impl PtyEnds {
    /// Makes a pty in the devpts that `/dev/ptmx` leads to.
    pub(crate) fn open() -> io::Result<Self> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let leader = openpt(flags)?;
        unlockpt(&leader)?;
        // This opens the follower through the leader, and trusts no path under /dev/pts.
        let follower = ioctl_tiocgptpeer(&leader, flags)?;
        Ok(Self { leader, follower })
    }
}

/// The controlling terminal of this process's session.
pub(crate) struct Pty {
    /// The leader end, until it goes to the caller.
    leader: Option<OwnedFd>,
    follower: OwnedFd,
    starts_with_keys: bool,
    callers_terminal: OwnedFd,
    callers_modes: Termios,
    /// The modes that the caller gives its terminal while it relays keys.
    relayed_modes: Termios,
}

impl Pty {
    /// If the caller has a terminal, makes a pty like it, and puts that on the standard streams that
    /// were terminals.
    pub(crate) fn open_like(terminal: Option<&TerminalSettings>) -> Result<Option<Self>, Error> {
        let open = |settings| Self::from_ends(PtyEnds::open()?, settings);
        terminal.map(open).transpose().step("make a terminal")
    }

    /// Makes a new pty like the caller's terminal, and puts it on the standard streams that were terminals.
    pub(crate) fn from_ends(ends: PtyEnds, settings: &TerminalSettings) -> io::Result<Self> {
        let PtyEnds { leader, follower } = ends;

        // Otherwise the modes could be a line editor's or a pager's, which the command did not ask for.
        if settings.starts_with_keys {
            tcsetattr(&follower, OptionalActions::Now, &settings.modes)?;
        }
        termios::tcsetwinsize(&follower, termios::tcgetwinsize(settings.screen)?)?;
        // The kernel allows this because this process leads a session that has no terminal yet.
        ioctl_tiocsctty(&follower)?;

        // This copy is closed on `exec`, so the command does not get it.
        let callers_terminal = settings.keyboard.try_clone_to_owned()?;
        for stream in StandardStream::ALL {
            if termios::isatty(stream) {
                stream.replace(&follower)?;
            }
        }

        Ok(Self {
            leader: Some(leader),
            follower,
            starts_with_keys: settings.starts_with_keys,
            callers_terminal,
            callers_modes: settings.modes.clone(),
            relayed_modes: settings.raw_modes(),
        })
    }

    /// Takes the leader end. With the caller as its only holder, the pty hangs up if the caller dies.
    pub(crate) fn take_leader(&mut self) -> Option<OwnedFd> {
        self.leader.take()
    }

    /// The terminal, if the command starts as its foreground job. A command that starts in the
    /// background is stopped when it first needs keys, which tells the caller to relay them.
    pub(crate) fn foreground_from_start(&self) -> Option<BorrowedFd<'_>> {
        if self.starts_with_keys { Some(self.follower.as_fd()) } else { None }
    }

    /// The process group that has the terminal. Returns `None` while this process still has it,
    /// and after a hang-up.
    pub(crate) fn foreground_job(&self) -> Option<Pid> {
        let job = termios::tcgetpgrp(&self.follower).ok()?;
        if job == getpid() { None } else { Some(job) }
    }

    /// Makes `command` the foreground job, unless a job in the sandbox has the terminal already.
    pub(crate) fn give_to(&self, command: Pid) -> Result<(), Errno> {
        if self.foreground_job().is_some() {
            return Ok(());
        }
        termios::tcsetpgrp(&self.follower, command)
    }

    /// Makes this process the foreground job. When a session's leader exits, the kernel sends SIGHUP
    /// to that job, which would end what the command has left behind.
    pub(crate) fn take_back(&self) {
        // This fails after a hang-up, and then the terminal has no foreground job.
        let _ = termios::tcsetpgrp(&self.follower, getpid());
    }

    /// Whether the caller has closed the pty's leader.
    pub(crate) fn has_hung_up(&self) -> bool {
        matches!(tcgetattr(&self.follower), Err(Errno::IO))
    }

    /// Takes the caller's terminal out of raw mode, for a caller that was killed. Modes that a shell
    /// has set since are left alone.
    pub(crate) fn restore_callers_terminal(&self) {
        // Both calls fail if the terminal has hung up, and then there is nothing to restore.
        let Ok(now) = tcgetattr(&self.callers_terminal) else { return };
        let is_as_relayed = now.input_modes == self.relayed_modes.input_modes
            && now.output_modes == self.relayed_modes.output_modes
            && now.local_modes == self.relayed_modes.local_modes;
        if is_as_relayed {
            let _ = tcsetattr(&self.callers_terminal, OptionalActions::Now, &self.callers_modes);
        }
    }
}
