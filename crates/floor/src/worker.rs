//! The smallest sandbox: a fresh copy of this program that can only compute and talk on one socket.
//!
//! A worker needs no namespaces, since it cannot open, connect, signal or execute at all. So it starts
//! in a fraction of a run's time, and on hosts that have none.

use std::io::{self, PipeWriter};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{
    DumpableBehavior, Resource, Rlimit, getrlimit, set_dumpable_behavior, setrlimit,
};
use rustix::stdio;

use crate::confine::{capabilities, filter, landlock};
use crate::error::{Error, Step};
use crate::outside::launcher;
use crate::sys;

/// The `argv[0]` by which a copy of this program knows that it is a worker.
const NAME: &str = "hardpan-cell";
/// How many bytes of stack a worker may count on.
pub const WORKER_STACK: usize = 8 << 20;

/// A worker process, seen from its parent. Dropping this kills it, and so does the parent's death.
pub struct Worker {
    process: Child,
    /// Nothing is written to this pipe. The kernel kills the worker when it closes.
    _liveness_pipe: PipeWriter,
}

impl Worker {
    /// Starts a worker whose data may take `memory` bytes, and returns it with the socket to it.
    ///
    /// The worker gets none of this process's memory or environment. The program's `main` has to
    /// call [`Worker::enter`].
    pub fn start(memory: u64) -> Result<(Self, UnixStream), Error> {
        const STEP: &str = "start a cell";
        launcher::require_init()?;
        let (socket, workers_socket) = UnixStream::pair().step(STEP)?;
        let (liveness_reader, liveness_writer) = io::pipe().step(STEP)?;

        let process = Command::new("/proc/self/exe")
            .arg0(NAME)
            .arg(memory.to_string())
            .env_clear()
            // Otherwise the C library would open the host's time zone.
            .env("TZ", "UTC0")
            .stdin(OwnedFd::from(workers_socket))
            .stdout(liveness_reader)
            .stderr(Stdio::null())
            .spawn()
            .step(STEP)?;
        Ok((Self { process, _liveness_pipe: liveness_writer }, socket))
    }

    /// The most memory that the worker has had, in bytes. Returns `None` once it has ended.
    pub fn peak_memory(&self) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id())).ok()?;
        let (_, rest) = status.split_once("VmHWM:")?;
        let kibibytes: u64 = rest.split_whitespace().next()?.parse().ok()?;
        Some(kibibytes << 10)
    }

    /// Kills the worker, unless it has ended, and says how it ended. Returns `None` if other code
    /// in this process has already reaped it.
    pub fn end(&mut self) -> Option<ExitStatus> {
        self.process.kill().ok()?;
        self.process.wait().ok()
    }

    /// Confines this process if it was started as a worker, and otherwise returns `None`.
    ///
    /// A worker gets its socket, and the version of Landlock that is enforced. If it gets an error
    /// in place of the version, it is not confined, and must do nothing but report that.
    pub fn enter() -> Option<(UnixStream, Result<u8, Error>)> {
        let mut arguments = std::env::args_os();
        if arguments.next()? != NAME {
            return None;
        }
        // A limit that is missing or malformed allows no memory.
        let memory = arguments.next().and_then(|memory| memory.to_str()?.parse().ok()).unwrap_or(0);
        // Without the socket there is nobody to report to.
        let Ok(socket) = stdio::stdin().try_clone_to_owned() else { std::process::exit(1) };

        let confined = confine(memory, &socket);
        Some((socket.into(), confined))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.end();
    }
}

/// Takes away all that this process could do but compute. Returns the version of Landlock.
fn confine(memory: u64, socket: &OwnedFd) -> Result<u8, Error> {
    sys::fork::close_inherited(socket.as_fd()).step("close inherited descriptors")?;
    sys::signals::die_with_writer(stdio::stdout()).step("watch the parent")?;

    // RLIMIT_DATA counts private writable mappings as well as the heap, so it covers `malloc`.
    set_limit(Resource::Data, memory)?;
    set_limit(Resource::Stack, WORKER_STACK as u64)?;
    set_limit(Resource::Core, 0)?;

    set_dumpable_behavior(DumpableBehavior::NotDumpable).step("drop capabilities")?;
    capabilities::drop_all()?;
    let landlock_abi = landlock::abi()?;
    // With no rule, every path is denied. That stands behind the filter, which has no `open`.
    landlock::Ruleset::new(&[])?.enforce()?;

    // The filter kills at the first unlisted call, so the C library has to finish its set-up now.
    sys::glibc::load_time_zone();
    sys::seccomp::install(&filter::for_worker()).step("filter system calls")?;
    Ok(landlock_abi)
}

fn set_limit(resource: Resource, wanted: u64) -> Result<(), Error> {
    // Raising a hard limit takes a capability, so one that is already lower stays.
    let hard_limit = getrlimit(resource).maximum.unwrap_or(u64::MAX);
    let most = Some(wanted.min(hard_limit));
    setrlimit(resource, Rlimit { current: most, maximum: most }).step("limit the cell's memory")
}
