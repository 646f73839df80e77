//! Carries bytes between the caller's terminal and the sandbox's pty.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::{Errno, ioctl_fionbio, ioctl_fionread, read, write};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use super::screen::Screen;
use super::settings::{TerminalSettings, is_in_foreground};
use super::typeahead;
use crate::ipc::messages::Control;
use crate::poll::{self, Interest};

const CHUNK: usize = 16 * 1024;
/// How much output is shown after the command has stopped. Its other processes may keep writing.
const MOST_CHUNKS_AFTER_STOP: usize = 8;
/// How much is shown after a joined command has ended. That is several times what a pty holds.
const MOST_CHUNKS_AFTER_END: usize = 64;

/// After this long with no output, a program is not in the middle of a control sequence.
const TIME_TO_REST: Duration = Duration::from_millis(10);

/// Who gets the keys of the caller's terminal.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    /// The sandbox has not asked for them. A whole line that nobody else takes counts as asking,
    /// since a program that only polls its input is never stopped for it.
    Unclaimed,
    /// Another program is reading them.
    Taken,
    /// The sandbox gets them as soon as this process is in the foreground.
    Wanted,
    /// The sandbox gets them, and the terminal is in raw mode.
    Relayed,
    /// The terminal has hung up.
    Gone,
}

/// Which of a relay's three interests are ready.
pub(crate) struct RelayEvents {
    /// The caller's terminal has keys to read.
    pub(crate) keys: bool,
    /// The pty has output to read.
    pub(crate) output: bool,
    /// The pty has room for keys.
    pub(crate) room: bool,
}

/// Joins the caller's terminal to the pty's leader. Dropping this restores the caller's terminal.
pub(crate) struct Relay {
    settings: TerminalSettings,
    leader: OwnedFd,
    keys: Keys,
    /// The keys that were typed, and that the pty has not yet taken.
    typed: Vec<u8>,
    /// Whether the latest keys included the one that suspends.
    was_suspend_typed: bool,
    screen: Screen,
    last_output: Instant,
    /// Whether the sandbox has closed or hung up its pty.
    is_pty_closed: bool,
}

impl Relay {
    pub(crate) fn start(settings: TerminalSettings, leader: OwnedFd) -> io::Result<Self> {
        // A command that does not read its keys must not block the caller. The caller's own terminal
        // stays blocking, since other processes share that flag.
        ioctl_fionbio(&leader, true)?;

        let keys = if settings.starts_with_keys { Keys::Wanted } else { Keys::Unclaimed };
        let mut relay = Self {
            settings,
            leader,
            keys,
            typed: Vec::new(),
            was_suspend_typed: false,
            screen: Screen::default(),
            last_output: Instant::now(),
            is_pty_closed: false,
        };
        relay.claim_keys();
        Ok(relay)
    }

