//! What the running kernel can do.

use crate::confine::landlock::ABI_FOR_SOCKETS;
use crate::sys;

/// Whether this kernel's Landlock keeps a run from connecting to a socket that was made outside it.
pub fn stops_sockets() -> bool {
    sys::landlock::abi() >= ABI_FOR_SOCKETS
}

/// Whether [`Store::Memory`](crate::Store::Memory) works on this kernel.
///
/// tmpfs learned the extended attributes that an overlay needs in Linux 6.6. Before that, the mount
/// succeeds and later calls fail.
pub fn memory_holds_layers() -> bool {
    kernel_is_at_least(6, 6)
}

/// Whether the kernel is Linux `major.minor` or later.
pub fn kernel_is_at_least(major: u32, minor: u32) -> bool {
    let system = rustix::system::uname();
    let release = system.release().to_string_lossy();

    // A part that is not a number counts as 0, so an odd release is taken for an old one.
    let mut numbers = release.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
    let own_major = numbers.next().unwrap_or(0);
    let own_minor = numbers.next().unwrap_or(0);
    (own_major, own_minor) >= (major, minor)
}
