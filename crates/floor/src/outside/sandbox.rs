//! The floor's operations: start a sandbox, start a command in it, and wait for its end.

use std::borrow::Cow;
use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Instant;

use rustix::io::Errno;

use super::capture::{self, Captures};
use super::foreground::Foreground;
use super::joiner::Joiner;
use super::monitor::Monitor;
use super::mounts::StagedMounts;
use super::prefork::{self, InitProcess};
use super::supervisor::Supervisor;
use super::teardown::Teardown;
use crate::error::{Error, Step};
use crate::inside::TIME_TO_END;
use crate::ipc::descriptors::{IncomingFds, OutgoingFds};
use crate::ipc::messages::{Ended, Reply, Request, Start, Started, StreamFds, ToInit};
use crate::outcome::{Captured, End, TracedAccess};
use crate::plan::{Command, FloorPlan, SandboxPlan};
use crate::sys::fork::SingleThreaded;
use crate::sys::signals::{FORWARDED_SIGNALS, SignalQueue};
use crate::terminal::relay::Relay;
use crate::terminal::settings::TerminalSettings;
use crate::tmpfs::Tmpfs;

/// The open files that a sandbox gets from its caller.
#[derive(Clone, Copy)]
pub struct Handles<'a> {
    /// The sandbox's standard streams, which its command inherits.
    ///
    /// They are given at the start because a file among them has to be reopened on a read-only
    /// mount and named in the Landlock ruleset. A sandbox that is confined can do neither.
    pub streams: Streams<'a>,
    /// The sandbox is killed as soon as one of these is not an empty, readable file with a name.
    pub switches: &'a [BorrowedFd<'a>],
    /// These stay open until the sandbox's last process is gone, even if the caller dies.
    pub locks: &'a [BorrowedFd<'a>],
    /// This stays open as long. It gets a line before the command starts, and [`ENDED_LINE`](crate::ENDED_LINE)
    /// at the end. Its mtime is the last moment at which the sandbox is known to have lived.
    pub life_mark: Option<BorrowedFd<'a>>,
    /// Whether further commands may join, through [`Sandbox::joiner`].
    pub is_joinable: bool,
    /// Whether this process has secrets in its memory or environment. The init process is then no fork of
    /// it, and it has to have called [`init`](crate::init).
    pub has_secrets: bool,
}

