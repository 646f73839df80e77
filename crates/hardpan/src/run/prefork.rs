//! Getting a run's first process ready while its view is worked out.

use hardpan_envelope::{Envelope, Flags, Floor};
use hardpan_view::View;

use super::plan::draft_nodes;
use super::request::Run;
use crate::workspace::Workspace;

/// Keeps an init process, in new namespaces, ready for this thread's next sandbox. Dropping this ends
/// that process, if no sandbox has taken it.
#[must_use]
pub struct Prefork(hardpan_floor::Prefork);

impl Prefork {
    /// Forks the init process now. This does nothing in a process that has several threads.
    pub fn start() -> Self {
        Self(hardpan_floor::Prefork::start())
    }

    /// Has the init process make the mounts of a `draft` of the run's view.
    pub(super) fn draft(
        &self,
        workspace: &Workspace,
        run: &Run,
        envelope: &Envelope,
        draft: &View,
    ) {
        // These limits size the tmpfs, which is the first thing to be made.
        let limits = &envelope.restrictions;
        if envelope.floor == Floor::Namespaces && limits.memory.is_none() && limits.disk.is_none() {
            self.0.draft(draft_nodes(draft, run, workspace.home()));
        }
    }
}

/// Has the kernel make a job's namespaces while hardpan works out its view.
pub(crate) fn prefork_for(flags: &Flags) -> Option<Prefork> {
    if flags.floor == Some(Floor::Landlock) {
        return None;
    }
    Some(Prefork::start())
}
