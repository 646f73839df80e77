//! Serving a run's control socket while its sandbox is up.
//!
//! The floor's own loop waits for connections, so a run that nobody joins starts no thread. Each
//! connection gets one, so no client can hold up the run or another client.

use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use hardpan_floor::{
    End, Monitor, NetworkSockets, Resource, Sandbox, SandboxOutcome, SandboxState,
};
use serde::de::DeserializeOwned;

use super::admission::{check_key, check_peer};
use super::connection::Connection;
use super::hosts;
use super::idle_leader::IdleLeader;
use super::joined::JoinableRun;
use super::messages::{Greeting, Purpose, Request, VERSION};
use super::progress::Progress;
use super::socket::ControlSocket;
use super::spare_thread::SpareThread;
use crate::error::Error;
use crate::run::flow::FlowService;
use crate::run::job::{First, Job};
use crate::run::monitor::RunMonitor;
use crate::run::plan::Plan;
use crate::run::report::Started;
use crate::run::tightening::EnvelopeWatch;
use crate::workspace::Workspace;

/// How long to rest when a connection cannot be taken, which leaves the listener readable.
const REST_AFTER_FAILURE: Duration = Duration::from_millis(10);
/// How long the checks keep their full pace after a client has come. The monitor may have found the
/// sandbox empty just before that client's command started.
const TIME_TO_SETTLE: Duration = Duration::from_secs(1);

/// Waits for the sandbox's end as [`Sandbox::wait`] does, and serves `socket` meanwhile.
pub(crate) fn serve(
    workspace: &Workspace,
    job: &Job,
    plan: &Plan,
    socket: &ControlSocket,
    sandbox: Sandbox,
    monitor: &mut RunMonitor,
    flow: &mut FlowService,
) -> Result<SandboxOutcome, hardpan_floor::Error> {
    let mut idle_timeout = None;
    if let First::Nothing(on_ready) = job.first {
        idle_timeout = job.run.idle_timeout;
        on_ready(&Started {
            stage: socket.stage.clone(),
            receipt: job.receipt,
            pid: std::process::id(),
        });
    }

    let joiner = sandbox.joiner().expect("the sandbox of a job with a socket is joinable");
    let run = JoinableRun {
        workspace,
        receipt: job.receipt,
        envelope: job.envelope,
        envelope_hash: OnceLock::new(),
        places: &plan.view.places,
        commands: plan.joined_commands(workspace, job),
        stage: &socket.stage,
        joiner: &joiner,
        idle_leader: IdleLeader::default(),
        progress: Progress::new(),
        has_limits: monitor.limits.has_any(),
        flow: flow.signal(),
        network: monitor.egress.handle(),
        interception: job.interception.map(Arc::as_ref),
    };
    let envelope = monitor.tightener.watch();
    let monitor = &mut flow.beside(monitor);
    let spare = SpareThread::new();
    thread::scope(|scope| {
        let mut server = Server {
            run: &run,
            envelope: &envelope,
            socket,
            monitor,
            scope,
            spare: &spare,
            idle_timeout,
            last_client: Instant::now(),
            unheard: Vec::new(),
        };
        let outcome = sandbox.wait(&mut server);

        // After these steps, no thread has anything left to wait for.
        spare.close();
        envelope.end();
        let end = outcome.as_ref().map_or(End::Stopped, |outcome| outcome.end);
        if matches!(job.first, First::Nothing(_)) {
            // There is nobody to tell of a failure, and the run's last receipt has the cause too.
            let _ = socket.last_end.write(end, server.is_past_idle_timeout());
        }
        run.progress.note_end(end);
        for connection in server.unheard.iter().filter_map(Weak::upgrade) {
            connection.shut_down(Shutdown::Read);
        }
        outcome
    })
}

/// Adds the control socket to what a run's monitor does.
struct Server<'scope, 'env, 'job> {
    envelope: &'env EnvelopeWatch<'job>,
    run: &'env JoinableRun<'env>,
    socket: &'env ControlSocket,
    monitor: &'env mut dyn Monitor,
    scope: &'scope Scope<'scope, 'env>,
    spare: &'env SpareThread<Accepted>,
    idle_timeout: Option<Duration>,
    /// When the last connection came, or else when the run began.
    last_client: Instant,
    /// The connections whose threads may still be waiting for a request.
    unheard: Vec<Weak<Connection>>,
}

/// A client whose request has yet to be read.
struct Accepted {
    connection: Connection,
    /// A second descriptor, by which the end of the run cuts the wait for that request short.
    unheard: Arc<Connection>,
}

