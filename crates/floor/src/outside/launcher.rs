//! Starting the init process for a caller that has several threads, or has secrets.
//!
//! A fork of such a caller could hang on a lock that another thread held, or would have the secrets. So it executes its own
//! program afresh, which has one thread when it reaches [`init`]. That process, the launcher, forks
//! the init process as the caller's child, and exits.

use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use rustix::stdio;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Step};
use crate::inside;
use crate::ipc::channel::Channel;
use crate::ipc::descriptors::{Fd, OutgoingFds};
use crate::ipc::messages::ToCaller;
use crate::open_files;
use crate::plan::FloorKind;
use crate::sys::fork::{Parent, SingleThreaded};

/// The `argv[0]` by which a copy of this program knows that it is a launcher.
const NAME: &str = "hardpan-launcher";

/// What the program may need in order to start. Any other variable could be a secret.
const KEPT_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "RUST_BACKTRACE"];

static HAS_CALLED_INIT: AtomicBool = AtomicBool::new(false);

/// The one message from the caller to the launcher.
#[derive(Serialize, Deserialize)]
struct LaunchRequest {
    floor: FloorKind,
    /// The init process's end of its channel to the caller.
    to_caller: Fd<ToCaller>,
    /// The caller's standard input. The launcher's own is the socket that carries this request.
    stdin: Fd,
    /// The soft limit on open files, if the caller has raised its own.
    most_open_files: Option<u64>,
}

/// The launcher's answer.
#[derive(Serialize, Deserialize)]
enum LaunchReply {
    Launched { pidfd: Fd },
    Failed(Error),
}

/// Lets this program start sandboxes while it has several threads. Call it first in `main`.
///
/// It returns at once, except in a copy of the program that was executed to launch a sandbox.
pub fn init() {
    let is_launcher = std::env::args_os().next().is_some_and(|name| name == NAME);
    if !is_launcher {
        HAS_CALLED_INIT.store(true, Ordering::Relaxed);
        return;
    }

    // If this fails, the caller sees the socket close, and reports that.
    if let Ok(socket) = stdio::stdin().try_clone_to_owned() {
        let channel = Channel::from(socket);
        match serve_request(&channel) {
            Ok(pidfd) => {
                let mut fds = OutgoingFds::default();
                let reply = LaunchReply::Launched { pidfd: fds.add(&pidfd) };
                channel.send_with(&reply, &fds);
            }
            Err(error) => channel.send(&LaunchReply::Failed(error)),
        }
    }
    std::process::exit(0);
}

/// Forks the init process in the launcher. Returns a pidfd for it.
fn serve_request(channel: &Channel<LaunchReply, LaunchRequest>) -> Result<OwnedFd, Error> {
    const STEP: &str = "hear from the caller";
    let single_threaded = SingleThreaded::check().ok_or(Error::Threads)?;

    let received = channel.receive().step(STEP)?;
    let (request, mut fds) = received.ok_or(Errno::PIPE).step(STEP)?;
    let to_caller = fds.take(&request.to_caller).step(STEP)?;
    let stdin = fds.take(&request.stdin).step(STEP)?;

    stdio::dup2_stdin(stdin).step(STEP)?;
    if let Some(most) = request.most_open_files {
        open_files::set_soft_limit(most).step(STEP)?;
    }
    // Only a parent can wait for a process, so the init process has to be the caller's child.
    inside::fork_init(single_threaded, Parent::ForkersParent, request.floor, &to_caller)
}

/// Fails unless this program has called [`init`]. A copy of it would otherwise run its own `main`.
pub(crate) fn require_init() -> Result<(), Error> {
    if HAS_CALLED_INIT.load(Ordering::Relaxed) { Ok(()) } else { Err(Error::Threads) }
}

/// Has a launcher fork an init process that talks on `to_caller`. Returns a pidfd for that process.
pub(super) fn launch_init(floor: FloorKind, to_caller: &ToCaller) -> Result<OwnedFd, Error> {
    const STEP: &str = "execute this program afresh";
    require_init()?;

    let (channel, launchers_end) = Channel::<LaunchRequest, LaunchReply>::pair().step(STEP)?;
    let mut fds = OutgoingFds::default();
    let request = LaunchRequest {
        floor,
        to_caller: fds.add(to_caller),
        stdin: fds.add_borrowed(stdio::stdin()),
        most_open_files: open_files::limit_for_sandboxes(),
    };
    channel.send_with(&request, &fds);

    // This link leads to the running program even if its file has been replaced or removed.
    let mut launcher = Command::new("/proc/self/exe")
        .arg0(NAME)
        .env_clear()
        .envs(
            std::env::vars_os().filter(|(name, _)| KEPT_VARIABLES.iter().any(|kept| name == kept)),
        )
        .stdin(OwnedFd::from(launchers_end))
        .spawn()
        .step(STEP)?;
    let received = channel.receive();
    // A caller that reaps all of its children may have been quicker.
    let _ = launcher.wait();

    match received.step(STEP)? {
        Some((LaunchReply::Launched { pidfd }, mut fds)) => fds.take(&pidfd).step(STEP),
        Some((LaunchReply::Failed(error), _)) => Err(error),
        None => Err(Error::in_step(STEP, Errno::SRCH)),
    }
}
