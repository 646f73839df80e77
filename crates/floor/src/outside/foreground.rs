//! Acting for a command towards this process's own terminal and shell.
//!
//! The caller does this for a sandbox's first command, and a client does it for a joined one.

use rustix::process::Signal;

use crate::ipc::messages::Control;
use crate::poll::Interest;
use crate::sys::signals::{self, SignalQueue, StopTarget};
use crate::terminal::relay::{Relay, RelayEvents};

/// Relays a command's terminal, passes signals on to it, and stops when it does.
pub(super) struct Foreground<'a> {
    /// Sends a request to the command's parent.
    pub(super) send: &'a dyn Fn(Control),
    pub(super) signals: &'a SignalQueue,
    /// Whether this process passes signals on to the command, and stops when the command does.
    pub(super) forwards_signals: bool,
    pub(super) relay: Option<Relay>,
    /// This process was asked to stop, and will once the command has.
    pub(super) is_suspending: bool,
}

impl Foreground<'_> {
    /// What the relay waits for: keys, output, and room for keys.
    pub(super) fn terminal_interests(&self) -> [Interest<'_>; 3] {
        match &self.relay {
            Some(relay) => {
                [relay.interest_in_keys(), relay.interest_in_output(), relay.interest_in_room()]
            }
            None => [Interest::Nothing, Interest::Nothing, Interest::Nothing],
        }
    }

    /// Moves the terminal's bytes that are ready.
    pub(super) fn transfer(&mut self, events: &RelayEvents) {
        let Some(relay) = &mut self.relay else { return };
        if let Some(control) = relay.transfer(events) {
            (self.send)(control);
        }
    }

    /// Passes the next queued signal on.
    pub(super) fn forward_signal(&mut self) {
        let Some(signal) = self.signals.next() else { return };
        match signal {
            // The kernel signals the sandbox's foreground job when its pty changes size.
            Signal::WINCH => {
                if let Some(relay) = &self.relay {
                    relay.copy_size();
                }
            }
            Signal::CONT => self.resume(),
            // A terminal sends these three to a whole job, and not only to its first process.
            Signal::INT | Signal::QUIT => (self.send)(Control::SignalJob(signal.as_raw())),
            Signal::TSTP => {
                self.is_suspending = true;
                (self.send)(Control::SignalJob(signal.as_raw()));
            }
            _ => (self.send)(Control::Signal(signal.as_raw())),
        }
    }

    /// Stops this process because `signal` has stopped the command. The caller's shell learns of
    /// the stop only in that way.
    pub(super) fn follow_stop(&mut self, signal: i32) {
        if !self.forwards_signals {
            return;
        }
        let was_asked = std::mem::take(&mut self.is_suspending);
        // The kernel sends these to a background job that uses its terminal.
        let wants_terminal = signal == libc::SIGTTIN || signal == libc::SIGTTOU;

        match &mut self.relay {
            Some(relay) if wants_terminal => {
                relay.want_keys();
                if !relay.is_in_foreground() {
                    signals::stop(StopTarget::Process, Signal::TTIN);
                }
            }
            Some(relay) => {
                // Only the user's own keystroke may stop processes outside the sandbox.
                let was_typed = relay.release_terminal();
                let target = if was_typed { StopTarget::ProcessGroup } else { StopTarget::Process };
                signals::stop(target, Signal::TSTP);
            }
            None if was_asked => signals::stop(StopTarget::Process, Signal::TSTP),
            // Something in the sandbox stopped the command, and can continue it.
            None => return,
        }
        self.resume();
    }

    /// Continues the command, in the foreground of its pty if this process is in the foreground.
    fn resume(&mut self) {
        if let Some(relay) = &mut self.relay {
            let has_keys = relay.claim_keys();
            if has_keys {
                (self.send)(Control::Foreground);
            }
        }
        (self.send)(Control::Continue);
    }
}
