//! Keeping a run to its limits on memory, processes and disk.

use std::cell::LazyCell;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hardpan_envelope::Envelope;
use hardpan_floor::{Limits, Running};

use super::cgroup::Cgroup;
use super::disk_usage::{ClosedFolders, measure};
use super::process_usage::{count_threads, use_more_than};
use crate::{Error, Floor, Origin, Resource};

/// Lets a run get far enough past a limit to be seen there.
const DISK_SLACK: u64 = 4 << 20;
/// The same, even once the process whose `fork` failed has ended. Pid 1 counts too.
const PROCESS_SLACK: u64 = 8;
/// Watching takes at most one part in this many of hardpan's time.
const DUTY: u32 = 10;
/// The run could notice that a folder of its own is open for a moment, so most walks leave them closed.
const BETWEEN_FULL_WALKS: Duration = Duration::from_millis(200);
/// A walk can fail because the run changes a mode under it. So many in a row are no accident.
const MOST_FAILED_WALKS: u32 = 5;

/// A limit, and how it is kept.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RunLimit {
    /// On what.
    pub resource: Resource,
    /// In bytes, or in processes and threads.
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
    /// A cgroup of its own.
    Cgroup,
    /// An rlimit.
    Rlimit,
    /// Watching from outside, so it can be past the limit for a moment.
    Watch,
}

impl KeptBy {
    /// As a receipt has it.
    pub fn name(self) -> &'static str {
        ["cgroup", "rlimit", "watch"][self as usize]
    }
}

pub(super) struct Warden {
    pub(super) limits: Vec<RunLimit>,
    cgroup: Option<Cgroup>,
    /// Only with a limit on disk.
    disk: Option<DiskWatch>,
}

/// Measures the folders on disk that take a run's writes.
struct DiskWatch {
    folders: Vec<PathBuf>,
    /// What they held when the run started.
    at_start: u64,
    next_walk: Instant,
    next_full_walk: Instant,
    failed_walks: u32,
    /// Why they cannot be measured, until that has been reported.
    failure: Option<io::Error>,
}

impl DiskWatch {
    fn new(folders: Vec<PathBuf>) -> io::Result<Self> {
        let at_start = measure(&folders, ClosedFolders::Open)?;
        let now = Instant::now();
        Ok(Self {
            folders,
            at_start,
            next_walk: now,
            next_full_walk: now + BETWEEN_FULL_WALKS,
            failed_walks: 0,
            failure: None,
        })
    }

    /// Whether the run is seen to have added more than `room` bytes, or cannot be measured.
    fn exceeds(&mut self, room: u64, has_ended: bool) -> bool {
        let start = Instant::now();
        if self.failed_walks >= MOST_FAILED_WALKS {
            return true;
        }
        if start < self.next_walk && !has_ended {
            return false;
        }
        let is_full = has_ended || start >= self.next_full_walk;
        let closed = if is_full { ClosedFolders::Open } else { ClosedFolders::Skip };
        let stored = measure(&self.folders, closed);
        self.next_walk = Instant::now() + start.elapsed() * DUTY;
        match stored {
            Ok(stored) => {
                if is_full {
                    self.failed_walks = 0;
                    self.next_full_walk = Instant::now() + BETWEEN_FULL_WALKS;
                }
                stored.saturating_sub(self.at_start) > room
            }
            Err(error) if has_ended || self.failed_walks + 1 == MOST_FAILED_WALKS => {
                self.failed_walks = MOST_FAILED_WALKS;
                self.failure = Some(error);
                true
            }
            Err(_) => {
                self.failed_walks += 1;
                false
            }
        }
    }
}

impl Warden {
    pub(super) fn new(envelope: &Envelope) -> Result<Self, Error> {
        let wanted = [
            (Resource::Memory, &envelope.restrictions.memory),
            (Resource::Processes, &envelope.restrictions.processes),
            (Resource::Disk, &envelope.restrictions.disk),
        ];
        let cgroup = (envelope.restrictions.memory.is_some()
            || envelope.restrictions.processes.is_some())
        .then(Cgroup::make)
        .flatten();
        // Without a user namespace the user's other processes would count too, and root is exempt.
        let has_rlimit =
            envelope.floor == Floor::Namespaces && !rustix::process::getuid().is_root();
        let limit = |(resource, limit): (Resource, &Option<(u64, Origin)>)| {
            let (most, origin) = limit.clone()?;
            let kept_by = match resource {
                _ if cgroup.as_ref().is_some_and(|cgroup| cgroup.limit(resource, most)) => {
                    KeptBy::Cgroup
                }
                Resource::Processes if has_rlimit => KeptBy::Rlimit,
                _ => KeptBy::Watch,
            };
            Some(RunLimit { resource, most, origin, kept_by })
        };
        let limits: Vec<_> = wanted.into_iter().filter_map(limit).collect();
        if let Some(limit) = limits.iter().find(|limit| {
            limit.kept_by != KeptBy::Cgroup
                && limit.resource != Resource::Disk
                && !hardpan_floor::lists_children()
        }) {
            let message = format!(
                "the limit at {} cannot be kept: this kernel lists no process's children, and there is no cgroup",
                limit.origin
            );
            return Err(Error::refused(message, "start hardpan with `systemd-run --user --scope`"));
        }
        Ok(Self { limits, cgroup, disk: None })
    }

    fn most(&self, resource: Resource) -> Option<&RunLimit> {
        self.limits.iter().find(|limit| limit.resource == resource)
    }

    /// What the floor sets up itself.
    pub(super) fn for_floor(&self) -> Limits {
        Limits {
            cgroup: self.cgroup.as_ref().map(|cgroup| Path::new(cgroup.path()).into()),
            processes: self
                .most(Resource::Processes)
                .filter(|limit| limit.kept_by == KeptBy::Rlimit)
                .map(|limit| limit.most + PROCESS_SLACK),
            in_memory: [Resource::Disk, Resource::Memory]
                .into_iter()
                .filter_map(|resource| Some(self.most(resource)?.most + DISK_SLACK))
                .min(),
        }
    }

    /// Call this once the folders are ready for the run.
    pub(super) fn watch_folders(&mut self, folders: Vec<PathBuf>) -> Result<(), Error> {
        let Some(limit) = self.most(Resource::Disk) else { return Ok(()) };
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

    /// The limit that the run has reached, if any.
    pub(super) fn look(&mut self, running: &Running) -> Option<Resource> {
        let processes = LazyCell::new(|| running.processes());
        for limit in &self.limits {
            let room = || limit.most.checked_sub(running.memory.used());
            let is_reached = match (limit.resource, &self.cgroup) {
                (resource, Some(cgroup)) if limit.kept_by == KeptBy::Cgroup => {
                    cgroup.has_refused(resource)
                }
                (Resource::Processes, _) => {
                    count_threads(&processes).is_none_or(|threads| threads > limit.most)
                }
                (Resource::Memory, _) => room().is_none_or(|room| use_more_than(&processes, room)),
                _ => match (room(), &mut self.disk) {
                    (Some(room), Some(disk)) => disk.exceeds(room, running.has_ended),
                    (room, _) => room.is_none(),
                },
            };
            if is_reached {
                return Some(limit.resource);
            }
        }
        None
    }

    /// Why the disk could not be measured, if that is why the limit counts as reached.
    pub(super) fn take_failure(&mut self) -> Option<io::Error> {
        self.disk.as_mut()?.failure.take()
    }
}
