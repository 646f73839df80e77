//! Getting a run's first process ready while its view is worked out.

use hardpan_envelope::{Flags, Floor};

use super::plan::system_nodes;

/// Keeps an init process, in new namespaces, ready for this thread's next sandbox. Dropping this ends
/// that process, if no sandbox has taken it.
#[must_use]
pub struct Prefork {
    _init: hardpan_floor::Prefork,
}

impl Prefork {
    /// Forks the init process now. This does nothing in a process that has several threads.
    pub fn start() -> Self {
        Self { _init: hardpan_floor::Prefork::start(system_nodes) }
    }
}

/// Has the kernel make a job's namespaces while hardpan works out its view.
pub(crate) fn prefork_for(flags: &Flags) -> Option<Prefork> {
    if flags.floor == Some(Floor::Landlock) {
        return None;
    }
    Some(Prefork::start())
}
