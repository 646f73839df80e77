//! Keeping a run to its limits on memory, processes and disk. The floor keeps the time limit.

mod disk_usage;
mod disk_watch;
mod monitor;
mod process_usage;

use hardpan_envelope::Origin;
use hardpan_floor::Resource;

pub(super) use self::monitor::LimitMonitor;

/// One of a run's limits, and how it is kept.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunLimit {
    /// What is limited.
    pub resource: Resource,
    /// The limit, in bytes, or in processes and threads.
    pub most: u64,
    /// Where it was written.
    pub origin: Origin,
    /// What keeps the run to it.
    pub kept_by: KeptBy,
}

/// What keeps a run to a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeptBy {
    /// The run has a cgroup of its own.
    Cgroup,
    /// The run has an rlimit.
    Rlimit,
    /// hardpan watches the run from outside, so it can be past the limit for a moment.
    Watch,
}

impl KeptBy {
    /// Its name, as a receipt has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cgroup => "cgroup",
            Self::Rlimit => "rlimit",
            Self::Watch => "watch",
        }
    }
}
