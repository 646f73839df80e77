//! The broker's side outside the run: a thread for each connection, which puts its request to a guard.

use std::collections::HashMap;
use std::io::{BufReader, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, Scope};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

use super::messages::{Answer, Request};
use super::socket::BrokerSocket;
use crate::Error;
use crate::calls::{Called, Cancellation, Guard};

/// The most connections that are served at once. Further ones wait their turn.
const MOST_CONNECTIONS: usize = 64;
/// How long a request that was refused keeps its place. Each has a receipt, so this bounds how fast a
/// run can make the log grow with what nothing allows.
const PENALTY: Duration = Duration::from_secs(1);
/// How long to wait after a connection could not be taken, as when descriptors have run out.
const TIME_TO_RETRY: Duration = Duration::from_millis(50);
/// An adoption recurses into folders, as deep as a stage's limit on nesting. This is what a main thread has.
const STACK_SIZE: usize = 8 << 20;

/// Has the run see the live paths that a call has [replaced](Called::replaced). Returns those that it does not.
type Show = dyn Fn(Vec<(PathBuf, Option<String>)>) -> Vec<PathBuf> + Sync;

/// The broker of one run.
pub(crate) struct Broker<'a> {
    socket: &'a BrokerSocket,
    guard: Guard,
    show: &'a Show,
    connections: Mutex<Connections>,
    changed: Condvar,
}

#[derive(Default)]
struct Connections {
    open: HashMap<u64, Arc<UnixStream>>,
    last_number: u64,
    has_run_ended: bool,
}

/// Ends the broker when it is dropped, so that a panic does too.
struct Ending<'a>(&'a Broker<'a>);

impl<'a> Broker<'a> {
    /// `socket` has to be mounted in the run by now.
    pub(crate) fn new(socket: &'a BrokerSocket, guard: Guard, show: &'a Show) -> Self {
        socket.unlink();
        Self { socket, guard, show, connections: Mutex::default(), changed: Condvar::new() }
    }

    /// Serves calls until `wait_for_run` returns. Those that are under way then are cancelled, and this
    /// returns once each has its outcome.
    pub(crate) fn serve_during<T>(&self, wait_for_run: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let _ending = Ending(self);
            scope.spawn(|| self.accept_all(scope));
            wait_for_run()
        })
    }

    fn accept_all<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        let listener = &self.socket.listener;
        while self.wait_for_room() {
            let ready = retry_on_intr(|| poll(&mut [PollFd::new(listener, PollFlags::IN)], None));
            match (ready, listener.accept()) {
                (Ok(_), Ok((stream, _address))) => self.start(Arc::new(stream), scope),
                // The run has ended, or else the client waits until this works again.
                _ => self.pause(TIME_TO_RETRY),
            }
        }
    }

    fn start<'scope>(&'scope self, stream: Arc<UnixStream>, scope: &'scope Scope<'scope, '_>) {
        let mut connections = self.connections();
        if connections.has_run_ended {
            return;
        }
        connections.last_number += 1;
        let number = connections.last_number;
        connections.open.insert(number, stream.clone());
        drop(connections);

        let thread = thread::Builder::new().name("hardpan-broker".into()).stack_size(STACK_SIZE);
        let spawned = thread.spawn_scoped(scope, move || {
            self.serve(&stream);
            self.forget(number);
        });
        // The client is hung up on, and nothing was done for it.
        if spawned.is_err() {
            self.forget(number);
        }
    }

    fn serve(&self, stream: &UnixStream) {
        let result = match Request::read(BufReader::new(stream)) {
            Ok(Some(request)) => self.carry_out(request, stream),
            Ok(None) => return,
            Err(error) => Err(self.guard.reject(error)),
        };

        // If the client has gone, the receipts still say what was done.
        let _ = match &result {
            Ok((answer, called)) => {
                answer.write(called.as_ref().and_then(|called| called.action.as_ref()), stream)
            }
            Err(error) => Answer::Refused(error.into()).write(None, stream),
        };
        hang_up(stream);
        if !matches!(result, Ok((Answer::Called(_) | Answer::Tools(_), _))) {
            self.pause(PENALTY);
        }
    }

    fn carry_out(
        &self,
        request: Request,
        stream: &UnixStream,
    ) -> Result<(Answer, Option<Called>), Error> {
        match request {
            Request::Tools {} => {
                let tools = self.guard.tools()?.into_iter().map(Into::into).collect();
                Ok((Answer::Tools(tools), None))
            }
            Request::DryRun(asked) => {
                let has_command = self.guard.dry_run(&asked.into())?;
                Ok((Answer::Allowed { has_command }, None))
            }
            Request::Call(asked) => {
                let mut called = while_connected(stream, |cancellation| {
                    self.guard.cancelled_by(cancellation).call(&asked.into())
                })?;
                let replaced = called.replaced();
                if !replaced.is_empty() {
                    called.unseen = (self.show)(replaced);
                }
                Ok((Answer::Called(Box::new((&called).into())), Some(called)))
            }
        }
    }

    /// Waits until another connection may be served. Returns `false` once the run has ended.
    fn wait_for_room(&self) -> bool {
        let is_full = |connections: &mut Connections| {
            connections.open.len() >= MOST_CONNECTIONS && !connections.has_run_ended
        };
        let connections = self.changed.wait_while(self.connections(), is_full);
        !connections.expect("no holder panics").has_run_ended
    }

    /// Waits for this long, or until the run has ended.
    fn pause(&self, time: Duration) {
        let goes_on = |connections: &mut Connections| !connections.has_run_ended;
        drop(self.changed.wait_timeout_while(self.connections(), time, goes_on));
    }

    fn forget(&self, number: u64) {
        self.connections().open.remove(&number);
        self.changed.notify_all();
    }

    fn connections(&self) -> MutexGuard<'_, Connections> {
        self.connections.lock().expect("no holder panics")
    }
}

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        let broker = self.0;
        let mut connections = broker.connections();
        connections.has_run_ended = true;
        for stream in connections.open.values() {
            hang_up(stream);
        }
        // This wakes the thread that waits for a connection. It cannot fail on a Unix socket.
        let _ = rustix::net::shutdown(&broker.socket.listener, rustix::net::Shutdown::Both);
        broker.changed.notify_all();
    }
}

/// Does `work`, which is cancelled if the client hangs up or sends anything more.
fn while_connected<T>(
    mut stream: &UnixStream,
    work: impl FnOnce(&Cancellation) -> Result<T, Error>,
) -> Result<T, Error> {
    let cancellation = Cancellation::new()?;
    thread::scope(|scope| {
        let cancellation = &cancellation;
        let watch = move || {
            // An error means that the client is gone, as the end of its stream does.
            let _ = stream.read_exact(&mut [0]);
            cancellation.cancel();
        };
        thread::Builder::new().spawn_scoped(scope, watch).map_err(|error| {
            Error::refused(format!("cannot start a thread: {error}"), "call again")
        })?;

        let result = work(cancellation);
        // This ends the watching thread's read, and leaves the way open for the answer.
        let _ = stream.shutdown(Shutdown::Read);
        result
    })
}

fn hang_up(stream: &UnixStream) {
    // This cannot fail on a Unix socket.
    let _ = stream.shutdown(Shutdown::Both);
}
