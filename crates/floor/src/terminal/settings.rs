//! The caller's terminal, as it is when a sandbox starts.

use std::io;
use std::os::fd::BorrowedFd;

use rustix::fs::{FileType, fstat};
use rustix::io::Errno;
use rustix::process::getpgrp;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{LocalModes, Termios, isatty, tcgetattr, tcgetpgrp};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Step};

/// The caller's terminal, and how the caller uses it.
pub(crate) struct TerminalSettings {
    /// The standard stream from which keys are read.
    pub(super) keyboard: BorrowedFd<'static>,
    /// The standard stream to which output is written.
    pub(super) screen: BorrowedFd<'static>,
    /// The modes to restore when keys are no longer relayed.
    pub(super) modes: Termios,
    /// Whether other programs of the same pipeline, such as a pager, may be using the terminal too.
    is_shared: bool,
    /// Whether keys go to the sandbox from the start. Otherwise they do once it asks for them.
    pub(super) starts_with_keys: bool,
}

/// What only the process at a terminal can tell about its use of that terminal.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct TerminalUse {
    is_shared: bool,
    starts_with_keys: bool,
}

impl TerminalSettings {
    pub(crate) fn usage(&self) -> TerminalUse {
        TerminalUse { is_shared: self.is_shared, starts_with_keys: self.starts_with_keys }
    }

    /// Reads the settings of another process's terminal, which is on this one's standard streams.
    pub(crate) fn of_client(usage: TerminalUse) -> io::Result<Self> {
        let settings = Self::read()?.ok_or(Errno::NOTTY)?;
        let TerminalUse { is_shared, starts_with_keys } = usage;
        Ok(Self { is_shared, starts_with_keys, ..settings })
    }

    /// Reads the settings. Returns `None` if no standard stream is a terminal.
    pub(crate) fn of_caller() -> Result<Option<Self>, Error> {
        Self::read().step("read the terminal's settings")
    }

    fn read() -> io::Result<Option<Self>> {
        let Some(keyboard) = first_terminal([stdin(), stdout(), stderr()]) else { return Ok(None) };
        let Some(screen) = first_terminal([stdout(), stderr(), stdin()]) else { return Ok(None) };

        // Some shells join a pipeline with sockets.
        let output = FileType::from_raw_mode(fstat(stdout())?.st_mode);
        let is_shared = !isatty(stdin()) || output.is_fifo() || output.is_socket();
        let starts_with_keys = !is_shared && is_in_foreground(keyboard);
        let modes = tcgetattr(keyboard)?;
        Ok(Some(Self { keyboard, screen, modes, is_shared, starts_with_keys }))
    }

    /// The modes of the caller's terminal while its keys are relayed.
    pub(super) fn raw_modes(&self) -> Termios {
        let mut raw = self.modes.clone();
        raw.make_raw();
        // The rest of the pipeline still needs its newlines translated, and its signal on Ctrl-C.
        if self.is_shared {
            raw.output_modes = self.modes.output_modes;
            raw.local_modes |= self.modes.local_modes & LocalModes::ISIG;
        }
        raw
    }
}

fn first_terminal(streams: [BorrowedFd<'static>; 3]) -> Option<BorrowedFd<'static>> {
    streams.into_iter().find(|&stream| isatty(stream))
}

/// Whether this process may read from `terminal` and set its modes, without being stopped for it.
pub(super) fn is_in_foreground(terminal: BorrowedFd) -> bool {
    match tcgetpgrp(terminal) {
        Ok(foreground_job) => foreground_job == getpgrp(),
        // Job control applies only to a process's controlling terminal.
        Err(_) => true,
    }
}
