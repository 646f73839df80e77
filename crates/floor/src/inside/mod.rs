//! The init process: it builds the sandbox, starts the command, and stays until the sandbox ends.
//!
//! Each floor has its own `run`, in `namespaces` and in `landlock_only`, which lists its steps in order.
//! Both begin with `start` and end in `server`. Further commands come in through `joining`.

mod backdating;
mod children;
mod command;
mod job_control;
mod joining;
mod landlock_only;
mod namespaces;
mod opens;
mod renames;
mod server;
mod sockets;
mod start;
mod tracee;
mod tracer;

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use self::start::Inherited;
use crate::error::{Error, Step};
use crate::ipc::messages::{Reply, ToCaller};
use crate::plan::FloorKind;
use crate::sys::affinity::SavedAffinity;
use crate::sys::fork::{ChildNamespaces, Parent, SingleThreaded, fork};
use crate::terminal::settings::TerminalSettings;

/// How long a command has between SIGTERM and SIGKILL when it runs out of time, or is stopped.
const TIME_TO_TERMINATE: Duration = Duration::from_secs(1);
/// How long the caller leaves the init process for its SIGTERM, and then for its SIGKILL.
pub(crate) const TIME_TO_END: Duration = TIME_TO_TERMINATE.saturating_mul(2);

/// Forks an init process, which then waits for its plan on `to_caller`. Returns a pidfd for it.
pub(crate) fn fork_init(
    single_threaded: SingleThreaded,
    parent: Parent,
    floor: FloorKind,
    to_caller: &ToCaller,
) -> Result<OwnedFd, Error> {
    // The child could not read these itself. In a new user namespace it has no ids until they are
    // mapped, and in a new session it cannot ask for the terminal's foreground job.
    let user = rustix::process::geteuid();
    let group = rustix::process::getegid();
    let terminal = TerminalSettings::of_caller();

    let run = |prepared: io::Result<SavedAffinity>| {
        let affinity = prepared.step("close the descriptors that pid 1 inherits")?;
        let inherited = Inherited { user, group, terminal, affinity };
        match floor {
            FloorKind::Namespaces => namespaces::run(inherited, to_caller),
            FloorKind::Landlock => landlock_only::run(inherited, to_caller),
        }
    };
    let main = |prepared| {
        if let Err(error) = run(prepared) {
            // The caller takes this reply to mean that no process is left in the sandbox.
            children::kill_all();
            to_caller.send(&Reply::Failed(error));
        }
    };
    let namespaces = match floor {
        FloorKind::Namespaces => ChildNamespaces::NewUserAndPid,
        FloorKind::Landlock => ChildNamespaces::Inherited,
    };
    let forked = fork(single_threaded, parent, namespaces, to_caller.as_fd(), main);
    forked.step("make namespaces").map_err(Error::blaming_namespaces)
}
