//! The signal that tells the event loop and every relay that the run has ended.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::event::{EventfdFlags, eventfd};
use tokio_util::sync::CancellationToken;

/// How long after the deadline a relay may take to wake up and close its sockets.
const TIME_TO_NOTICE: Duration = Duration::from_millis(40);

/// A descriptor that becomes readable when the run ends, and a deadline for closing connections.
pub(crate) struct ShutdownSignal {
    /// Nobody reads this, so once it is written it stays readable for every thread that polls it.
    eventfd: OwnedFd,
    /// The same signal, for the connections that have a runtime.
    token: CancellationToken,
    deadline: OnceLock<Instant>,
}

impl AsFd for ShutdownSignal {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.eventfd.as_fd()
    }
}

impl ShutdownSignal {
    pub(crate) fn new() -> io::Result<Self> {
        let eventfd = eventfd(0, EventfdFlags::CLOEXEC)?;
        Ok(Self { eventfd, token: CancellationToken::new(), deadline: OnceLock::new() })
    }

    /// Wakes every thread, and gives the connections `grace` to finish.
    pub(crate) fn begin(&self, grace: Duration) {
        // The deadline is set first, so that a thread that wakes up finds it.
        self.deadline.get_or_init(|| Instant::now() + grace);
        // Writing to an eventfd fails only if its 64-bit counter would overflow.
        let _ = rustix::io::write(self, &1u64.to_ne_bytes());
        self.token.cancel();
    }

    pub(crate) async fn wait(&self) {
        self.token.cancelled().await;
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.deadline.get().is_some()
    }

    /// The time until the deadline, or `None` while the run goes on.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        let deadline = self.deadline.get()?;
        Some(deadline.saturating_duration_since(Instant::now()))
    }

    pub(crate) fn is_past_deadline(&self) -> bool {
        self.time_left() == Some(Duration::ZERO)
    }

    /// Whether the deadline is so long past that every relay has had the time to notice it.
    pub(crate) fn is_long_past_deadline(&self) -> bool {
        self.deadline.get().is_some_and(|deadline| deadline.elapsed() > TIME_TO_NOTICE)
    }
}
