//! The floor with namespaces. The init process is pid 1, in a root that it builds out of mounts.
//!
//! Pid 1 ends its set-up by confining itself exactly as the command will be. So it can act on the
//! command's behalf, and a command that it starts needs no further step.

mod access_list_calls;
mod bind_sources;
mod enter;
mod foreign_owners;
mod head_start;
mod mount;
mod network;
mod overlay_calls;
mod overlays;
mod pids;
mod streams;
mod view;

use std::path::Path;

use libc::sock_filter;
use rustix::process::{
    DumpableBehavior, Resource, Rlimit, chdir, getrlimit, set_dumpable_behavior, setrlimit,
};

use self::enter::KernelMounts;
use self::head_start::{HeadStart, HostMounts};
use self::streams::ProtectedStreams;
use self::view::{Entered, RootBuilder};
use super::command::on_own_thread;
use super::server::{self, Floor, Resources};
use super::start::{self, Inherited};
use super::tracer::{TracedPaths, Tracer};
use crate::confine::landlock::{self, Ruleset};
use crate::confine::{capabilities, filter};
use crate::error::{Error, Step};
use crate::ipc::messages::ToCaller;
use crate::open::open_on_host;
use crate::outcome::TracedAccess;
use crate::plan::{FloorPlan, Traces};
use crate::sys::seccomp::{self, Listener};
use crate::terminal::pty::Pty;

const FILTER_STEP: &str = "filter system calls";

/// The life of pid 1, from its fork to the sandbox's end.
pub(super) fn run(inherited: Inherited, to_caller: &ToCaller) -> Result<(), Error> {
    // These steps need no plan, so they go on while the caller works one out.
    start::leave_callers_session()?;
    let user = inherited.user;
    let host_mounts = HostMounts::watch();
    let namespaces = enter::enter(user, inherited.group).map_err(Error::blaming_namespaces)?;
    capabilities::empty_bounding_set()?;
    let landlock_abi = landlock::abi()?;
    let usual_filter = filter::for_namespaces(&Traces::NONE);

    let mut kernel_mounts = Some(namespaces.kernel_mounts);
    let mut head_start = None;
    let mut start = start::accept(inherited, to_caller, |nodes| {
        // The root that is being built refers to its nodes, and there are only a few drafts.
        let draft = nodes.leak();
        let begun = match kernel_mounts.take() {
            Some(kernel_mounts) => HeadStart::empty(landlock_abi, kernel_mounts),
            None => head_start.take(),
        };
        head_start = begun.and_then(|begun| begun.go_on_to(draft));
    })?;
    let FloorPlan::Namespaces(plan) = &start.plan.floor else { return Err(start::wrong_floor()) };

    // Build the sandbox, with every capability in the new user namespace.
    let listeners = network::configure(&plan.network)?;
    view::shut_out_new_mounts()?;
    let (mut root, placed) = match head_start.and_then(|made| made.take_for(plan, &host_mounts)) {
        Some(begun) => begun,
        None => {
            let kernel_mounts = kernel_mounts.map_or_else(|| KernelMounts::new(user), Ok)?;
            (RootBuilder::empty(plan.tmpfs_size, landlock_abi, kernel_mounts)?, &[][..])
        }
    };
    drop(host_mounts);
    root.place_all(&plan.view, placed)?;
    // This needs the host's paths, which the next step takes away.
    let streams = ProtectedStreams::reopen_files(root.tmpfs())?;
    let Entered { tmpfs, rules, overlays } = root.enter()?;
    let root = open_on_host(Path::new("/")).step("open the run's root")?;
    // With its capabilities, pid 1 can enter a folder of the user's whatever mode the stage gives it.
    chdir(&start.plan.folder).step_at("enter", &start.plan.folder)?;
    streams.reopen_devices()?;
    // Inside the view, /dev/ptmx leads to the sandbox's own devpts.
    let pty = Pty::open_like(start.terminal.as_ref())?;

    // Give up those rights. From here on, pid 1 has no more of them than the command.
    capabilities::drop_all()?;
    Ruleset::new(&rules)?.enforce()?;
    drop(rules);
    // Pid 1 is a copy of the caller, with the caller's whole environment in its memory.
    set_dumpable_behavior(DumpableBehavior::NotDumpable).step("close pid 1 to debuggers")?;
    let floor = NamespacesFloor::install_filter(&usual_filter, &start.plan.traces, streams)?;
    if let Some(most) = plan.most_processes {
        limit_processes(most).step("limit the run's processes")?;
    }

    // Serve the caller's requests. `Spawn` leads to `NamespacesFloor::confined`, and so to `exec`.
    let resources = Resources {
        landlock_abi,
        pty,
        tmpfs: Some(tmpfs),
        root: Some(root),
        overlays,
        resolver: Some(namespaces.resolver),
        listeners,
    };
    server::serve(to_caller, &mut start, floor, resources)
}

