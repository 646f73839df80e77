//! Choosing how each of a run's limits is kept, and checking them while it goes on.

use std::cell::LazyCell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hardpan_envelope::{Envelope, Floor, Origin, Restrictions};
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

/// A run that is this many bytes below a limit could hardly pass it between two of the rarer checks.
const AMPLE_ROOM: u64 = 2 << 30;

/// One run's limits, and what keeps them.
pub(crate) struct LimitMonitor {
    limits: Vec<RunLimit>,
    cgroup: Option<Cgroup>,
    /// Whether `limits` has any, for the threads of joined commands.
    has_any: Arc<AtomicBool>,
    /// Whether the run had more processes than a limit that its cgroup has since been given.
    had_too_many_processes: bool,
    /// The folders on disk that take the run's writes.
    folders: Vec<PathBuf>,
    /// Only a run with a limit on disk has this.
    disk: Option<DiskWatch>,
    /// Whether the last check found that the next can wait.
    is_quiet: bool,
}

impl LimitMonitor {
    /// Takes the best means that this host has for each limit, and refuses one that it cannot keep.
    pub(crate) fn new(envelope: &Envelope) -> Result<Self, Error> {
        let Restrictions { memory, processes, .. } = &envelope.restrictions;
        let cgroup = if memory.is_some() || processes.is_some() { Cgroup::create() } else { None };

        let mut limits = Vec::new();
        for (resource, most, origin) in limits_in(&envelope.restrictions) {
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
        Ok(Self {
            has_any: Arc::new(AtomicBool::new(!limits.is_empty())),
            limits,
            cgroup,
            had_too_many_processes: false,
            folders: Vec::new(),
            disk: None,
            is_quiet: false,
        })
    }

    /// Keeps each of these limits from now on, if it is new or lower. Returns those that it cannot keep.
    pub(crate) fn tighten(
        &mut self,
        restrictions: &Restrictions,
        state: &SandboxState,
    ) -> Vec<(RunLimit, Error)> {
        let mut unkept = Vec::new();
        for (resource, most, origin) in limits_in(restrictions) {
            if self.limit_on(resource).is_some_and(|known| known.most <= most) {
                continue;
            }
            // An rlimit is each process's own, so the one from the start stays as it is.
            let is_in_cgroup = match &self.cgroup {
                Some(cgroup) => cgroup.set_limit(resource, most),
                None => false,
            };
            let kept_by = if is_in_cgroup { KeptBy::Cgroup } else { KeptBy::Watch };
            let limit = RunLimit { resource, most, origin, kept_by };
            match self.begin_keeping(&limit, state) {
                Ok(()) => {
                    self.limits.retain(|known| known.resource != resource);
                    self.limits.push(limit);
                    self.has_any.store(true, Ordering::Relaxed);
                }
                Err(error) => unkept.push((limit, error)),
            }
        }
        unkept
    }

    /// Gets ready to check a limit that has come in mid-run.
    fn begin_keeping(&mut self, limit: &RunLimit, state: &SandboxState) -> Result<(), Error> {
        refuse_if_unwatchable(limit)?;
        // The folders were not measured at the start, so what they hold now is not counted.
        if limit.resource == Resource::Disk && self.disk.is_none() {
            self.disk = Some(self.measure_folders(limit)?);
        }
        // A cgroup only refuses further processes, and leaves those that it has.
        if limit.resource == Resource::Processes && limit.kept_by == KeptBy::Cgroup {
            let threads = count_threads(&state.processes());
            self.had_too_many_processes = threads.is_none_or(|threads| threads > limit.most);
        }
        Ok(())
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
        self.folders = folders;
        if let Some(limit) = self.limit_on(Resource::Disk) {
            self.disk = Some(self.measure_folders(limit)?);
        }
        Ok(())
    }

    fn measure_folders(&self, limit: &RunLimit) -> Result<DiskWatch, Error> {
        DiskWatch::new(self.folders.clone()).map_err(|error| {
            let message = format!(
                "the limit at {} cannot be kept, since the stage cannot be measured: {error}",
                limit.origin
            );
            Error::refused(message, "adopt or discard the stage, or use another")
        })
    }

    /// The limit that the run has reached, if any. What cannot be measured counts as reached.
    pub(crate) fn check(&mut self, state: &SandboxState) -> Option<Resource> {
        if self.had_too_many_processes {
            return Some(Resource::Processes);
        }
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
        let is_far = |limit| self.is_far_from(limit, state, &processes);
        self.is_quiet = self.limits.iter().all(is_far) || state.is_empty();
        None
    }

    /// Whether the run cannot get far past `limit` if the next check waits.
    fn is_far_from(
        &self,
        limit: &RunLimit,
        state: &SandboxState,
        processes: &LazyCell<Vec<u32>, impl FnOnce() -> Vec<u32>>,
    ) -> bool {
        // Otherwise the kernel holds the run to the limit, and a check only finds that out.
        if limit.kept_by != KeptBy::Watch {
            return true;
        }
        let Some(room) = limit.most.checked_sub(state.tmpfs.used() + AMPLE_ROOM) else {
            return false;
        };
        match limit.resource {
            Resource::Memory => !use_more_than(processes, room),
            Resource::Disk => self.disk.as_ref().is_none_or(|disk| disk.estimate() <= room),
            _ => false,
        }
    }

    /// Whether the run has a limit other than time. It can get its first while it goes on.
    pub(crate) fn has_any(&self) -> Arc<AtomicBool> {
        self.has_any.clone()
    }

    /// Whether the next check can wait, since the run is far from its limits or has no process.
    pub(crate) fn is_quiet(&self) -> bool {
        self.is_quiet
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

/// Each limit other than time, with its amount and where it was written.
fn limits_in(restrictions: &Restrictions) -> impl Iterator<Item = (Resource, u64, Origin)> {
    let Restrictions { memory, processes, disk, .. } = restrictions;
    let limits =
        [(Resource::Memory, memory), (Resource::Processes, processes), (Resource::Disk, disk)];
    limits.into_iter().filter_map(|(resource, limit)| {
        let (most, origin) = limit.clone()?;
        Some((resource, most, origin))
    })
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
