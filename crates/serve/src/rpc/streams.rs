//! The input and output of a streamed command.
//!
//! Each direction waits for its reader. An `input` is answered once the pipe has taken it. Only a few
//! pieces of output go out before they are acknowledged, and then the command's pipe fills up. So a command
//! that nobody listens to holds up nothing but itself.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::sync::{Condvar, Mutex, MutexGuard};

use hardpan::protocol::rpc::ErrorKind;
use hardpan::protocol::rpc::commands::{Input, Stream};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, ioctl_fionbio, retry_on_intr};

use super::reply::{Failure, Reply};

/// The most bytes in a piece of output.
const PIECE: usize = 64 << 10;
/// How many pieces of each stream may be unacknowledged.
const WINDOW: usize = 16;

/// What a command's threads share with the one that reads requests.
#[derive(Default)]
pub(super) struct Streams {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    inputs: VecDeque<(Input, Reply)>,
    unacknowledged_stdout: usize,
    unacknowledged_stderr: usize,
    is_input_closed: bool,
    has_ended: bool,
}

impl State {
    fn unacknowledged(&mut self, stream: Stream) -> &mut usize {
        match stream {
            Stream::Stdout => &mut self.unacknowledged_stdout,
            Stream::Stderr => &mut self.unacknowledged_stderr,
        }
    }
}

impl Streams {
    pub(super) fn add_input(&self, input: Input, reply: Reply) {
        let mut state = self.lock();
        if state.is_input_closed || state.has_ended {
            drop(state);
            return reply.refuse(input_closed());
        }
        state.is_input_closed = input.close;
        state.inputs.push_back((input, reply));
        self.changed.notify_all();
    }

    pub(super) fn acknowledge(&self, stream: Stream, count: usize) -> Result<(), Failure> {
        let mut state = self.lock();
        let unacknowledged = state.unacknowledged(stream);
        *unacknowledged = unacknowledged.checked_sub(count).ok_or_else(|| {
            let hint = "acknowledge each `output` once";
            Failure::new(ErrorKind::OutOfOrder, "that many pieces have not been sent", hint)
        })?;
        self.changed.notify_all();
        Ok(())
    }

    /// Refuses the input that is waiting, and lets the rest of the output go out unacknowledged.
    pub(super) fn end(&self) {
        let mut state = self.lock();
        state.has_ended = true;
        let unwritten = std::mem::take(&mut state.inputs);
        drop(state);
        self.changed.notify_all();
        for (_input, reply) in unwritten {
            reply.refuse(input_closed());
        }
    }

    /// Writes the inputs to `pipe` until one closes it, or the command ends. `ended` hangs up then, since
    /// a process that the command has left behind may keep the pipe open and never read it.
    pub(super) fn feed(&self, pipe: PipeWriter, ended: &PipeReader) {
        while let Some((input, reply)) = self.next_input() {
            let written = write_all(&pipe, &input.data.0, ended);
            reply.done(written.map_err(|_| input_closed()));
            if input.close {
                return drop(pipe);
            }
        }
    }

    /// Passes what comes from `pipe` to `send`, to its end.
    pub(super) fn drain(&self, stream: Stream, mut pipe: PipeReader, send: impl Fn(Vec<u8>)) {
        let mut buffer = vec![0; PIECE];
        loop {
            let length = match pipe.read(&mut buffer) {
                Ok(length @ 1..) => length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                // A pipe has no other error for a valid read, so this is its end.
                Ok(0) | Err(_) => return,
            };
            self.wait_for_window(stream);
            send(buffer[..length].to_vec());
        }
    }

    /// Waits until another piece may go out, and counts it.
    pub(super) fn wait_for_window(&self, stream: Stream) {
        let is_full =
            |state: &mut State| !state.has_ended && *state.unacknowledged(stream) >= WINDOW;
        let mut state = self.changed.wait_while(self.lock(), is_full).expect("no holder panics");
        *state.unacknowledged(stream) += 1;
    }

    fn next_input(&self) -> Option<(Input, Reply)> {
        let is_waiting = |state: &mut State| !state.has_ended && state.inputs.is_empty();
        let waited = self.changed.wait_while(self.lock(), is_waiting);
        waited.expect("no holder panics").inputs.pop_front()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

fn write_all(mut pipe: &PipeWriter, mut data: &[u8], ended: &PipeReader) -> io::Result<()> {
    ioctl_fionbio(pipe, true)?;
    while !data.is_empty() {
        let mut polled = [PollFd::new(pipe, PollFlags::OUT), PollFd::new(ended, PollFlags::IN)];
        retry_on_intr(|| poll(&mut polled, None))?;
        if !polled[1].revents().is_empty() {
            return Err(Errno::PIPE.into());
        }
        match pipe.write(data) {
            Ok(written) => data = &data[written..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

pub(super) fn input_closed() -> Failure {
    let message = "the command's input is closed";
    let hint = "the command has ended or is not streamed, or its input was closed earlier";
    Failure::new(ErrorKind::OutOfOrder, message, hint).with_errno(Errno::PIPE)
}
