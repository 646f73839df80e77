//! Copying bytes both ways between the run's socket and the outside one, until both sides are done.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::inspect::{Inspector, Violation};
use crate::shutdown::ShutdownSignal;
use crate::tcp;

/// A buffer starts at this size, and doubles each time that a read fills it.
const MIN_BUFFER_SIZE: usize = 4 * 1024;
const MAX_BUFFER_SIZE: usize = 256 * 1024;
/// How many bytes all of a run's buffers together may grow by.
const MAX_TOTAL_GROWTH: usize = 16 << 20;

/// Counts how far a run's buffers have grown, so that many connections cannot use up hardpan's memory.
#[derive(Default)]
pub(crate) struct BufferBudget {
    used: AtomicUsize,
}

/// A part of the budget, which goes back when this is dropped.
pub(crate) struct Reserved<'a> {
    budget: &'a BufferBudget,
    bytes: usize,
}

impl Drop for Reserved<'_> {
    fn drop(&mut self) {
        self.budget.release(self.bytes);
    }
}

impl BufferBudget {
    /// Takes `bytes` from the budget for a while, if it has that many left.
    pub(crate) fn reserve(&self, bytes: usize) -> Option<Reserved<'_>> {
        let is_reserved = self.try_reserve(bytes);
        is_reserved.then(|| Reserved { budget: self, bytes })
    }

    /// Takes `bytes` from the budget, and returns whether it had that many left.
    fn try_reserve(&self, bytes: usize) -> bool {
        let add = |used: usize| (used + bytes <= MAX_TOTAL_GROWTH).then_some(used + bytes);
        self.used.fetch_update(Relaxed, Relaxed, add).is_ok()
    }

    fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }
}

/// How a relayed connection went.
pub(crate) struct Outcome {
    /// How many bytes the run sent.
    pub(crate) sent: u64,
    /// How many bytes the run received.
    pub(crate) received: u64,
    /// Why the inspector cut the connection off, if it did.
    pub(crate) violation: Option<Violation>,
}

/// Relays one connection to its end. `inspector` sees what the run sends before it is passed on.
pub(crate) fn run(
    inside: &TcpStream,
    outside: &TcpStream,
    inspector: Option<Inspector>,
    shutdown: &ShutdownSignal,
    budget: &BufferBudget,
) -> Outcome {
    let mut relay = Relay {
        sending: Flow::new(inside, outside, budget),
        receiving: Flow::new(outside, inside, budget),
        inspector,
        shutdown,
    };
    let violation = relay.copy_until_done().err();

    // After an orderly close, a peer would take the part that it has got for the whole.
    if relay.sending.is_open() || relay.has_read_failed() {
        tcp::reset_on_close(inside);
        tcp::reset_on_close(outside);
    }
    Outcome { sent: relay.sending.total, received: relay.receiving.total, violation }
}

/// Both directions of one connection.
struct Relay<'a, 'i> {
    /// From the run to the outside.
    sending: Flow<'a>,
    /// From the outside to the run.
    receiving: Flow<'a>,
    inspector: Option<Inspector<'i>>,
    shutdown: &'a ShutdownSignal,
}

/// Which directions can make progress without blocking.
struct Readiness {
    can_send: bool,
    can_receive: bool,
}

impl Relay<'_, '_> {
    fn copy_until_done(&mut self) -> Result<(), Violation> {
        while !self.is_done() {
            // If the sockets cannot be polled, all that is left is to end the connection.
            let Ok(readiness) = self.wait() else { break };

            if readiness.can_receive {
                self.receiving.advance(None)?;
            }
            // The deadline may have passed during the wait. Nothing leaves a run after that.
            if readiness.can_send && !self.shutdown.is_past_deadline() {
                self.sending.advance(self.inspector.as_mut())?;
            }
        }
        Ok(())
    }

    fn is_done(&self) -> bool {
        if self.shutdown.is_past_deadline() || self.has_read_failed() {
            return true;
        }
        // A side that cannot be written to may still have sent something, which is delivered first.
        // But once the run has ended, nobody is there to receive it.
        let has_more_to_receive = self.receiving.is_open() && !self.shutdown.has_begun();
        !self.sending.is_open() && !has_more_to_receive
    }

    fn has_read_failed(&self) -> bool {
        self.sending.state == State::ReadFailed || self.receiving.state == State::ReadFailed
    }