struct NamespacesFloor {
    /// The listener of the filter that has the traps. If anything is traced, that filter comes
    /// with the command.
    listener: Option<Listener>,
    traces: Traces,
    tracer: Option<Tracer>,
    /// Dropping this tells the caller how far the command has read its input.
    _streams: ProtectedStreams,
}

impl NamespacesFloor {
    /// Puts pid 1 under the seccomp filter, which is the `usual` one unless anything is traced.
    fn install_filter(
        usual: &[sock_filter],
        traces: &Traces,
        streams: ProtectedStreams,
    ) -> Result<Self, Error> {
        let tracer = Tracer::new(traces, TracedPaths::Failing);
        let mut floor = Self { listener: None, traces: traces.clone(), tracer, _streams: streams };
        if floor.tracer.is_some() {
            // Tracing traps calls that pid 1 makes too, and it would wait for ever for its own answer.
            seccomp::install(&filter::without_traps()).step(FILTER_STEP)?;
        } else {
            floor.listener = Some(seccomp::install_with_listener(usual).step(FILTER_STEP)?);
        }
        Ok(floor)
    }
}

impl Floor for NamespacesFloor {
    fn is_init_confined(&self) -> bool {
        self.tracer.is_none()
    }

    fn confined<T: Send>(
        &mut self,
        work: impl FnOnce() -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        if self.is_init_confined() {
            return work();
        }
        on_own_thread(|| {
            let filter = filter::for_namespaces(&self.traces);
            // Filters stack, and the strictest answer wins. So this one only adds the traps.
            let listener = seccomp::install_with_listener(&filter).step(FILTER_STEP)?;
            let done = work()?;
            self.listener = Some(listener);
            Ok(done)
        })
    }

    fn listener(&self) -> Option<&Listener> {
        self.listener.as_ref()
    }

    fn answer_trapped_call(&mut self) -> Vec<TracedAccess> {
        let Some(call) = self.listener.as_ref().and_then(Listener::receive) else {
            return Vec::new();
        };
        if let Some(target) = foreign_owners::Target::of(&call) {
            foreign_owners::refuse(call, &target);
            return Vec::new();
        }
        let accesses = match &mut self.tracer {
            Some(tracer) => tracer.note(&call),
            None => Vec::new(),
        };
        if access_list_calls::sets_attribute(&call) {
            access_list_calls::help(call);
        } else {
            overlay_calls::help(call);
        }
        accesses
    }
}

/// Limits the sandbox's processes and threads. The kernel counts them for each user namespace, so
/// the user's other processes do not use the limit up.
fn limit_processes(most: u64) -> rustix::io::Result<()> {
    // A sandbox must not get more than its caller has.
    let callers = getrlimit(Resource::Nproc).current.unwrap_or(u64::MAX);
    let limit = Some(most.min(callers));
    // The hard limit is set too, or the command could raise the soft one again.
    setrlimit(Resource::Nproc, Rlimit { current: limit, maximum: limit })
}
