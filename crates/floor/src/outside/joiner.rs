//! The caller's part in joins: starting further commands in its sandbox, and stopping it.

use std::borrow::Cow;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::OnceLock;
use std::time::Instant;

use crate::error::Error;
use crate::inside::TIME_TO_END;
use crate::ipc::channel::Channel;
use crate::ipc::descriptors::OutgoingFds;
use crate::ipc::joining::{Join, Order, Report};
use crate::ipc::messages::{Request, ToInit};
use crate::outcome::End;
use crate::plan::Command;
use crate::poll;

/// A way into a sandbox for any number of threads, while one is in [`Sandbox::wait`](crate::Sandbox::wait).
pub struct Joiner {
    joins: Channel<Join, ()>,
    /// A second descriptor for the caller's channel. Each message is one packet, so two cannot mix.
    to_init: ToInit<'static>,
    /// When to kill a sandbox that was asked to stop. A run can starve its init process.
    stop_deadline: OnceLock<Instant>,
}

impl Joiner {
    /// Also returns the init process's end of the channel for joins.
    pub(super) fn new(to_init: &ToInit) -> io::Result<(Self, OwnedFd)> {
        let (joins, inits_end) = Channel::pair()?;
        let to_init = to_init.as_fd().try_clone_to_owned()?.into();
        Ok((Self { joins, to_init, stop_deadline: OnceLock::new() }, inits_end.into()))
    }

    /// Starts `command` in the sandbox, confined as its first command is, and waits for its end.
    /// `client` is the descriptor that [`Client::new`](crate::Client::new) returned.
    pub fn run(&self, command: &Command, client: OwnedFd) -> Report {
        let to_leader = match self.send_order(command, client) {
            Ok(to_leader) => to_leader,
            Err(error) => return Report::Failed(Error::in_step("hand over the command", error)),
        };
        match to_leader.receive() {
            Ok(Some((report, _))) => report,
            Ok(None) => self.explain_silence(),
            Err(error) => Report::Failed(Error::lost(error)),
        }
    }

    /// Begins to end the sandbox: every process gets SIGTERM, and a second later SIGKILL.
    pub fn stop(&self) {
        let is_first = self.stop_deadline.set(Instant::now() + TIME_TO_END).is_ok();
        if is_first {
            // If the request cannot be sent, the deadline still ends the sandbox.
            let _ = self.to_init.try_send_with(&Request::Stop, &OutgoingFds::default());
        }
    }

    pub(super) fn is_stop_overdue(&self) -> bool {
        poll::has_passed(self.stop_deadline.get().copied())
    }

    /// Takes no more joins. Call this before the sandbox's processes are killed.
    pub(super) fn close(&self) {
        self.joins.shut_down();
    }

    /// The descriptors that are sent close on return, so each side sees when the other is gone.
    fn send_order<'a>(
        &self,
        command: &'a Command,
        client: OwnedFd,
    ) -> io::Result<Channel<Order<'a>, Report>> {
        let (to_leader, leaders_end) = Channel::pair()?;
        let mut fds = OutgoingFds::default();
        let order = Order { command: Cow::Borrowed(command), client: fds.add(&client) };
        to_leader.try_send_with(&order, &fds)?;
        drop(client);

        let mut fds = OutgoingFds::default();
        let join = Join(fds.add_borrowed(leaders_end.as_fd()));
        self.joins.try_send_with(&join, &fds)?;
        Ok(to_leader)
    }

    /// Says what became of a command whose session leader has died without a report.
    fn explain_silence(&self) -> Report {
        // Nothing is ever sent this way, so the channel is readable only once it has ended.
        match self.joins.is_readable() {
            Ok(true) => Report::CutShort,
            // Something in the sandbox has killed it, such as `kill -KILL -1`.
            Ok(false) => Report::Ended(End::Signalled(libc::SIGKILL as u8)),
            Err(error) => Report::Failed(Error::lost(error)),
        }
    }
}
