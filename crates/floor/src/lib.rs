//! The floor: the kernel's enforcement of an envelope.
//!
//! [`Sandbox::start`] turns a [`SandboxPlan`] into a sandbox, and [`Sandbox::spawn`] starts a
//! [`Command`] in it. Three processes take part:
//!
//! - The **caller** stays outside. It relays signals and the terminal, and serves the network.
//! - The **init process** builds the sandbox, starts the command and collects orphans. It is
//!   pid 1 on the floor with namespaces, and a child subreaper on the Landlock-only floor.
//! - The **command** is the init process's child.
//!
//! Further commands can join through a [`Joiner`]. Each has a [`Client`] outside, and as its parent a
//! session leader inside.
//!
//! | Module | What it holds |
//! | --- | --- |
//! | `plan`, `landlock_plan`, `pipes` | What the caller asks for |
//! | `ipc` | The messages between the caller and the init process |
//! | `outside` | The caller's side |
//! | `inside` | The init process. Each floor's `run` lists its steps on one screen |
//! | `confine` | Capabilities, Landlock and seccomp, which both floors use |
//! | `worker` | A smaller sandbox, for code that only computes |
//! | `sys` | All of hardpan's `unsafe` code |

mod cgroup;
mod confine;
mod error;
mod file_operation;
mod inside;
mod ipc;
mod kernel;
mod kill_switch;
mod landlock_plan;
mod life_mark;
mod netlink;
mod open;
mod open_files;
mod outcome;
mod outside;
mod path_bytes;
mod pipes;
mod plan;
mod poll;
mod procfs;
mod stdio;
#[allow(unsafe_code)]
mod sys;
mod terminal;
mod tmpfs;
mod worker;

pub use cgroup::Cgroup;
pub use confine::capabilities::drop_thread_capabilities;
pub use error::Error;
pub use file_operation::{FileInfo, FileOperation};
pub use ipc::joining::Report as JoinReport;
pub use kernel::{kernel_is_at_least, memory_holds_layers, stops_sockets};
pub use kill_switch::{MemorySwitch, is_thrown};
pub use landlock_plan::{Exceptions, LandlockPlan, PathAccess, PathRule};
pub use life_mark::ENDED_LINE;
pub use open_files::raise_open_file_limit;
pub use outcome::{Captured, End, Resource, TracedAccess};
pub use outside::client::{Client, ClientOutcome, Controls, Signaller};
pub use outside::detach::{Starter, detach};
pub use outside::joiner::{Joiner, PreparedJoin};
pub use outside::launcher::init;
pub use outside::monitor::{Monitor, SandboxState};
pub use outside::mounts::StagedMounts;
pub use outside::network::{NetworkSockets, SocketFactory};
pub use outside::prefork::Prefork;
pub use outside::sandbox::{Handles, Sandbox, SandboxOutcome, Streams};
pub use outside::teardown::Teardown;
pub use pipes::{MOST_PIPES, NoPipe, Pipe};
pub use plan::{
    Command, FloorPlan, Layer, NamespacesPlan, Network, Node, NodeKind, RESOLVER, SandboxPlan,
    Store, Traces,
};
pub use procfs::{ProcessStat, lists_children};
pub use sys::glibc::prepare_lookups;
pub use sys::lease::has_writers;
pub use sys::peer::Peer;
pub use sys::termination::{TerminationDelay, catch_termination};
pub use tmpfs::Tmpfs;
pub use worker::{WORKER_STACK, Worker};
