//! Every message between the caller and the init process.
//!
//! | The caller sends | The init process answers |
//! | --- | --- |
//! | `Start`, once and first | `Started` or `Failed` |
//! | `Spawn` or `SpawnNothing` | `Spawned` or `SpawnFailed` |
//! | Any other request | Nothing |
//!
//! Answers come in the order of their requests, so the caller may send `Spawn` before `Start` has
//! been answered. The init process sends the other replies by itself, as things happen.

use std::borrow::Cow;
use std::net::{TcpListener, UdpSocket};

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::descriptors::{Fd, PipeFd};
use crate::error::Error;
use crate::outcome::{End, TracedAccess};
use crate::plan::{Command, Node, SandboxPlan};

/// The caller's end of its channel to the init process.
pub(crate) type ToInit<'a> = Channel<Request<'a>, Reply>;
/// The init process's end of that channel.
pub(crate) type ToCaller = Channel<Reply, Request<'static>>;

/// A message from the caller to the init process.
#[derive(Serialize, Deserialize)]
pub(crate) enum Request<'a> {
    /// Begin with these nodes, which the plan's view is likely to have.
    Draft(Vec<Node>),
    /// Build the sandbox.
    Start(Box<Start<'a>>),
    /// Start this command in the sandbox, with these pipes.
    Spawn(Cow<'a, Command>, Vec<PipeFd>),
    /// Do without a first command, and wait for commands to join.
    SpawnNothing,
    /// End the sandbox: with SIGTERM, and then with SIGKILL.
    Stop,
    /// End the sandbox as timed out after this long, unless its time is up sooner.
    TimeOutIn(std::time::Duration),
    /// Act on the command as a shell or a terminal would.
    Control(Control),
    /// Hand the plan's listeners over on this new channel, and then make sockets on request.
    ServeSockets(Fd<Channel<SocketReply, SocketRequest>>),
}

/// What the init process builds a sandbox from.
#[derive(Serialize, Deserialize)]
pub(crate) struct Start<'a> {
    pub(crate) plan: Cow<'a, SandboxPlan>,
    /// The sandbox's standard streams, unless it inherits the caller's.
    pub(crate) streams: Option<StreamFds>,
    /// The kill switches to watch.
    pub(crate) switches: Vec<Fd>,
    /// The files to hold open until the sandbox's last process is gone.
    pub(crate) locks: Vec<Fd>,
    /// One more, in which to note the sandbox's life.
    pub(crate) life_mark: Option<Fd>,
    /// The channel on which further commands ask to join, if they may.
    pub(crate) joins: Option<Fd>,
}

/// Three standard streams.
#[derive(Serialize, Deserialize)]
pub(crate) struct StreamFds {
    pub(crate) stdin: Fd,
    pub(crate) stdout: Fd,
    pub(crate) stderr: Fd,
}

/// A signal or a step of job control.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Control {
    /// Send this signal to the command.
    Signal(i32),
    /// Send this signal to the foreground job, as a terminal would.
    SignalJob(i32),
    /// Continue the stopped command.
    Continue,
    /// Let the command read from its terminal.
    Foreground,
}

/// A message from the init process to the caller.
#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The sandbox is built.
    Started(Started),
    /// The command has been executed.
    Spawned,
    /// The command did not start. The sandbox goes on.
    SpawnFailed(Error),
    /// A traced process tried this.
    Traced(TracedAccess),
    /// This signal stopped the command.
    Stopped(i32),
    /// The sandbox has ended. This is the last message.
    Ended(Ended),
    /// The sandbox could not be built or watched. This is the last message.
    Failed(Error),
}

/// What the caller gets of a sandbox that is built.
#[derive(Serialize, Deserialize)]
pub(crate) struct Started {
    /// The version of Landlock whose rights are enforced.
    pub(crate) landlock_abi: u8,
    /// The root of the sandbox's tmpfs, on the floor with namespaces.
    pub(crate) tmpfs: Option<Fd>,
    /// The sandbox's root folder, opened with `O_PATH`, on the floor with namespaces.
    pub(crate) root: Option<Fd>,
    /// A context for reconfiguring each overlay that stages writes.
    pub(crate) overlays: Vec<Fd>,
    /// The socket that gets the sandbox's DNS lookups, on the floor with namespaces.
    pub(crate) resolver: Option<Fd<UdpSocket>>,
    /// The leader of the sandbox's pty, if it has a terminal.
    pub(crate) pty_leader: Option<Fd>,
}

/// How a sandbox ended. By now the init process is the only one left in it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ended {
    pub(crate) end: End,
    /// The names of the processes that outlived the command, and were killed.
    pub(crate) background: Vec<String>,
    /// The names of those that were told to end, at the time limit or on a request to stop.
    pub(crate) terminated: Vec<String>,
}

impl Ended {
    /// An end with no processes to name.
    pub(crate) fn new(end: End) -> Self {
        Self { end, background: Vec::new(), terminated: Vec::new() }
    }
}

/// Asks for a new socket in the sandbox's network namespace.
#[derive(Serialize, Deserialize)]
pub(crate) enum SocketRequest {
    Ipv4,
    Ipv6,
    /// An rtnetlink socket, by which the caller adds addresses.
    Netlink,
}

/// A message from the init process on the channel of [`Request::ServeSockets`].
#[derive(Serialize, Deserialize)]
pub(crate) enum SocketReply {
    /// One of the plan's listeners. They come first, one a message.
    Listener(Fd<TcpListener>),
    /// All of the listeners have been sent.
    NoMoreListeners,
    /// The socket that was asked for.
    Socket(Fd),
    /// The socket that was asked for could not be made.
    NoSocket,
}