impl Server<'_, '_, '_> {
    fn serve_on_thread(&mut self, connection: Connection) -> io::Result<()> {
        let unheard = Arc::new(connection.try_clone()?);
        self.unheard.retain(|other| other.strong_count() > 0);
        self.unheard.push(Arc::downgrade(&unheard));
        let Err(client) = self.spare.offer(Accepted { connection, unheard }) else { return Ok(()) };

        let Self { run, envelope, socket, spare, .. } = *self;
        thread::Builder::new().spawn_scoped(self.scope, move || {
            serve_client(client, run, envelope, socket);
            while let Some(client) = spare.wait_for_work() {
                serve_client(client, run, envelope, socket);
            }
        })?;
        Ok(())
    }

    fn is_past_idle_timeout(&self) -> bool {
        match (self.idle_timeout, self.run.progress.idle_time()) {
            (Some(timeout), Some(idle)) => idle >= timeout,
            _ => false,
        }
    }
}

impl Monitor for Server<'_, '_, '_> {
    fn serve_network(&mut self, sockets: NetworkSockets) -> io::Result<()> {
        self.monitor.serve_network(sockets)
    }

    fn wants_network(&self) -> bool {
        self.monitor.wants_network()
    }

    fn take_alert(&mut self) -> Option<String> {
        self.monitor.take_alert()
    }

    fn begin(&mut self, state: &SandboxState) {
        self.monitor.begin(state);
    }

    fn check_limits(&mut self, state: &SandboxState) -> Option<Resource> {
        if self.is_past_idle_timeout() {
            self.run.joiner.stop();
        }
        self.run.idle_leader.release_if_stale();
        let reached = self.monitor.check_limits(state);
        if reached.is_none() {
            self.run.progress.note_passed_check();
        }
        reached
    }

    fn listener(&self) -> Option<BorrowedFd<'_>> {
        Some(self.socket.as_fd())
    }

    fn accept(&mut self, state: &SandboxState) {
        self.monitor.accept(state);

        // This fails while the process is out of descriptors, and the client waits until one is free.
        let Ok(connection) = self.socket.accept() else {
            return thread::sleep(REST_AFTER_FAILURE);
        };
        self.last_client = Instant::now();
        if let Err(error) = check_peer(connection.as_fd()) {
            return connection.answer::<()>(Err(&error));
        }
        // A client that gets no thread sees its connection end, and nothing has been started for it.
        let _ = self.serve_on_thread(connection);
    }

    fn is_quiet(&self) -> bool {
        self.last_client.elapsed() > TIME_TO_SETTLE && self.monitor.is_quiet()
    }
}

/// Serves one client, from its greeting to its answer.
fn serve_client(
    client: Accepted,
    run: &JoinableRun,
    envelope: &EnvelopeWatch,
    socket: &ControlSocket,
) {
    let Accepted { connection, unheard } = client;
    let purpose = match admit(&connection, socket) {
        Ok(Some(purpose)) => purpose,
        // A halt connects only to wake the run.
        Ok(None) => return,
        Err(error) => return connection.answer::<()>(Err(&error)),
    };
    let join = match purpose {
        Purpose::Exec => Some(run.idle_leader.take_or_fork(run.joiner)),
        Purpose::Other => None,
    };

    let heard = receive(&connection);
    drop(unheard);
    let (request, descriptor) = match heard {
        Ok(Some(heard)) => heard,
        Ok(None) => return,
        Err(error) => return connection.answer::<()>(Err(&error)),
    };

    match request {
        Request::Exec(exec) => {
            let Some(join) = join else {
                let error = unreadable("its greeting announced no command");
                return connection.answer::<()>(Err(&error));
            };
            let client = descriptor.ok_or_else(|| unreadable("its descriptor did not arrive"));
            // The command is to be held to the rules that its caller has just saved.
            envelope.catch_up();
            let answer = client.and_then(|client| run.exec(join, exec, client));
            connection.answer(answer.as_ref());
        }
        Request::CatchUp => {
            envelope.catch_up();
            run.flow.catch_up_for_client();
            connection.answer(Ok(()));
        }
        Request::Allow { host, is_allowed } => {
            // A `deny` that has just been saved wins too.
            envelope.catch_up();
            connection.answer(hosts::change(&run.network, &host, is_allowed).as_ref());
        }
        Request::Hosts => connection.answer(Ok(hosts::report(&run.network))),
        Request::Identify => connection.answer(Ok((run.receipt, std::process::id()))),
        Request::Stop => {
            socket.keep_stopper(connection);
            run.joiner.stop();
        }
    }
}

/// Reads the client's greeting, and checks it. Returns `None` if the client leaves without one.
fn admit(connection: &Connection, socket: &ControlSocket) -> Result<Option<Purpose>, Error> {
    let Some((greeting, key)) = receive::<Greeting>(connection)? else { return Ok(None) };
    check_key(socket.folder(), key.as_ref())?;
    if greeting.version != VERSION {
        let hint = format!("use that version, or end the run with `kill {}`", std::process::id());
        return Err(Error::refused("another version of hardpan began this run", hint));
    }
    Ok(Some(greeting.purpose))
}

fn receive<T: DeserializeOwned>(
    connection: &Connection,
) -> Result<Option<(T, Option<OwnedFd>)>, Error> {
    connection.receive().map_err(unreadable)
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::refused(
        format!("the run cannot read the request: {cause}"),
        "remove the cause and try again",
    )
}