    /// Blocks until a direction can make progress, the run ends, or the deadline passes.
    fn wait(&self) -> io::Result<Readiness> {
        let mut fds = Vec::new();
        let sending = self.sending.add_to_poll(&mut fds);
        let receiving = self.receiving.add_to_poll(&mut fds);

        // The shutdown signal stays readable, so once it has fired the deadline takes its place.
        let timeout = match self.shutdown.time_left() {
            Some(left) => Some(Timespec::try_from(left).map_err(io::Error::other)?),
            None => {
                fds.push(PollFd::new(self.shutdown, PollFlags::IN));
                None
            }
        };
        retry_on_intr(|| poll(&mut fds, timeout.as_ref()))?;

        let is_ready = |index: usize| !fds[index].revents().is_empty();
        Ok(Readiness {
            can_send: sending.is_some_and(is_ready),
            can_receive: receiving.is_some_and(is_ready),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// The source has closed its side, and the destination has been told.
    Closed,
    ReadFailed,
    WriteFailed,
}

/// One direction of a connection.
struct Flow<'a> {
    source: &'a TcpStream,
    destination: &'a TcpStream,
    budget: &'a BufferBudget,
    buffer: Vec<u8>,
    /// The part of the buffer that has been read, and not yet written.
    pending: Range<usize>,
    /// How many bytes have been written.
    total: u64,
    state: State,
}

impl<'a> Flow<'a> {
    fn new(source: &'a TcpStream, destination: &'a TcpStream, budget: &'a BufferBudget) -> Self {
        // The two ends have already decided how to group their bytes, so Nagle's algorithm would
        // only add delay.
        let configured = source.set_nonblocking(true).and_then(|()| source.set_nodelay(true));
        Self {
            source,
            destination,
            budget,
            buffer: vec![0; MIN_BUFFER_SIZE],
            pending: 0..0,
            total: 0,
            state: if configured.is_ok() { State::Open } else { State::ReadFailed },
        }
    }

    fn is_open(&self) -> bool {
        self.state == State::Open
    }

    /// Adds the socket that this direction waits for to `fds`, and returns its index there.
    fn add_to_poll(&self, fds: &mut Vec<PollFd<'a>>) -> Option<usize> {
        if !self.is_open() {
            return None;
        }
        if self.pending.is_empty() {
            fds.push(PollFd::new(self.source, PollFlags::IN));
        } else {
            fds.push(PollFd::new(self.destination, PollFlags::OUT));
        }
        Some(fds.len() - 1)
    }

    /// Reads and writes as much as one call of each allows, without blocking.
    fn advance(&mut self, inspector: Option<&mut Inspector>) -> Result<(), Violation> {
        if self.pending.is_empty() {
            self.grow_buffer_if_filled();
            self.read(inspector)?;
        }
        if !self.pending.is_empty() {
            self.write();
        }
        Ok(())
    }

    fn grow_buffer_if_filled(&mut self) {
        let size = self.buffer.len();
        let was_filled = self.pending.end == size;
        if !was_filled || size >= MAX_BUFFER_SIZE {
            return;
        }
        let is_reserved = self.budget.try_reserve(size);
        if is_reserved {
            self.buffer.resize(2 * size, 0);
        }
    }

    fn read(&mut self, inspector: Option<&mut Inspector>) -> Result<(), Violation> {
        match self.source.read(&mut self.buffer) {
            Ok(0) => {
                // This fails if the destination is gone (ENOTCONN), which the other direction finds.
                let _ = self.destination.shutdown(Shutdown::Write);
                self.state = State::Closed;
            }
            Ok(length) => {
                // Bytes that the inspector refuses never become pending, so they are never sent.
                if let Some(inspector) = inspector {
                    inspector.observe(&self.buffer[..length])?;
                }
                self.pending = 0..length;
            }
            Err(error) if is_transient(&error) => {}
            Err(_) => self.state = State::ReadFailed,
        }
        Ok(())
    }

    fn write(&mut self) {
        match self.destination.write(&self.buffer[self.pending.clone()]) {
            Ok(length) => {
                self.pending.start += length;
                self.total += length as u64;
            }
            Err(error) if is_transient(&error) => {}
            Err(_) => self.state = State::WriteFailed,
        }
    }
}

impl Drop for Flow<'_> {
    fn drop(&mut self) {
        self.budget.release(self.buffer.len() - MIN_BUFFER_SIZE);
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
