//! Choosing how each of a run's limits is kept, and checking them while it goes on.

use std::cell::LazyCell;
use std::io;
use std::path::{Path, PathBuf};

use hardpan_envelope::{Envelope, Floor, Restrictions};
use hardpan_floor::{Cgroup, Resource, SandboxState};

use super::disk_watch::DiskWatch;
use super::process_usage::{count_threads, use_more_than};
use super::{KeptBy, RunLimit};
use crate::error::Error;

/// The tmpfs is this much larger than a limit, so that a run can be seen to pass the limit.
const DISK_SLACK: u64 = 4 << 20;
/// The rlimit is this much higher than a limit, so that a run is still seen past the limit once the
/// process whose `fork` failed has ended. The init process counts too.
const PROCESS_SLACK: u64 = 8;

/// One run's limits, and what keeps them.
pub(crate) struct LimitMonitor {
    limits: Vec<RunLimit>,
    cgroup: Option<Cgroup>,
    /// Only a run with a limit on disk has this.
    disk: Option<DiskWatch>,
}

impl LimitMonitor {
    /// Takes the best means that this host has for each limit, and refuses one that it cannot keep.
    pub(crate) fn new(envelope: &Envelope) -> Result<Self, Error> {
        let Restrictions { memory, processes, disk, .. } = &envelope.restrictions;
        let cgroup = if memory.is_some() || processes.is_some() { Cgroup::create() } else { None };

        let mut limits = Vec::new();
        for (resource, limit) in
            [(Resource::Memory, memory), (Resource::Processes, processes), (Resource::Disk, disk)]
        {
            let Some((most, origin)) = limit.clone() else {
                continue;
            };
            let is_in_cgroup = match &cgroup {
                Some(cgroup) => cgroup.set_limit(resource, most),
                None => false,
            };
            let kept_by = if is_in_cgroup {
                KeptBy::Cgroup
            } else if resource == Resource::Processes && rlimit_counts_only_the_run(envelope) {
                KeptBy::Rlimit
            } else {
                KeptBy::Watch
            };
            limits.push(RunLimit { resource, most, origin, kept_by });
        }

        for limit in &limits {
            refuse_if_unwatchable(limit)?;
        }
        Ok(Self { limits, cgroup, disk: None })
    }

    /// The cgroup for the sandbox to join.
    pub(crate) fn cgroup_path(&self) -> Option<&Path> {
        self.cgroup.as_ref().map(Cgroup::path)
    }

    /// The `RLIMIT_NPROC` for the sandbox.
    pub(crate) fn process_rlimit(&self) -> Option<u64> {
        let limit = self.limit_on(Resource::Processes)?;
        (limit.kept_by == KeptBy::Rlimit).then_some(limit.most + PROCESS_SLACK)
    }

    /// The size for the sandbox's tmpfs, whose files count as both memory and disk.
    pub(crate) fn tmpfs_size(&self) -> Option<u64> {
        let limits = [self.limit_on(Resource::Disk), self.limit_on(Resource::Memory)];
        let smallest = limits.into_iter().flatten().map(|limit| limit.most).min()?;
        Some(smallest + DISK_SLACK)
    }

    /// Measures the folders on disk that take the run's writes. Call this once they are ready for it.
    pub(crate) fn watch_folders(&mut self, folders: Vec<PathBuf>) -> Result<(), Error> {
        let Some(limit) = self.limit_on(Resource::Disk) else {
            return Ok(());
        };
        let watch = DiskWatch::new(folders).map_err(|error| {
            let message = format!(
                "the limit at {} cannot be kept, since the stage cannot be measured: {error}",
                limit.origin
            );
            Error::refused(message, "adopt or discard the stage, or use another")
        })?;
        self.disk = Some(watch);
        Ok(())
    }

    /// The limit that the run has reached, if any. What cannot be measured counts as reached.
    pub(crate) fn check(&mut self, state: &SandboxState) -> Option<Resource> {
        let processes = LazyCell::new(|| state.processes());
        for limit in &self.limits {
            // What is left of a limit in bytes, after the run's files in memory.
            let room = || limit.most.checked_sub(state.tmpfs.used());

            let is_reached = if limit.kept_by == KeptBy::Cgroup {
                self.cgroup.as_ref().is_some_and(|cgroup| cgroup.has_refused(limit.resource))
            } else if limit.resource == Resource::Processes {
                count_threads(&processes).is_none_or(|threads| threads > limit.most)
            } else if limit.resource == Resource::Memory {
                room().is_none_or(|room| use_more_than(&processes, room))
            } else {
                match (room(), &mut self.disk) {
                    (None, _) => true,
                    (Some(room), Some(disk)) => disk.exceeds(room, state.has_ended),
                    (Some(_), None) => false,
                }
            };
            if is_reached {
                return Some(limit.resource);
            }
        }
        None
    }

    /// Why the disk could not be measured, if that is why its limit counts as reached.
    pub(crate) fn take_failure(&mut self) -> Option<io::Error> {
        self.disk.as_mut()?.take_failure()
    }

    /// Removes the cgroup, and returns the limits for the report.
    pub(crate) fn into_limits(self) -> Vec<RunLimit> {
        self.limits
    }

    fn limit_on(&self, resource: Resource) -> Option<&RunLimit> {
        self.limits.iter().find(|limit| limit.resource == resource)
    }
}

/// The kernel counts processes for each user namespace. Without one, the user's other processes would
/// count too, and root is exempt in any case.
fn rlimit_counts_only_the_run(envelope: &Envelope) -> bool {
    envelope.floor == Floor::Namespaces && !rustix::process::getuid().is_root()
}

/// Outside a cgroup, memory and processes are measured by finding the run's processes in `/proc`.
fn refuse_if_unwatchable(limit: &RunLimit) -> Result<(), Error> {
    let needs_process_list = limit.kept_by != KeptBy::Cgroup && limit.resource != Resource::Disk;
    if needs_process_list && !hardpan_floor::lists_children() {
        let message = format!(
            "the limit at {} cannot be kept: this kernel lists no process's children, \
             and there is no cgroup",
            limit.origin
        );
        return Err(Error::refused(message, "start hardpan with `systemd-run --user --scope`"));
    }
    Ok(())
}
