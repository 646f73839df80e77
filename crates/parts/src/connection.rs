//! The host's end of the socket, on which a part can make it neither wait nor remember without bound.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvFlags, recv};

use crate::failure::{Failure, Limit};
use crate::host::{Host, Note};

/// The most bytes in one of the part's messages.
const LARGEST_MESSAGE: usize = 2 << 20;
/// The time after the deadline in which the engine may still say which line was running.
const GRACE: Duration = Duration::from_millis(5);
/// How long each side looks for the other's message before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(50);
/// How often the kill switch is looked at.
const SWITCH_INTERVAL: Duration = Duration::from_millis(25);

/// A socket to a part. Every wait on it ends at the part's deadline, or at a halt.
pub(crate) struct Connection {
    socket: UnixStream,
    /// The start of a message whose end has yet to come.
    received: Vec<u8>,
    /// The part's time limit, which a failure names.
    time_limit: Duration,
    pub(crate) deadline: Instant,
    /// When the kill switch was last looked at.
    switch_checked: Instant,
    /// Whether to spin before waiting, which pays only if the two sides can run at once.
    pub(crate) spins: bool,
}

/// Looks for a message for a moment without sleeping, and returns whether one came. Waking another
/// processor takes longer than most calls do.
pub(crate) fn spin_until_readable(socket: &UnixStream) -> bool {
    let start = Instant::now();
    // An error other than EAGAIN comes again in the read that follows.
    while recv(socket, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT).is_err() {
        if start.elapsed() > SPIN_TIME {
            return false;
        }
    }
    true
}

/// What any error on the socket means.
fn process_died() -> Failure {
    Failure::Broken("the part's process died".to_owned())
}

impl Connection {
    pub(crate) fn new(socket: UnixStream, time_limit: Duration) -> Result<Self, Failure> {
        socket.set_nonblocking(true).map_err(|_| process_died())?;
        // Without a count of the processors, not spinning is only slower.
        let spins = rustix::thread::sched_getaffinity(None).is_ok_and(|cpus| cpus.count() > 1);
        Ok(Self {
            socket,
            received: Vec::new(),
            time_limit,
            deadline: Instant::now() + time_limit,
            switch_checked: Instant::now(),
            spins,
        })
    }

    /// Sends one message, after the milliseconds that the part has left.
    pub(crate) fn send(&mut self, message: &str, host: &mut dyn Host) -> Result<(), Failure> {
        host.note(Note::ToPart(message));
        let time_left = self.deadline.saturating_duration_since(Instant::now());
        let line = format!("{} {message}\n", time_left.as_millis());

        let mut unsent = line.as_bytes();
        while !unsent.is_empty() {
            match self.socket.write(unsent) {
                Ok(length) => unsent = &unsent[length..],
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.check_switch_and_deadline(host)?;
                    self.wait_briefly(PollFlags::OUT);
                }
                Err(_) => return Err(process_died()),
            }
        }
        Ok(())
    }

    /// Waits for the part's next message.
    pub(crate) fn receive(&mut self, host: &mut dyn Host) -> Result<String, Failure> {
        let mut buffer = [0; 16 * 1024];
        // A part sends one message, and then waits. So a line's end is also that of what has come.
        while !self.received.ends_with(b"\n") {
            let is_readable = self.spins && spin_until_readable(&self.socket);
            if !is_readable {
                self.wait_briefly(PollFlags::IN);
            }

            match self.socket.read(&mut buffer) {
                Ok(0) => return Err(process_died()),
                Ok(length) => self.received.extend(&buffer[..length]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => return Err(process_died()),
            }

            self.check_switch_and_deadline(host)?;
            if self.received.len() > LARGEST_MESSAGE {
                return Err(Limit::Output(LARGEST_MESSAGE).into());
            }
        }

        let line = std::mem::take(&mut self.received);
        let message = String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
        host.note(Note::FromPart(&message));
        Ok(message)
    }

    /// Waits until the time `until`.
    pub(crate) fn sleep(&mut self, until: Instant, host: &mut dyn Host) -> Result<(), Failure> {
        while Instant::now() < until {
            self.check_switch_and_deadline(host)?;
            let time_left = until.saturating_duration_since(Instant::now());
            std::thread::sleep(time_left.min(self.time_to_next_check()));
        }
        Ok(())
    }

    fn check_switch_and_deadline(&mut self, host: &mut dyn Host) -> Result<(), Failure> {
        let now = Instant::now();
        if now > self.switch_checked + SWITCH_INTERVAL {
            self.switch_checked = now;
            if host.is_halted() {
                return Err(Failure::Halted);
            }
        }
        if now > self.deadline + GRACE {
            return Err(Limit::Time(self.time_limit).into());
        }
        Ok(())
    }

    /// The longest wait after which the switch and the deadline are still checked in time.
    fn time_to_next_check(&self) -> Duration {
        (self.deadline + GRACE).saturating_duration_since(Instant::now()).min(SWITCH_INTERVAL)
    }

    /// Waits until the socket is ready for `flags`, or the next check is due.
    fn wait_briefly(&self, flags: PollFlags) {
        let timeout = Timespec::try_from(self.time_to_next_check()).expect("it is under a second");
        // The caller tries the socket again whatever ended the wait, so EINTR does no harm.
        let _ = poll(&mut [PollFd::new(&self.socket, flags)], Some(&timeout));
    }
}
