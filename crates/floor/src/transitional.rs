//! The earlier API, on top of the present one.
#![allow(missing_docs, non_upper_case_globals)]

use std::ffi::OsString;
use std::io;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::time::Duration;

use crate::*;
pub use crate::{
    NodeKind as Kind, Prefork as Standby, SocketFactory as SocketMaker, Tmpfs as Memory,
    TracedAccess as Tried, WORKER_STACK as CELL_STACK, Worker as Cell,
};

impl NodeKind {
    pub const Processes: Self = Self::Procfs;
    pub const System: Self = Self::Sysfs;
    pub const Terminals: Self = Self::Devpts;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
    pub view: Vec<Node>,
    pub timeout: Option<Duration>,
    pub network: Network,
    pub limits: Limits,
    pub observes: bool,
    pub has_namespaces: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Limits {
    pub cgroup: Option<OsString>,
    pub processes: Option<u64>,
    pub in_memory: Option<u64>,
}

#[derive(Clone, Copy)]
pub struct Hookup<'a> {
    pub streams: Streams<'a>,
    pub switches: &'a [BorrowedFd<'a>],
    pub locks: &'a [BorrowedFd<'a>],
}

pub struct Door {
    pub resolver: UdpSocket,
    pub listeners: Vec<TcpListener>,
    pub sockets: SocketFactory,
}

pub struct Running<'a> {
    pub memory: &'a Tmpfs,
    pub has_ended: bool,
    state: &'a SandboxState<'a>,
}

impl Running<'_> {
    pub fn processes(&self) -> Vec<u32> {
        self.state.processes()
    }
}

pub trait Attendant {
    fn open(&mut self, door: Door) -> io::Result<()>;
    fn look(&mut self, running: &Running) -> Option<Resource>;
}

struct Adapter<'a>(&'a mut dyn Attendant);

impl Monitor for Adapter<'_> {
    fn serve_network(&mut self, sockets: NetworkSockets) -> io::Result<()> {
        let NetworkSockets { resolver, listeners, factory } = sockets;
        self.0.open(Door { resolver, listeners, sockets: factory })
    }

    fn check_limits(&mut self, state: &SandboxState) -> Option<Resource> {
        self.0.look(&Running { memory: state.tmpfs, has_ended: state.has_ended, state })
    }
}

#[derive(Debug)]
pub struct Protections {
    pub landlock_abi: u8,
}

#[derive(Debug)]
pub struct Outcome {
    pub end: End,
    pub background: Vec<String>,
    pub protections: Protections,
    pub output: [Captured; 2],
    pub tried: Vec<TracedAccess>,
    pub memory: Tmpfs,
    pub teardown: Teardown,
}

pub fn run(plan: &Plan, hookup: Hookup, attendant: &mut dyn Attendant) -> Result<Outcome, Error> {
    let floor = if plan.has_namespaces {
        FloorPlan::Namespaces(NamespacesPlan {
            view: plan.view.clone(),
            network: plan.network.clone(),
            most_processes: plan.limits.processes,
            tmpfs_size: plan.limits.in_memory,
        })
    } else {
        let mut rules = LandlockPlan::default();
        for node in &plan.view {
            let access = match node.kind {
                NodeKind::Read => PathAccess::Read,
                NodeKind::Write { .. } => PathAccess::Write,
                NodeKind::Device => PathAccess::Device,
                _ => PathAccess::List,
            };
            rules.allow(&node.path, access);
        }
        FloorPlan::Landlock(rules)
    };
    let sandbox_plan = SandboxPlan {
        floor,
        folder: plan.folder.clone(),
        timeout: plan.timeout,
        cgroup: plan.limits.cgroup.clone().map(PathBuf::from),
        traces_accesses: plan.observes,
    };
    let command =
        Command { argv: plan.command.clone(), env: plan.environment.clone(), folder: None };
    let Hookup { streams, switches, locks } = hookup;
    let mut sandbox = Sandbox::start(&sandbox_plan, Handles { streams, switches, locks })?;
    sandbox.spawn(&command)?;
    let outcome = sandbox.wait(&mut Adapter(attendant))?;
    Ok(Outcome {
        end: outcome.end,
        background: outcome.background,
        protections: Protections { landlock_abi: outcome.landlock_abi },
        output: [outcome.stdout, outcome.stderr],
        tried: outcome.accesses,
        memory: outcome.tmpfs,
        teardown: outcome.teardown,
    })
}
