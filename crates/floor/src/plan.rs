//! What the caller asks for: a sandbox, and a command to start in it.
//!
//! A plan holds decisions only, so it can be built and tested without a kernel.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::file_operation::FileOperation;
use crate::landlock_plan::LandlockPlan;
use crate::path_bytes;
use crate::pipes::Pipe;

/// Everything that is needed to start a sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxPlan {
    /// Which floor confines the sandbox, and what that floor allows.
    pub floor: FloorPlan,
    /// The current folder of a command that names none.
    #[serde(with = "path_bytes")]
    pub folder: PathBuf,
    /// How long the sandbox may last, from the end of its set-up.
    pub timeout: Option<Duration>,
    /// The folder of a cgroup for the sandbox to join.
    #[serde(with = "path_bytes::optional")]
    pub cgroup: Option<PathBuf>,
    /// What to note of the commands' system calls.
    pub traces: Traces,
}

/// What to note of a sandbox's system calls. Each call that is looked at is slower.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Traces {
    /// Whether to note the paths and addresses that commands try.
    pub accesses: bool,
    /// Whether to note the paths whose mtime may hide a write.
    pub backdating: bool,
    /// The paths of one file, with no symlink in them, of which each version that is opened is to be noted.
    pub opens_of: Vec<OsString>,
}

impl Traces {
    /// Nothing is noted.
    pub const NONE: Self = Self { accesses: false, backdating: false, opens_of: Vec::new() };
}

/// One of the two floors, with its own settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FloorPlan {
    /// New namespaces and a root built of mounts, with Landlock and seccomp behind them.
    Namespaces(NamespacesPlan),
    /// Only Landlock and seccomp, on the host's own paths. There are no mounts and no network.
    Landlock(LandlockPlan),
}

/// Which floor an init process is forked for. That is settled before there is a plan.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum FloorKind {
    Namespaces,
    Landlock,
}

impl FloorPlan {
    pub(crate) fn kind(&self) -> FloorKind {
        match self {
            Self::Namespaces(_) => FloorKind::Namespaces,
            Self::Landlock(_) => FloorKind::Landlock,
        }
    }
}

/// The settings of the floor with namespaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamespacesPlan {
    /// The file system, sorted by path. It starts from an empty, read-only root.
    pub view: Vec<Node>,
    /// What the network namespace has besides a loopback.
    pub network: Network,
    /// How many processes and threads the user namespace may have, as `RLIMIT_NPROC`.
    pub most_processes: Option<u64>,
    /// How many bytes the private folders and memory stores may hold together.
    pub tmpfs_size: Option<u64>,
}

/// A program to start in a sandbox.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    /// The program and its arguments. The program is looked up on the `PATH` in `env`.
    pub argv: Vec<OsString>,
    /// The program's whole environment, as names and values.
    pub env: Vec<(OsString, OsString)>,
    /// The program's current folder. By default it is [`SandboxPlan::folder`].
    #[serde(with = "path_bytes::optional")]
    pub folder: Option<PathBuf>,
    /// The pipes that the program gets besides its standard streams. They travel beside a message's
    /// bytes. A joined command has those of its [`Client`](crate::Client) instead.
    #[serde(skip)]
    pub pipes: Vec<Pipe>,
    /// Whether the program leads a session of its own. Only a session leader decides that.
    #[serde(skip)]
    pub leads_session: bool,
    /// What a joined command does in place of executing a program. `argv` then has its name and its paths.
    pub operation: Option<FileOperation>,
}

/// Where a run's DNS lookups go. It is also where a C library looks when it has no settings.
pub const RESOLVER: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53);

/// What is made in a run's network namespace, for a [`Monitor`](crate::Monitor) to serve. None of
/// it leads anywhere by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// Further addresses for the loopback interface.
    pub addresses: Vec<IpAddr>,
    /// Whether every IPv4 address is routed to the loopback interface.
    pub has_every_address: bool,
    /// The TCP addresses to listen on before any command starts.
    pub listeners: Vec<SocketAddr>,
    /// Whether the network has to be served even if the run looks no name up.
    pub is_eager: bool,
}

/// One place in the view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// An absolute path with no symlink in it, on the host or in the view.
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    /// What appears at that path.
    pub kind: NodeKind,
}

/// What a [`Node`] shows.
///
/// Folders on the way to a node are made only inside a `Frame` or a `Private`, so that building the
/// view never creates anything on the host or in a stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum NodeKind {
    /// A read-only folder that holds only the nodes below it.
    Frame,
    /// An empty writable folder in memory.
    Private {
        /// The folder's permission bits.
        mode: u32,
    },
    /// The host's file or folder, read-only.
    Read,
    /// The host's file or folder, read-only, where it may hold sockets. A socket still connects through
    /// a read-only mount, so where Landlock cannot forbid that, the folder is shown through an overlay.
    ReadWithoutSockets,
    /// The same, where the caller will replace files. If it takes an overlay, that is among those that
    /// the caller can have forget their names.
    ReadReplaceable,
    /// A host file or folder, writable.
    Write {
        /// Where the file or folder is on the host.
        #[serde(with = "path_bytes")]
        source: PathBuf,
    },
    /// The host's folder, with writes going to an upper layer.
    Overlay(Layer),
    /// The host's device node.
    Device,
    /// A Unix socket of the host's, which can be connected to.
    Socket {
        /// Its path on the host.
        #[serde(with = "path_bytes")]
        source: PathBuf,
    },
    /// Makes what the view has here read-only. Does nothing if the view has nothing here.
    Freeze,
    /// Keeps the view's folder or symlink here from being renamed or removed.
    Pin,
    /// Makes what the view has here fail to open. Does nothing if the view has nothing here.
    Mask,
    /// A mask over a file that has this content, and can be read. In an `Overlay` whose store is in memory,
    /// it needs no file to cover.
    Replacement(Vec<u8>),
    /// A file with this content. Outside a `Frame` or `Private` it only covers an existing file.
    File(Vec<u8>),
    /// A symlink with this target. Does nothing outside a `Frame` or `Private`.
    Link(#[serde(with = "path_bytes")] PathBuf),
    /// The run's own `/proc`.
    Procfs,
    /// The run's own `/sys`, read-only.
    Sysfs,
    /// The run's own `/dev/pts`.
    Devpts,
}

/// The upper layer of an overlay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// Where writes go.
    pub store: Store,
    /// A folder above the node. Nodes that name the same one cost a single overlay, where the
    /// kernel can mount it. Only the node's own folder is shown either way.
    #[serde(with = "path_bytes::optional")]
    pub shared_from: Option<PathBuf>,
}

/// A folder in which writes to `/a/b` land at `tree/a/b`. The kernel keeps its notes in `work`,
/// which must not exist when the run starts. Nothing in a store is synced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Store {
    /// This folder on the host.
    Disk(#[serde(with = "path_bytes")] PathBuf),
    /// A folder of this name in the run's [`Tmpfs`](crate::Tmpfs).
    Memory(String),
}
