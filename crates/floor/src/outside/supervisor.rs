//! The caller's event loop while a sandbox runs.
//!
//! It relays the terminal and signals, collects output, hands the network to the monitor, and kills
//! the sandbox if the init process fails to end it in time.

use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::io::ioctl_fionread;
use rustix::process::Signal;

use super::capture::Captures;
use super::monitor::{Monitor, SandboxState};
use super::network::NetworkSockets;
use super::teardown::Teardown;
use crate::error::{Error, Step};
use crate::ipc::messages::{Control, Ended, Reply, Request, ToInit};
use crate::kill_switch;
use crate::outcome::{End, Resource, TracedAccess};
use crate::poll::{self, Interest};
use crate::sys::signals::{self, SignalQueue, StopTarget};
use crate::terminal::relay::{Relay, RelayEvents};
use crate::tmpfs::Tmpfs;

const WATCH_STEP: &str = "watch the run";

/// The signals that a caller passes on to the command, if it shares its streams with it.
pub(super) const FORWARDED_SIGNALS: [Signal; 10] = [
    Signal::HUP,
    Signal::INT,
    Signal::QUIT,
    Signal::TERM,
    Signal::USR1,
    Signal::USR2,
    Signal::ALARM,
    Signal::TSTP,
    Signal::CONT,
    Signal::WINCH,
];

pub(super) struct Supervisor<'a> {
    pub(super) channel: &'a ToInit<'static>,
    pub(super) teardown: &'a mut Teardown,
    pub(super) signals: &'a SignalQueue,
    /// Whether this process passes signals on to the command, and stops when the command does.
    pub(super) forwards_signals: bool,
    pub(super) switches: &'a [BorrowedFd<'a>],
    pub(super) captures: &'a mut Captures,
    pub(super) relay: Option<Relay>,
    pub(super) monitor: &'a mut dyn Monitor,
    pub(super) tmpfs: &'a Tmpfs,
    /// The socket for the sandbox's DNS lookups, until the monitor gets it.
    pub(super) resolver: Option<UdpSocket>,
    /// When to kill a sandbox that has not kept its own time limit.
    pub(super) deadline: Option<Instant>,
    pub(super) last_limit_check: Instant,
    /// This process was asked to stop, and will once the command has.
    pub(super) is_suspending: bool,
    pub(super) accesses: Vec<TracedAccess>,
}

/// Which of the supervisor's descriptors are ready.
struct Events {
    reply: bool,
    signal: bool,
    lookup: bool,
    stdout: bool,
    stderr: bool,
    terminal: RelayEvents,
}

