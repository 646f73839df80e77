//! One client's session: reading its requests, passing each to its thread, and ending what it leaves.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hardpan::Error;
use hardpan::protocol::rpc::commands::Exec;
use hardpan::protocol::rpc::sandboxes::{Initialize, Initialized};
use hardpan::protocol::rpc::{ErrorKind, Method, RequestId, VERSION};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::backlog::Backlog;
use super::in_flight::{InFlight, Work};
use super::message::{self, Malformed, Request};
use super::methods::{Shared, carry_out};
use super::reply::{Failure, Outlet, Reply};
use super::sandboxes::Sandboxes;
use super::streams::{Streams, input_closed};
use super::workers::Workers;
use super::{Front, LARGEST_MESSAGE};
use crate::INVALID_REQUEST;
use crate::strict_json::without_byte_order_mark;
use crate::wire::{LineReader, LineWriter, TooLong};

/// How many requests are worked on at once. The others wait their turn.
const MOST_AT_ONCE: usize = 256;
/// Streamed commands can last for hours, so they are counted apart, and one too many is refused.
const MOST_STREAMED: usize = 1024;
/// How often a server that has stopped reading looks whether its client is still there.
const HANG_UP_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// Serves requests until `input` ends. Then it kills their commands, and ends the runs that they began.
///
/// Returns the errors in ending those runs, which there is no client to tell of.
pub fn serve(input: &File, output: File, front: Front) -> Vec<Error> {
    let output = Arc::new(LineWriter::new(output));
    let mut session = Session {
        shared: Arc::new(Shared { front, output, sandboxes: Sandboxes::default() }),
        is_initialized: false,
        backlog: Arc::default(),
        in_flight: Arc::default(),
        workers: Workers::new(MOST_AT_ONCE),
        streamers: Workers::new(MOST_STREAMED),
        closers: Workers::new(MOST_AT_ONCE),
    };
    for line in LineReader::with_limit(input, LARGEST_MESSAGE) {
        session.take_line(line.as_deref());
        if !session.wait_for_room(input.as_fd()) {
            break;
        }
    }
    session.end()
}

struct Session {
    shared: Arc<Shared>,
    is_initialized: bool,
    backlog: Arc<Backlog>,
    in_flight: Arc<InFlight>,
    workers: Arc<Workers>,
    streamers: Arc<Workers>,
    /// Ending a run must not wait for a thread behind that run's own commands.
    closers: Arc<Workers>,
}

impl Session {
    fn take_line(&mut self, line: Result<&[u8], &TooLong>) {
        let lines = Outlet::Lines(self.shared.output.clone());
        let line = match line {
            Ok(line) => without_byte_order_mark(line),
            Err(TooLong(skeleton)) => {
                let reason = format!("a message has over {} MiB", LARGEST_MESSAGE >> 20);
                let id = message::id_among(&skeleton.members());
                return lines.refuse(id.as_ref(), Failure::invalid(INVALID_REQUEST, reason));
            }
        };
        match message::batch(line) {
            None => self.take_message(line, lines),
            Some(Err(failure)) => lines.refuse(None, failure),
            Some(Ok(messages)) => {
                let batch = Outlet::batch(self.shared.output.clone());
                for json in messages {
                    self.take_message(json, batch.clone());
                }
            }
        }
    }

    fn take_message(&mut self, json: &[u8], outlet: Outlet) {
        let Request { id, method } = match message::parse(json) {
            Ok(request) => request,
            Err(Malformed { id, failure }) => return outlet.refuse(id.as_ref(), failure),
        };
        // Under its id, the client would take this for the answer to the earlier request.
        if id.as_ref().is_some_and(|id| self.in_flight.has(id)) {
            let message = "a request with that id is in flight";
            let hint = "give each request an id of its own";
            return outlet.refuse(None, Failure::new(ErrorKind::OutOfOrder, message, hint));
        }

        let reply = Reply::new(outlet, id, self.backlog.add(json.len()));
        match method {
            Ok(Method::Initialize(params)) => reply.send(self.initialize(&params)),
            Ok(method) if self.is_initialized => self.dispatch(method, reply),
            Ok(_) => {
                let message = "the session has not been initialized";
                let hint = "send `initialize` first";
                reply.refuse(Failure::new(ErrorKind::OutOfOrder, message, hint));
            }
            Err(failure) => reply.refuse(failure),
        }
    }

