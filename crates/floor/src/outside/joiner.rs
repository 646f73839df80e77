//! The caller's part in joins: starting further commands in its sandbox, and stopping it.

use std::borrow::Cow;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::OnceLock;
use std::time::Instant;

use crate::error::{Error, errno_of};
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

/// A session leader that waits for its command. If this is dropped, it exits.
pub struct PreparedJoin<'a> {
    joiner: &'a Joiner,
    to_leader: io::Result<Channel<Order<'a>, Option<Report>>>,
}

impl Joiner {
    /// Also returns the init process's end of the channel for joins.
    pub(super) fn new(to_init: &ToInit) -> io::Result<(Self, OwnedFd)> {
        let (joins, inits_end) = Channel::pair()?;
        let to_init = to_init.as_fd().try_clone_to_owned()?.into();
        Ok((Self { joins, to_init, stop_deadline: OnceLock::new() }, inits_end.into()))
    }

    /// Asks for the parent of one more command. The sandbox forks it while the caller does other work.
    pub fn prepare(&self) -> PreparedJoin<'_> {
        PreparedJoin { joiner: self, to_leader: self.ask_for_leader() }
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

    /// The leader's end closes on return, so each side sees when the other is gone.
    fn ask_for_leader<'a>(&self) -> io::Result<Channel<Order<'a>, Option<Report>>> {
        let (to_leader, leaders_end) = Channel::pair()?;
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

impl PreparedJoin<'_> {
    /// Whether the session leader, after a [`Self::run`], has said that it waits for another command, and
    /// is still there. Ask only once.
    pub fn is_free_again(&self) -> bool {
        let Ok(to_leader) = &self.to_leader else { return false };
        let is_readable = || to_leader.is_readable().unwrap_or(false);
        // Nothing follows that word but the channel's end.
        is_readable() && matches!(to_leader.receive(), Ok(Some((None, _)))) && !is_readable()
    }

    /// Starts `command` in the sandbox, confined as its first command is, and waits for its end.
    /// `client` is the descriptor that [`Client::new`](crate::Client::new) returned.
    pub fn run(&self, command: &Command, client: OwnedFd) -> Report {
        let failure = |error| Report::Failed(Error::in_step("hand over the command", error));
        let to_leader = match &self.to_leader {
            Ok(to_leader) => to_leader,
            Err(error) => return failure(io::Error::from_raw_os_error(errno_of(error))),
        };

        let mut fds = OutgoingFds::default();
        let order = Order { command: Cow::Borrowed(command), client: fds.add(&client) };
        if let Err(error) = to_leader.try_send_with(&order, &fds) {
            return failure(error);
        }
        drop(client);

        match to_leader.receive() {
            Ok(Some((Some(report), _))) => report,
            Ok(Some((None, _)) | None) => self.joiner.explain_silence(),
            Err(error) => Report::Failed(Error::lost(error)),
        }
    }
}
