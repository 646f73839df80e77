//! A cgroup for one run, where a part of the cgroup v2 tree has been delegated to the user.
//!
//! A cgroup is optional. Whatever fails here means that there is none, and then the caller has to
//! keep the run's limits in another way.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::getxattr;
use rustix::process::geteuid;

use crate::outcome::Resource;

const MOUNT_POINT: &str = "/sys/fs/cgroup";
/// A run's cgroup has a name that starts with this, and ends in a dash and the pid of its maker.
const PREFIX: &str = "hardpan-";

/// A cgroup with the controllers for memory and processes. Dropping this removes it.
pub struct Cgroup {
    path: PathBuf,
}

impl Cgroup {
    /// Makes an empty cgroup. Returns `None` unless the user has a delegated part of the tree, with
    /// both controllers.
    pub fn create() -> Option<Self> {
        let parent = delegated_parent()?;
        remove_abandoned(&parent).ok()?;

        let path = parent.join(unique_name());
        fs::create_dir(&path).ok()?;
        let cgroup = Self { path };

        // A controller's files exist only if the parent has enabled it for its children.
        let has_file = |name| cgroup.path.join(name).exists();
        if has_file("memory.max") && has_file("pids.max") { Some(cgroup) } else { None }
    }

    /// The cgroup's folder, for [`SandboxPlan::cgroup`](crate::SandboxPlan::cgroup).
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Limits a resource to `most` bytes or processes. Returns whether the kernel now keeps that limit.
    pub fn set_limit(&self, resource: Resource, most: u64) -> bool {
        match resource {
            Resource::Memory => {
                // Otherwise the run would only go on in swap. A kernel that does not account for
                // swap has no such file.
                let _ = self.write("memory.swap.max", 0);
                self.write("memory.max", most).is_ok()
            }
            // The init process is in the cgroup too.
            Resource::Processes => self.write("pids.max", most + 1).is_ok(),
            Resource::Disk => false,
        }
    }

    /// Whether the kernel has refused the run more of `resource`.
    pub fn has_refused(&self, resource: Resource) -> bool {
        match resource {
            Resource::Memory => self.has_counted("memory.events", "oom"),
            Resource::Processes => self.has_counted("pids.events", "max"),
            Resource::Disk => false,
        }
    }

    fn write(&self, file: &str, value: u64) -> io::Result<()> {
        fs::write(self.path.join(file), value.to_string())
    }

    fn has_counted(&self, file: &str, event: &str) -> bool {
        // The kernel keeps the limit whether or not this can be read. It only names the run's end.
        let Ok(events) = fs::read_to_string(self.path.join(file)) else { return false };
        let mut counters = events.lines().filter_map(|line| line.split_once(' '));
        counters.any(|(name, count)| name == event && count != "0")
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // This fails while a process is left in it. A later run then removes it as abandoned.
        let _ = fs::remove_dir(&self.path);
    }
}

fn unique_name() -> String {
    // With a clock before 1970, the pid alone tells names apart.
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{PREFIX}run-{}-{:09}-{}", now.as_secs(), now.subsec_nanos(), std::process::id())
}

/// The folder in which this user may make a cgroup.
///
/// A cgroup that has processes can have no limited children, so a run's goes beside this process's own.
fn delegated_parent() -> Option<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = memberships.lines().find_map(|line| line.strip_prefix("0::/"))?;
    let own = Path::new(MOUNT_POINT).join(own);

    // Moving next door must not get a run out from under the limits that its caller has.
    if ["memory.max", "memory.high", "cpu.max"].iter().any(|file| may_limit(&own.join(file))) {
        return None;
    }

    let parent = own.parent()?;
    let user = geteuid();
    if !parent.starts_with(MOUNT_POINT) || parent.metadata().ok()?.uid() != user.as_raw() {
        return None;
    }
    // Root owns the whole tree, but the parts that were not delegated are the init system's.
    if user.is_root() && !is_marked_as_delegated(parent) {
        return None;
    }
    Some(parent.to_owned())
}

/// Whether a cgroup's file sets a limit, or cannot be read.
fn may_limit(file: &Path) -> bool {
    match fs::read_to_string(file) {
        // The file starts with `max` if it sets none.
        Ok(limit) => limit.starts_with(|first: char| first.is_ascii_digit()),
        // Without its controller, the file is missing.
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    }
}

/// Whether systemd has set one of its attributes for a delegated cgroup.
fn is_marked_as_delegated(cgroup: &Path) -> bool {
    let has_attribute = |name: &str| getxattr(cgroup, name, &mut [0; 8]).is_ok();
    has_attribute("user.delegate") || has_attribute("trusted.delegate")
}

/// Removes the cgroups whose maker was killed before it could.
fn remove_abandoned(parent: &Path) -> io::Result<()> {
    // An entry that cannot be read is left for a later run.
    for entry in fs::read_dir(parent)?.flatten() {
        let name = entry.file_name();
        let Some(rest) = name.to_str().and_then(|name| name.strip_prefix(PREFIX)) else { continue };
        let maker = rest.rsplit_once('-').map_or(rest, |(_, pid)| pid);
        if !Path::new("/proc").join(maker).exists() {
            // The kernel refuses to remove a cgroup that still has processes.
            let _ = fs::remove_dir(entry.path());
        }
    }
    Ok(())
}