    fn initialize(&mut self, params: &Initialize) -> Result<Initialized, Failure> {
        let hardpan = env!("CARGO_PKG_VERSION").to_owned();
        if self.is_initialized {
            let message = "the session has been initialized already";
            return Err(Failure::new(ErrorKind::OutOfOrder, message, "send `initialize` once"));
        }
        if params.version != VERSION {
            let message =
                format!("hardpan {hardpan} speaks only version {VERSION} of the protocol");
            let hint = "use a hardpan and an SDK that were released together";
            return Err(Failure::new(ErrorKind::Refused, message, hint));
        }
        self.is_initialized = true;
        Ok(Initialized { version: VERSION, hardpan })
    }

    /// Answers what takes no time, and queues the rest.
    fn dispatch(&self, method: Method, reply: Reply) {
        match method {
            Method::Input(params) => match self.streams_of(&params.request) {
                Ok(streams) => streams.add_input(params, reply),
                Err(_) => reply.refuse(input_closed()),
            },
            Method::Ack(params) => {
                let streams = self.streams_of(&params.request);
                reply
                    .done(streams.and_then(|found| found.acknowledge(params.stream, params.count)));
            }
            Method::Signal(params) => {
                let work = self.in_flight.find(&params.request);
                reply.done(work.and_then(|work| work.signal(params.signal)));
            }
            Method::Cancel(params) => {
                let work = self.in_flight.find(&params.request);
                reply.done(work.map(|work| work.cancel()));
            }
            Method::Exec(Exec { stream: true, .. }) => self.stream(method, reply),
            Method::Stop(_) | Method::Remove(_) | Method::Close(_) => {
                self.queue(&self.closers, method, Work::default(), reply);
            }
            _ => self.queue(&self.workers, method, Work::default(), reply),
        }
    }

    /// Begins a streamed command, which takes input and signals from this moment on.
    fn stream(&self, method: Method, reply: Reply) {
        if self.streamers.is_full() {
            let message = format!("{MOST_STREAMED} streamed commands are running");
            return reply.refuse(Failure::new(ErrorKind::Busy, message, "end some of them"));
        }
        match Work::streamed() {
            Ok(work) => self.queue(&self.streamers, method, work, reply),
            Err(failure) => reply.refuse(failure),
        }
    }

    fn queue(&self, workers: &Arc<Workers>, method: Method, work: Work, reply: Reply) {
        if let Err(error) = workers.reserve() {
            return reply.refuse(error.into());
        }
        let listed = self.in_flight.add(reply.id(), work);
        let shared = self.shared.clone();
        workers.add(move || {
            let result = carry_out(&shared, method, reply.id(), &listed.work);
            // Once the client has the answer, it may use the id again.
            drop(listed);
            reply.send(result);
        });
    }

    fn streams_of(&self, id: &RequestId) -> Result<Arc<Streams>, Failure> {
        self.in_flight.find(id)?.streams.clone().ok_or_else(|| {
            let message = "that request is no streamed command";
            Failure::new(ErrorKind::OutOfOrder, message, "give `exec` the parameter `stream`")
        })
    }

    /// Waits until another request may be read. Returns false if the client hangs up first.
    fn wait_for_room(&self, input: BorrowedFd) -> bool {
        while !self.backlog.wait_for_room(HANG_UP_CHECK_INTERVAL) {
            let mut polled = [PollFd::new(&input, PollFlags::RDHUP)];
            if poll(&mut polled, Some(&Timespec::default())) == Ok(1) {
                return false;
            }
        }
        true
    }

    fn end(self) -> Vec<Error> {
        self.in_flight.cancel_all();

        // A run can take a second to end, so they all do at once.
        let (sender, errors) = mpsc::channel();
        for sandbox in self.shared.sandboxes.take_all() {
            let sender = sender.clone();
            let close = move || {
                if let Err(error) = sandbox.close() {
                    sender.send(error).expect("the receiver outlasts every sender");
                }
            };
            match self.closers.reserve() {
                Ok(()) => self.closers.add(close),
                Err(_no_thread) => close(),
            }
        }
        drop(sender);
        let errors = errors.iter().collect();

        // A decision that has begun is finished.
        self.backlog.wait_until_empty();
        errors
    }
}