/// Where a sandbox's standard streams lead.
#[derive(Clone, Copy)]
pub enum Streams<'a> {
    /// The streams are this process's. If it has one thread, it also acts for the command towards its
    /// own parent: it passes its signals on, and stops when the command is suspended.
    Inherited,
    /// The streams are these descriptors 0, 1 and 2, none of which may be a terminal.
    Given([BorrowedFd<'a>; 3]),
    /// As `Given`, for a reader that may stall. Output that is still unwritten when a joined command ends
    /// is not waited for, and counts as captured.
    Followed([BorrowedFd<'a>; 3]),
    /// The input is empty, and up to this many bytes of the output and of the errors are kept.
    Captured(usize),
    /// The input is given as bytes, and the output and the errors are kept.
    Piped {
        /// All that the command can read from its standard input.
        input: &'a [u8],
        /// How many bytes of the output, and of the errors, are kept.
        most_output: usize,
    },
}

/// A sandbox that has ended. The command, and all that it started, are gone.
#[derive(Debug)]
pub struct SandboxOutcome {
    /// How the command ended.
    pub end: End,
    /// The names of the processes that were still running then, and were killed.
    pub background: Vec<String>,
    /// The names of those that were told to end, at the time limit or on a request to stop.
    pub terminated: Vec<String>,
    /// The version of Landlock whose rights were enforced.
    pub landlock_abi: u8,
    /// The standard output, if it was captured.
    pub stdout: Captured,
    /// The standard error, if it was captured.
    pub stderr: Captured,
    /// What the plan has had traced.
    pub accesses: Vec<TracedAccess>,
    /// What the sandbox left in memory.
    pub tmpfs: Tmpfs,
    /// The init process's exit, during which the kernel unmounts the view.
    pub teardown: Teardown,
}

/// A sandbox. Dropping this kills every process in it, and so does the caller's death.
pub struct Sandbox<'a> {
    // Fields are dropped in this order, so signals stay blocked until the sandbox is gone.
    teardown: Teardown,
    channel: ToInit<'static>,
    signals: SignalQueue,
    forwards_signals: bool,
    plan: &'a SandboxPlan,
    switches: &'a [BorrowedFd<'a>],
    captures: Captures,
    joiner: Option<Arc<Joiner>>,
    terminal: Option<TerminalSettings>,
    /// Set once the init process has answered the request to start.
    ready: Option<Ready>,
    /// Set if a halt or the time limit ended the sandbox before its command could start.
    early_end: Option<Ended>,
}

/// What the caller holds of a sandbox that is built.
struct Ready {
    landlock_abi: u8,
    tmpfs: Tmpfs,
    resolver: Option<UdpSocket>,
    pty_leader: Option<OwnedFd>,
    since: Instant,
}

impl<'a> Sandbox<'a> {
    /// Starts a sandbox with no command in it.
    ///
    /// This returns while the sandbox is still being built, so that a command can be queued without
    /// a round trip. If the set-up fails, the next method that is called returns the error.
    pub fn start(plan: &'a SandboxPlan, handles: Handles<'a>) -> Result<Self, Error> {
        let single_threaded = SingleThreaded::check();

        let mut captures = Captures::default();
        let mut terminal = None;
        // These close on return, so that the pipes reach their end when the sandbox's copies close.
        let pipes;
        let streams = match handles.streams {
            Streams::Inherited => {
                terminal = TerminalSettings::of_caller()?;
                None
            }
            Streams::Given(streams) | Streams::Followed(streams) => Some(streams),
            Streams::Captured(limit) => {
                let stdin = capture::empty_input().step("make a pipe")?;
                (captures, pipes) = Captures::open(stdin, limit).step("make a pipe")?;
                Some(pipes.each_ref().map(AsFd::as_fd))
            }
            Streams::Piped { input, most_output } => {
                let stdin = capture::sealed_input(input).step("pass on standard input")?;
                (captures, pipes) = Captures::open(stdin, most_output).step("make a pipe")?;
                Some(pipes.each_ref().map(AsFd::as_fd))
            }
        };

        // A signal mask belongs to one thread, so with several, a signal could go to another.
        let forwards_signals = single_threaded.is_some() && streams.is_none();
        let forwarded: &[_] = if forwards_signals { &FORWARDED_SIGNALS } else { &[] };
        let signals = SignalQueue::new(forwarded).step("watch for signals")?;

        let InitProcess { channel, teardown } = if handles.has_secrets {
            prefork::launch(plan.floor.kind())?
        } else {
            prefork::take_or_fork(plan.floor.kind(), single_threaded)?
        };
        let mut joiner = None;
        let mut joins = None;
        if handles.is_joinable {
            let (own_end, inits_end) = Joiner::new(&channel).step("make a socket")?;
            joiner = Some(Arc::new(own_end));
            joins = Some(inits_end);
        }
        send_start(&channel, plan, streams, handles, joins.as_ref()).step("hand over the plan")?;

        Ok(Self {
            teardown,
            channel,
            signals,
            forwards_signals,
            plan,
            switches: handles.switches,
            captures,
            joiner,
            terminal,
            ready: None,
            early_end: None,
        })
    }

    /// What lets other threads start further commands and stop the sandbox, if it is joinable. Its
    /// requests are served once [`Self::spawn`] or [`Self::spawn_nothing`] has succeeded.
    pub fn joiner(&self) -> Option<Arc<Joiner>> {
        self.joiner.clone()
    }

    /// Waits until the sandbox is built. [`Self::spawn`] and [`Self::wait`] do this themselves.
    pub fn wait_until_ready(&mut self) -> Result<(), Error> {
        if self.ready.is_some() {
            return Ok(());
        }
        let (Reply::Started(started), mut fds) = self.receive()? else {
            return Err(Error::lost(Errno::PROTO));
        };
        if let Some(root) = &started.root {
            let root = fds.take(root).map_err(Error::lost)?;
            let overlays = fds.take_all(&started.overlays).map_err(Error::lost)?;
            self.teardown.hold_mounts(StagedMounts { root, overlays });
        }
        self.ready = Some(Ready::new(&started, fds, self.plan).map_err(Error::lost)?);
        Ok(())
    }

    /// Starts the sandbox's command, and returns once its program has been executed.
    ///
    /// A sandbox has one first command and ends with it, so a second is refused with `EBUSY`. If a command
    /// fails to start, the sandbox can take another. If the sandbox has already been halted or has
    /// run out of time, nothing starts, and [`Self::wait`] says which.
    ///
    /// After an error the command has not started, unless the error is [`Error::Lost`].
    pub fn spawn(&mut self, command: &Command) -> Result<(), Error> {
        let mut fds = OutgoingFds::default();
        let request = Request::Spawn(Cow::Borrowed(command), fds.add_pipes(&command.pipes));
        self.request_spawn(&request, &fds)
    }

    /// Lets the sandbox do without a first command, and returns once others can join it.
    pub fn spawn_nothing(&mut self) -> Result<(), Error> {
        self.request_spawn(&Request::SpawnNothing, &OutgoingFds::default())
    }

    fn request_spawn(&mut self, request: &Request, fds: &OutgoingFds) -> Result<(), Error> {
        // Sending first lets the init process go from its set-up to `exec` without waiting.
        let channel: &ToInit = &self.channel;
        channel.try_send_with(request, fds).step("hand over the command")?;
        self.wait_until_ready()?;

        while self.early_end.is_none() {
            match self.receive()?.0 {
                Reply::Spawned => break,
                Reply::SpawnFailed(error) | Reply::Failed(error) => return Err(error),
                Reply::Ended(ended) => self.early_end = Some(ended),
                // These are about an earlier command, so this one is about to be refused.
                Reply::Traced(_) | Reply::Stopped(_) => {}
                Reply::Started(_) => return Err(Error::lost(Errno::PROTO)),
            }
        }
        Ok(())
    }

    /// Serves the sandbox until it ends, and every process in it is gone. Without a command, only a
    /// kill switch, a limit or [`Joiner::stop`] ends it.
    pub fn wait(mut self, monitor: &mut dyn Monitor) -> Result<SandboxOutcome, Error> {
        self.wait_until_ready()?;
        let ready = self.ready.take().expect("the sandbox is ready");
        let deadline = self.fallback_deadline(ready.since);

        // The relay starts only now, so a command that fails to start leaves the terminal's modes alone.
        let mut relay = None;
        if let (Some(terminal), Some(leader)) = (self.terminal.take(), ready.pty_leader) {
            relay = Some(Relay::start(terminal, leader).step("relay the terminal")?);
        }
        let foreground = Foreground {
            send: &|control| self.channel.send(&Request::Control(control)),
            signals: &self.signals,
            forwards_signals: self.forwards_signals,
            relay,
            is_suspending: false,
        };
        let mut supervisor = Supervisor {
            channel: &self.channel,
            teardown: &mut self.teardown,
            foreground,
            joiner: self.joiner.as_deref(),
            switches: self.switches,
            captures: &mut self.captures,
            monitor,
            tmpfs: &ready.tmpfs,
            resolver: ready.resolver,
            started: ready.since,
            deadline,
            last_limit_check: Instant::now(),
            accesses: Vec::new(),
        };

        if matches!(&self.plan.floor, FloorPlan::Namespaces(plan) if plan.network.is_eager) {
            supervisor.serve_network().step("serve the run's network")?;
        }
        let ended = match self.early_end {
            Some(ended) => ended,
            None => supervisor.run()?,
        };
        let end = supervisor.finish(ended.end)?;
        let accesses = std::mem::take(&mut supervisor.accesses);
        drop(supervisor);

        self.teardown.postpone(self.channel.into());
        Ok(SandboxOutcome {
            end,
            background: ended.background,
            terminated: ended.terminated,
            landlock_abi: ready.landlock_abi,
            stdout: self.captures.stdout.finish(),
            stderr: self.captures.stderr.finish(),
            accesses,
            tmpfs: ready.tmpfs,
            teardown: self.teardown,
        })
    }

    /// When the caller kills a sandbox that is out of time. The init process keeps the time itself,
    /// but a run can starve it of processor time.
    fn fallback_deadline(&self, start: Instant) -> Option<Instant> {
        let longest = self.plan.timeout?.checked_add(TIME_TO_END)?;
        start.checked_add(longest)
    }

    /// Waits for the init process's next reply. Its failure or its death is an error.
    fn receive(&self) -> Result<(Reply, IncomingFds), Error> {
        match self.channel.receive().map_err(Error::lost)? {
            Some((Reply::Failed(error), _)) => Err(error),
            Some(received) => Ok(received),
            None => Err(Error::lost(Errno::SRCH)),
        }
    }
}

fn send_start<'a>(
    channel: &ToInit<'a>,
    plan: &'a SandboxPlan,
    streams: Option<[BorrowedFd; 3]>,
    handles: Handles,
    joins: Option<&OwnedFd>,
) -> io::Result<()> {
    let mut fds = OutgoingFds::default();
    let mut stream_fds = None;
    if let Some([stdin, stdout, stderr]) = streams {
        stream_fds = Some(StreamFds {
            stdin: fds.add_borrowed(stdin),
            stdout: fds.add_borrowed(stdout),
            stderr: fds.add_borrowed(stderr),
        });
    }
    let start = Start {
        plan: Cow::Borrowed(plan),
        streams: stream_fds,
        switches: fds.add_all(handles.switches),
        locks: fds.add_all(handles.locks),
        life_mark: handles.life_mark.map(|mark| fds.add_borrowed(mark)),
        joins: fds.add_optional(joins),
    };
    channel.try_send_with(&Request::Start(Box::new(start)), &fds)
}

impl Ready {
    fn new(started: &Started, mut fds: IncomingFds, plan: &SandboxPlan) -> io::Result<Self> {
        let tmpfs = match &plan.floor {
            FloorPlan::Namespaces(plan) => {
                let root = started.tmpfs.as_ref().ok_or(Errno::PROTO)?;
                Tmpfs::new(fds.take(root)?, &plan.view)
            }
            FloorPlan::Landlock(_) => Tmpfs::default(),
        };
        Ok(Self {
            landlock_abi: started.landlock_abi,
            tmpfs,
            resolver: fds.take_optional(started.resolver.as_ref())?,
            pty_leader: fds.take_optional(started.pty_leader.as_ref())?,
            since: Instant::now(),
        })
    }
}
