//! Every message by which a further command joins a sandbox.
//!
//! Such a command has a *client*, which is the process outside that asked for it, and a *session
//! leader*, which is its parent inside. The sandbox's caller introduces the two to each other.
//!
//! | From | To | Messages |
//! | --- | --- | --- |
//! | The caller | The init process, or its spawner | [`Join`], on the one channel for joins |
//! | The caller | The session leader | [`Order`], which is answered by one [`Report`] |
//! | The session leader | The caller | After that report, `None` if it waits for another order |
//! | The client | The session leader | [`ClientRequest`], first `Streams` and last `Discard` |
//! | The session leader | The client | [`ClientReply`] |

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::descriptors::{Fd, PipeFd};
use super::messages::Control;
use crate::error::Error;
use crate::outcome::End;
use crate::plan::Command;
use crate::terminal::settings::TerminalUse;

/// The init process's end of the channel for joins. It sends nothing, and shuts the channel down
/// just before it ends the sandbox's processes.
pub(crate) type Joins = Channel<(), Join>;
/// A session leader's end of its channel to the caller.
pub(crate) type Reports = Channel<Option<Report>, Order<'static>>;
/// A session leader's end of its channel to the client.
pub(crate) type ToClient = Channel<ClientReply, ClientRequest>;
/// The client's end of that channel.
pub(crate) type ToLeader = Channel<ClientRequest, ClientReply>;

/// Asks for a session leader, which is to talk on this channel.
#[derive(Serialize, Deserialize)]
pub(crate) struct Join(pub(crate) Fd);

/// What a session leader is to start, and for whom.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order<'a> {
    pub(crate) command: Cow<'a, Command>,
    pub(crate) client: Fd,
}

/// What came of a command that asked to join a sandbox.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// It ended while the sandbox went on.
    Ended(End),
    /// It ended because the sandbox is ending, or was too late to start.
    CutShort,
    /// It did not start, because a process in the sandbox has killed the spawner.
    NoSpawner,
    /// It did not start, for this reason. After [`Error::Lost`] it may have.
    Failed(Error),
}

/// A message from the client to the session leader.
#[derive(Serialize, Deserialize)]
pub(crate) enum ClientRequest {
    /// Give the command these streams.
    Streams(ClientStreams),
    /// Act on the command as a shell or a terminal would.
    Control(Control),
    /// Kill the command, and every other process of its session.
    KillSession {
        /// Whether that is because its time is up.
        has_timed_out: bool,
    },
    /// The client is leaving. Read and drop what the command's leftover processes write to these.
    Discard(Vec<Fd>),
}

/// What a joined command takes over from its client.
#[derive(Serialize, Deserialize)]
pub(crate) struct ClientStreams {
    /// The input, output and errors. `None` stands for the sandbox's own `/dev/null`.
    pub(crate) streams: [Option<Fd>; 3],
    /// Present if any of those is a terminal.
    pub(crate) terminal: Option<ClientTerminal>,
    /// Whether the client acts for the command as a shell's job. Otherwise the command leads a session
    /// of its own, and so its parent can go on to serve another.
    pub(crate) is_job: bool,
    /// The pipes that the command gets besides.
    pub(crate) pipes: Vec<PipeFd>,
    /// The forwarded signals that the client ignores, as after `nohup`.
    pub(crate) ignored_signals: Vec<i32>,
}

/// What a session leader needs to make a pty like the client's terminal.
#[derive(Serialize, Deserialize)]
pub(crate) struct ClientTerminal {
    pub(crate) usage: TerminalUse,
    /// The leader of a new pty on the host, for a sandbox that has no devpts of its own.
    pub(crate) spare_leader: Fd,
    /// That pty's follower.
    pub(crate) spare_follower: Fd,
}

/// A message from the session leader to the client.
#[derive(Serialize, Deserialize)]
pub(crate) enum ClientReply {
    /// The command has been executed.
    Spawned {
        /// The leader of its pty, if it has a terminal.
        pty_leader: Option<Fd>,
    },
    /// This signal stopped the command.
    Stopped(i32),
    /// The command has ended. The caller has been told how.
    Ended,
}
