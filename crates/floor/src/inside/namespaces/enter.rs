//! Entering the namespaces, and making in them what every sandbox needs. None of it takes a plan.

use std::net::UdpSocket;
use std::{fs, io};

use rustix::mount::MountAttrFlags;
use rustix::process::{Gid, Uid};

use super::mount::{FsOption, Mount, PLAIN, READ_ONLY};
use super::{network, pids};
use crate::error::{Error, Step};
use crate::sys;

/// What pid 1 has made in its new namespaces.
pub(super) struct Namespaces {
    pub(super) resolver: UdpSocket,
    pub(super) kernel_mounts: KernelMounts,
}

/// The file systems that show the sandbox's own namespaces. The view can take each once.
pub(super) struct KernelMounts {
    pub(super) procfs: Option<Mount>,
    pub(super) sysfs: Option<Mount>,
    pub(super) devpts: Option<Mount>,
}

impl KernelMounts {
    pub(super) fn new(user: Uid) -> Result<Self, Error> {
        // The kernel allows a new proc or sysfs only while the host's is mounted here, with nothing covered.
        // uid 0 owns the machine's settings in /proc, and needs no capability to change them.
        let on_procfs = if user.is_root() { READ_ONLY } else { PLAIN };
        // By default only a process with capabilities could open `ptmx`, and so make a pty.
        let pty_modes = [FsOption::Value("ptmxmode", "0666"), FsOption::Value("mode", "0620")];
        Ok(Self {
            procfs: Some(mount_fresh("proc", &[], on_procfs)?),
            sysfs: Some(mount_fresh("sysfs", &[], READ_ONLY)?),
            // This mount lacks `nodev`, since its files are devices. It is a new instance, with none of
            // the host's terminals in it.
            devpts: Some(mount_fresh("devpts", &pty_modes, MountAttrFlags::MOUNT_ATTR_NOSUID)?),
        })
    }
}

/// Gives pid 1 the caller's user and group in its new user namespace, and makes the other namespaces.
pub(super) fn enter(user: Uid, group: Gid) -> Result<Namespaces, Error> {
    map_ids(user, group).step("map the user into a namespace")?;
    // The fork could have made these too, but the caller would have had to wait for that.
    sys::namespaces::unshare().step("make mount and network namespaces")?;
    // If the kernel refuses, the pids go on from 2, which only an old pid file can tell.
    let _ = pids::follow_the_hosts();

    let kernel_mounts = KernelMounts::new(user)?;
    Ok(Namespaces { resolver: network::open_resolver()?, kernel_mounts })
}

/// Maps each id to itself. A process without privileges may map only its own.
fn map_ids(user: Uid, group: Gid) -> io::Result<()> {
    // The kernel takes such a group map only after `setgroups` has been given up.
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
    fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))
}

fn mount_fresh(
    file_system: &str,
    options: &[FsOption],
    restrictions: MountAttrFlags,
) -> Result<Mount, Error> {
    Mount::new(file_system, options, restrictions).step(&format!("mount a fresh {file_system}"))
}
