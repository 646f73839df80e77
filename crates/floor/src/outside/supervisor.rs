//! The caller's event loop while a sandbox runs.
//!
//! It relays the terminal and signals, collects output, hands the network to the monitor, and kills
//! the sandbox if the init process fails to end it in time.

use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use rustix::io::ioctl_fionread;

use super::capture::Captures;
use super::foreground::Foreground;
use super::joiner::Joiner;
use super::monitor::{Monitor, SandboxState};
use super::network::NetworkSockets;
use super::teardown::Teardown;
use crate::error::{Error, Step};
use crate::inside::TIME_TO_END;
use crate::ipc::descriptors::OutgoingFds;
use crate::ipc::messages::{Ended, Reply, Request, ToInit};
use crate::kill_switch;
use crate::outcome::{End, Resource, TracedAccess};
use crate::poll::{self, Interest};
use crate::terminal::relay::RelayEvents;
use crate::tmpfs::Tmpfs;

const WATCH_STEP: &str = "watch the run";

pub(super) struct Supervisor<'a> {
    pub(super) channel: &'a ToInit<'static>,
    pub(super) teardown: &'a mut Teardown,
    pub(super) foreground: Foreground<'a>,
    /// Present if further commands may join.
    pub(super) joiner: Option<&'a Joiner>,
    pub(super) switches: &'a [BorrowedFd<'a>],
    pub(super) captures: &'a mut Captures,
    pub(super) monitor: &'a mut dyn Monitor,
    pub(super) tmpfs: &'a Tmpfs,
    /// The socket for the sandbox's DNS lookups, until the monitor gets it.
    pub(super) resolver: Option<UdpSocket>,
    /// When the sandbox was ready.
    pub(super) started: Instant,
    /// When to kill a sandbox that has not kept its own time limit.
    pub(super) deadline: Option<Instant>,
    pub(super) last_limit_check: Instant,
    pub(super) accesses: Vec<TracedAccess>,
}

/// Which of the supervisor's descriptors are ready.
struct Events {
    reply: bool,
    signal: bool,
    lookup: bool,
    connection: bool,
    stdout: bool,
    stderr: bool,
    terminal: RelayEvents,
}

impl Supervisor<'_> {
    /// Serves the sandbox until the init process reports its end, or it has to be killed.
    pub(super) fn run(&mut self) -> Result<Ended, Error> {
        self.monitor.begin(&SandboxState::new(self.tmpfs, self.teardown, false));
        loop {
            let events = self.wait_for_events().step(WATCH_STEP)?;
            self.move_bytes(&events);
            if events.lookup || self.monitor.wants_network() {
                self.serve_network().step(WATCH_STEP)?;
            }
            if events.connection {
                self.monitor.accept(&SandboxState::new(self.tmpfs, self.teardown, false));
            }

            if self.last_limit_check.elapsed() >= kill_switch::INTERVAL {
                self.last_limit_check = Instant::now();
                if let Some(resource) = self.check_limits(false) {
                    return Ok(self.kill(End::Limited(resource)));
                }
            }
            if let Some(relay) = self.foreground.relay.as_ref().filter(|relay| relay.is_at_rest())
                && let Some(alert) = self.monitor.take_alert()
            {
                relay.alert(&alert);
            }
            if events.signal {
                self.foreground.forward_signal();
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
            } else if self.joiner.is_some_and(Joiner::is_stop_overdue) {
                return Ok(self.kill(End::Stopped));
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
        if let Some(relay) = self.foreground.relay.take() {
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
        let [keys, output, room] = self.foreground.terminal_interests();
        let listener = self.monitor.listener();
        let interests = [
            Interest::Read(self.channel.as_fd()),
            Interest::Read(self.foreground.signals.as_fd()),
            Interest::read_if_some(self.resolver.as_ref()),
            Interest::read_if_some(listener.as_ref()),
            self.captures.stdout.interest(),
            self.captures.stderr.interest(),
            keys,
            output,
            room,
        ];
        let may_rest = listener.is_some() && self.monitor.is_quiet();
        let interval = if may_rest { kill_switch::QUIET_INTERVAL } else { kill_switch::INTERVAL };
        let [reply, signal, lookup, connection, stdout, stderr, keys, output, room] =
            poll::wait(interests, Some(kill_switch::next_check(interval, self.deadline)))?;
        let terminal = RelayEvents { keys, output, room };
        Ok(Events { reply, signal, lookup, connection, stdout, stderr, terminal })
    }

    fn move_bytes(&mut self, events: &Events) {
        if events.stdout {
            self.captures.stdout.read_once();
        }
        if events.stderr {
            self.captures.stderr.read_once();
        }
        self.foreground.transfer(&events.terminal);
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
            Reply::Stopped(signal) => self.foreground.follow_stop(signal),
            // These answer requests, and `Sandbox` has waited for each such answer.
            Reply::Started(_) | Reply::Spawned | Reply::SpawnFailed(_) => {}
        }
        Ok(None)
    }

    /// Kills the sandbox from outside, for the reason that `end` gives.
    fn kill(&mut self, end: End) -> Ended {
        if let Some(joiner) = self.joiner {
            joiner.close();
        }
        self.teardown.wait();
        Ended::new(end)
    }

    fn check_limits(&mut self, has_ended: bool) -> Option<Resource> {
        let state = SandboxState::new(self.tmpfs, self.teardown, has_ended);
        let reached = self.monitor.check_limits(&state);
        if let Some(limit) = state.time_limit.get() {
            self.limit_time(limit);
        }
        reached
    }

    /// Has the init process keep a lower time limit, as it does the plan's.
    fn limit_time(&mut self, limit: Duration) {
        let left = limit.saturating_sub(self.started.elapsed());
        let fallback = Instant::now().checked_add(left.saturating_add(TIME_TO_END));
        self.deadline = poll::sooner(self.deadline, fallback);
        // If the request cannot be sent, the deadline still ends the sandbox.
        let _ = self.channel.try_send_with(&Request::TimeOutIn(left), &OutgoingFds::default());
    }

    fn has_unread_lookup(&self) -> bool {
        let Some(resolver) = &self.resolver else { return false };
        // FIONREAD does not fail on an open UDP socket.
        ioctl_fionread(resolver).is_ok_and(|bytes| bytes > 0)
    }
}