impl Supervisor<'_> {
    /// Serves the sandbox until the init process reports its end, or it has to be killed.
    pub(super) fn run(&mut self) -> Result<Ended, Error> {
        loop {
            let events = self.wait_for_events().step(WATCH_STEP)?;
            self.move_bytes(&events);
            if events.lookup {
                self.serve_network().step(WATCH_STEP)?;
            }

            if self.last_limit_check.elapsed() >= kill_switch::INTERVAL {
                self.last_limit_check = Instant::now();
                if let Some(resource) = self.check_limits(false) {
                    return Ok(self.kill(End::Limited(resource)));
                }
            }
            if events.signal {
                self.forward_signal();
            }

            // A waiting reply goes first, since it may say that the command ended in time.
            if events.reply {
                if let Some(ended) = self.receive_reply()? {
                    return Ok(ended);
                }
            } else if kill_switch::is_thrown(self.switches) {
                return Ok(self.kill(End::Halted));
            } else if poll::has_passed(self.deadline) {
                return Ok(self.kill(End::TimedOut));
            }
        }
    }

    /// Does what is left once the sandbox has ended with `end`. Returns the end to report.
    pub(super) fn finish(&mut self, end: End) -> Result<End, Error> {
        // A command may end without waiting for its lookup's answer. The monitor still sees the lookup.
        if self.has_unread_lookup() {
            // The init process serves no more requests, so only its death ends the wait for listeners.
            self.teardown.wait();
            self.serve_network().step("serve the run's network")?;
        }

        let reached = self.check_limits(true);
        if let Some(relay) = self.relay.take() {
            relay.finish();
        }

        // A command that was refused more of something may have failed before any check saw that.
        match (end, reached) {
            (End::Exited(_) | End::Signalled(_), Some(resource)) => Ok(End::Limited(resource)),
            _ => Ok(end),
        }
    }

    /// Gives the sandbox's sockets to the monitor, unless it has them already.
    pub(super) fn serve_network(&mut self) -> io::Result<()> {
        let Some(resolver) = self.resolver.take() else { return Ok(()) };
        let sockets = NetworkSockets::request(self.channel, resolver)?;
        self.monitor.serve_network(sockets)
    }

    fn wait_for_events(&self) -> io::Result<Events> {
        let relay = self.relay.as_ref();
        let interests = [
            Interest::Read(self.channel.as_fd()),
            Interest::Read(self.signals.as_fd()),
            Interest::read_if_some(self.resolver.as_ref()),
            self.captures.stdout.interest(),
            self.captures.stderr.interest(),
            relay.map_or(Interest::Nothing, Relay::interest_in_keys),
            relay.map_or(Interest::Nothing, Relay::interest_in_output),
            relay.map_or(Interest::Nothing, Relay::interest_in_room),
        ];
        let [reply, signal, lookup, stdout, stderr, keys, output, room] =
            poll::wait(interests, Some(kill_switch::next_check(self.deadline)))?;
        let terminal = RelayEvents { keys, output, room };
        Ok(Events { reply, signal, lookup, stdout, stderr, terminal })
    }

    fn move_bytes(&mut self, events: &Events) {
        if events.stdout {
            self.captures.stdout.read_once();
        }
        if events.stderr {
            self.captures.stderr.read_once();
        }
        let Some(relay) = &mut self.relay else { return };
        if let Some(control) = relay.transfer(&events.terminal) {
            self.send(control);
        }
    }

    /// Handles one reply. Returns the sandbox's end if this was the last.
    fn receive_reply(&mut self) -> Result<Option<Ended>, Error> {
        let Some((reply, _)) = self.channel.receive().step(WATCH_STEP)? else {
            // The init process died without a word, and its command goes with it.
            return Ok(Some(self.kill(End::Signalled(libc::SIGKILL as u8))));
        };
        match reply {
            Reply::Ended(ended) => return Ok(Some(ended)),
            Reply::Failed(error) => return Err(error),
            Reply::Traced(access) => self.accesses.push(access),
            Reply::Stopped(signal) => self.follow_stop(signal),
            // These answer requests, and `Sandbox` has waited for each such answer.
            Reply::Started(_) | Reply::Spawned | Reply::SpawnFailed(_) => {}
        }
        Ok(None)
    }

    /// Kills the sandbox from outside, for the reason that `end` gives.
    fn kill(&mut self, end: End) -> Ended {
        self.teardown.wait();
        Ended::new(end)
    }

    fn check_limits(&mut self, has_ended: bool) -> Option<Resource> {
        let state = SandboxState { tmpfs: self.tmpfs, has_ended, teardown: self.teardown };
        self.monitor.check_limits(&state)
    }

    fn has_unread_lookup(&self) -> bool {
        let Some(resolver) = &self.resolver else { return false };
        // FIONREAD does not fail on an open UDP socket.
        ioctl_fionread(resolver).is_ok_and(|bytes| bytes > 0)
    }

    fn send(&self, control: Control) {
        self.channel.send(&Request::Control(control));
    }

    fn forward_signal(&mut self) {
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
            Signal::INT | Signal::QUIT => self.send(Control::SignalJob(signal.as_raw())),
            Signal::TSTP => {
                self.is_suspending = true;
                self.send(Control::SignalJob(signal.as_raw()));
            }
            _ => self.send(Control::Signal(signal.as_raw())),
        }
    }

    /// Stops this process because `signal` has stopped the command. The caller's shell learns of
    /// the stop only in that way.
    fn follow_stop(&mut self, signal: i32) {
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
                self.send(Control::Foreground);
            }
        }
        self.send(Control::Continue);
    }
}
