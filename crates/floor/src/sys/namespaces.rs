//! Making namespaces, and the calls that set up the mounts and the network in them.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::mount::MountAttrFlags;

use super::checked;

/// Moves this thread into new mount, network, IPC and UTS namespaces.
pub(crate) fn unshare() -> io::Result<()> {
    let namespaces =
        libc::CLONE_NEWNS | libc::CLONE_NEWNET | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;
    // SAFETY: unlike unsharing descriptors, this leaves every thread's descriptors valid.
    checked(unsafe { libc::unshare(namespaces) })?;
    Ok(())
}

/// How much of a tree of mounts a change applies to.
#[derive(Clone, Copy)]
pub(crate) enum Depth {
    /// The change leaves the mounts below alone.
    TopOnly,
    /// The change applies to every mount below too.
    Recursive,
}

/// Adds restrictions such as read-only to a mount. It keeps those that it has.
pub(crate) fn restrict_mount(
    mount: impl AsFd,
    restrictions: MountAttrFlags,
    depth: Depth,
) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: restrictions.bits().into(),
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = match depth {
        Depth::TopOnly => libc::AT_EMPTY_PATH,
        Depth::Recursive => libc::AT_EMPTY_PATH | libc::AT_RECURSIVE,
    };
    let mount = mount.as_fd().as_raw_fd();
    let size = size_of_val(&attributes);

    // SAFETY: the kernel only reads the empty string and `size` bytes of `attributes`.
    checked(unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), flags, &attributes, size)
    })?;
    Ok(())
}

/// Brings up the interface `lo` in the network namespace of a socket.
pub(crate) fn bring_up_loopback(socket: impl AsFd) -> io::Result<()> {
    let mut name = [0; libc::IFNAMSIZ];
    name[0] = b'l' as _;
    name[1] = b'o' as _;
    let flags = libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as _ };
    let request = libc::ifreq { ifr_name: name, ifr_ifru: flags };
    let socket = socket.as_fd().as_raw_fd();

    // SAFETY: SIOCSIFFLAGS reads one `ifreq`, and looks only at its name and flags.
    checked(unsafe { libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}
