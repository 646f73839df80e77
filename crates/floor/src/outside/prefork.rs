//! Forking the init process, if possible ahead of its plan.
//!
//! The kernel takes about as long to make namespaces as a caller takes to work a plan out, and neither
//! needs the other. So a caller that expects to start a sandbox can have both go on at once.

use std::cell::Cell;
use std::marker::PhantomData;

use super::launcher;
use super::teardown::Teardown;
use crate::error::{Error, Step};
use crate::inside;
use crate::ipc::messages::{Request, ToInit};
use crate::plan::{FloorKind, Node};
use crate::sys::fork::{Parent, SingleThreaded};
use crate::sys::signals;

/// An init process that waits for its plan.
pub(super) struct InitProcess {
    pub(super) channel: ToInit<'static>,
    pub(super) teardown: Teardown,
}

thread_local! {
    /// The init process that was forked ahead of time. It is always for the floor with namespaces.
    static PREFORKED: Cell<Option<InitProcess>> = const { Cell::new(None) };
}

/// Keeps an init process, in new namespaces, ready for this thread's next sandbox. Dropping this ends
/// that process, if no sandbox has taken it.
#[must_use]
pub struct Prefork {
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Prefork {
    /// Forks the init process now. This does nothing in a process that has several threads.
    pub fn start() -> Self {
        let mut preforked = PREFORKED.take();
        if preforked.is_none()
            && let Some(single_threaded) = SingleThreaded::check()
        {
            // After a failure the sandbox forks for itself, and reports the error then.
            preforked = fork(FloorKind::Namespaces, Some(single_threaded)).ok();
        }
        PREFORKED.set(preforked);
        Self { stays_on_its_thread: PhantomData }
    }

    /// Has the init process begin with these nodes, which are sorted by path. That saves time if the plan's
    /// view has them all. A later draft should have them too. None may have an overlay whose store is on disk.
    pub fn draft(&self, nodes: Vec<Node>) {
        let preforked = PREFORKED.take();
        if let Some(init) = &preforked {
            init.channel.send(&Request::Draft(nodes));
        }
        PREFORKED.set(preforked);
    }
}

impl Drop for Prefork {
    fn drop(&mut self) {
        PREFORKED.set(None);
    }
}

/// Returns the init process that was forked ahead of time if it suits `floor`, and else a new one.
pub(super) fn take_or_fork(
    floor: FloorKind,
    single_threaded: Option<SingleThreaded>,
) -> Result<InitProcess, Error> {
    if let Some(preforked) = PREFORKED.take()
        && floor == FloorKind::Namespaces
    {
        return Ok(preforked);
    }
    fork(floor, single_threaded)
}

/// Returns an init process that has nothing of this process's memory. One that was forked ahead of time ends.
pub(super) fn launch(floor: FloorKind) -> Result<InitProcess, Error> {
    PREFORKED.set(None);
    fork(floor, None)
}

fn fork(floor: FloorKind, single_threaded: Option<SingleThreaded>) -> Result<InitProcess, Error> {
    signals::stop_ignoring_children();
    let (channel, inits_end) = ToInit::pair().step("make a socket")?;
    // A pidfd names this one process for good, whereas a pid can be reused once it is reaped.
    let pidfd = match single_threaded {
        Some(proof) => inside::fork_init(proof, Parent::Forker, floor, &inits_end)?,
        None => launcher::launch_init(floor, &inits_end)?,
    };
    // `inits_end` closes here. With a copy left, the init process's death would not close the channel.
    Ok(InitProcess { channel, teardown: Teardown::new(pidfd, floor) })
}