    pub(crate) fn interest_in_keys(&self) -> Interest<'_> {
        let is_listening = matches!(self.keys, Keys::Relayed | Keys::Unclaimed);
        if self.is_pty_closed || !is_listening || !self.typed.is_empty() {
            return Interest::Nothing;
        }
        Interest::Read(self.settings.keyboard)
    }

    pub(crate) fn interest_in_output(&self) -> Interest<'_> {
        if self.is_pty_closed {
            return Interest::Nothing;
        }
        Interest::Read(self.leader.as_fd())
    }

    pub(crate) fn interest_in_room(&self) -> Interest<'_> {
        if self.is_pty_closed || self.typed.is_empty() {
            return Interest::Nothing;
        }
        Interest::Write(self.leader.as_fd())
    }

    /// Moves the bytes that are ready. Returns what the init process has to do as a result.
    pub(crate) fn transfer(&mut self, events: &RelayEvents) -> Option<Control> {
        if events.output {
            self.show_output();
        }
        if events.room {
            // After an error the keys stay queued. If the pty has closed, reading from it shows that.
            let taken = write(&self.leader, &self.typed).unwrap_or(0);
            self.typed.drain(..taken);
        }
        match self.keys {
            Keys::Unclaimed if events.keys => self.claim_typed_line(),
            Keys::Relayed if events.keys => self.read_keys(),
            _ => None,
        }
    }

    /// Whether an [alert](Self::alert) would come between two pieces of the sandbox's output.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.last_output.elapsed() >= TIME_TO_REST && ioctl_fionread(&self.leader) == Ok(0)
    }

    /// Tells the user something. `text` has no control characters and no `;`.
    ///
    /// A program that reads single keys draws the screen itself, and a line would garble that. Then the
    /// terminal only gets a bell and a notification, in each of the two common forms.
    pub(crate) fn alert(&self, text: &str) {
        let takes_lines = |modes: termios::Termios| modes.local_modes.contains(LocalModes::ICANON);
        let alert =
            if tcgetattr(&self.leader).is_ok_and(takes_lines) && !self.screen.is_taken_over() {
                format!("hardpan: {text}\r\n")
            } else {
                format!("\x07\x1b]9;hardpan: {text}\x07\x1b]777;notify;hardpan;{text}\x07")
            };
        self.show(alert.as_bytes());
    }

    /// Decides who a line is for that was typed while nobody had claimed the keys.
    fn claim_typed_line(&mut self) -> Option<Control> {
        // A pager or an editor would have switched line editing and echo off.
        let plain = LocalModes::ICANON | LocalModes::ECHO;
        let modes = tcgetattr(self.settings.keyboard);
        let has_plain_modes = modes.is_ok_and(|modes| modes.local_modes.contains(plain));
        let is_for_sandbox =
            termios::isatty(rustix::stdio::stdin()) && self.is_in_foreground() && has_plain_modes;

        self.keys = if is_for_sandbox { Keys::Wanted } else { Keys::Taken };
        let has_keys = self.claim_keys();
        if has_keys { Some(Control::Foreground) } else { None }
    }

    fn read_keys(&mut self) -> Option<Control> {
        let mut buffer = [0; CHUNK];
        match read(self.settings.keyboard, &mut buffer) {
            Ok(length @ 1..) => self.typed.extend(&buffer[..length]),
            Err(Errno::INTR | Errno::AGAIN) => {}
            // In raw mode Ctrl-D is a plain byte, so an end or an error means a hang-up.
            Ok(0) | Err(_) => {
                self.keys = Keys::Gone;
                return Some(Control::SignalJob(libc::SIGHUP));
            }
        }
        let suspend = self.settings.modes.special_codes[SpecialCodeIndex::VSUSP];
        self.was_suspend_typed = self.typed.contains(&suspend);
        None
    }

    /// Shows one chunk of the pty's output. Returns whether there was any.
    fn show_output(&mut self) -> bool {
        let mut buffer = [0; CHUNK];
        match read(&self.leader, &mut buffer) {
            Ok(length @ 1..) => {
                self.screen.observe(&buffer[..length]);
                self.show(&buffer[..length]);
                self.last_output = Instant::now();
                true
            }
            Err(Errno::INTR | Errno::AGAIN) => false,
            // The leader answers EIO once no process has the follower open.
            Ok(0) | Err(_) => {
                self.is_pty_closed = true;
                false
            }
        }
    }

    fn show(&self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match write(self.settings.screen, bytes) {
                Ok(written) => bytes = &bytes[written..],
                // Another program may have left the terminal non-blocking. If this wait fails, the
                // write is only tried again sooner.
                Err(Errno::INTR | Errno::AGAIN) => {
                    let _ = poll::wait([Interest::Write(self.settings.screen)], None);
                }
                // Output for a terminal that has hung up is dropped.
                Err(_) => return,
            }
        }
    }

    /// Gives the pty the size of the caller's terminal.
    pub(crate) fn copy_size(&self) {
        // Each call fails only after its terminal has hung up, when the size no longer matters.
        if let Ok(size) = termios::tcgetwinsize(self.settings.screen) {
            let _ = termios::tcsetwinsize(&self.leader, size);
        }
    }

    /// Whether this process is in the foreground job of the caller's terminal.
    pub(crate) fn is_in_foreground(&self) -> bool {
        is_in_foreground(self.settings.keyboard)
    }

    /// Notes that the sandbox needs keys.
    pub(crate) fn want_keys(&mut self) {
        if matches!(self.keys, Keys::Unclaimed | Keys::Taken) {
            self.keys = Keys::Wanted;
        }
    }

    /// Starts relaying keys, if the sandbox wants them and this process is in the foreground. Returns
    /// whether they are relayed.
    pub(crate) fn claim_keys(&mut self) -> bool {
        // A job gets no SIGWINCH while it is not in the foreground.
        self.copy_size();
        if !matches!(self.keys, Keys::Wanted | Keys::Relayed) {
            return false;
        }
        // Setting modes from the background would stop this process with SIGTTOU.
        if !self.is_in_foreground() {
            self.keys = Keys::Wanted;
            return false;
        }

        // The modes that a background job found at its start may have been the shell's line editor's.
        let keyboard = self.settings.keyboard;
        if self.keys == Keys::Wanted
            && !self.settings.starts_with_keys
            && let Ok(modes) = tcgetattr(keyboard)
        {
            self.settings.modes = modes;
        }

        // This fails if the terminal has hung up, and then the next step does too.
        if let Ok(keys) = typeahead::take(keyboard) {
            self.typed.extend(keys);
        }
        let made_raw = tcsetattr(keyboard, OptionalActions::Now, &self.settings.raw_modes());
        self.keys = if made_raw.is_ok() { Keys::Relayed } else { Keys::Gone };
        made_raw.is_ok()
    }

    /// Gives the terminal back while the command is stopped. Returns whether the user typed the
    /// key that stopped it.
    pub(crate) fn release_terminal(&mut self) -> bool {
        // This shows what a full-screen program wrote to leave its screen.
        self.show_waiting_output(MOST_CHUNKS_AFTER_STOP);
        self.restore_modes();
        std::mem::take(&mut self.was_suspend_typed)
    }

    fn restore_modes(&mut self) {
        if self.keys == Keys::Relayed {
            // This fails if the terminal has hung up.
            let _ = tcsetattr(self.settings.keyboard, OptionalActions::Now, &self.settings.modes);
            self.keys = Keys::Wanted;
        }
    }

    /// Shows the rest of the output. Call this once no process of the sandbox is left.
    pub(crate) fn finish(mut self) {
        while self.show_output() {}
    }

    /// Shows the rest of a joined command's output, and returns the pty's leader. Processes that the
    /// command has left behind may keep writing to it.
    pub(crate) fn leave(mut self) -> io::Result<OwnedFd> {
        self.show_waiting_output(MOST_CHUNKS_AFTER_END);
        self.leader.try_clone()
    }

    fn show_waiting_output(&mut self, most_chunks: usize) {
        for _ in 0..most_chunks {
            let had_output = self.show_output();
            if !had_output {
                break;
            }
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.show(&self.screen.reset());
        self.restore_modes();
    }
}
