//! Lets a file be copied whose access list names a user or group that the run's namespace lacks.
//!
//! The kernel shows such an id as -1, and refuses it with EINVAL when `cp -p` or an editor sets the list
//! on the copy. So pid 1 applies only the mode that the list stands for, and reports success. A list
//! that the file already has keeps its entries.
//!
//! None of this is a boundary. A call that is not helped only fails.

use std::os::fd::OwnedFd;

use rustix::fs::{self, Mode, OFlags, ResolveFlags};
use rustix::process::Pid;

use crate::inside::tracee::PathArgument;
use crate::open::path_of;
use crate::sys::memory::read_memory;
use crate::sys::seccomp::TrappedCall;

const ACCESS: &str = "system.posix_acl_access";
const DEFAULT: &str = "system.posix_acl_default";
/// The kernel's `XATTR_SIZE_MAX`.
const LARGEST_LIST: u64 = 1 << 16;

// The tags of a list's entries, from `linux/posix_acl.h`.
const OWNER: u16 = 0x01;
const NAMED_USER: u16 = 0x02;
const NAMED_GROUP: u16 = 0x08;
const MASK: u16 = 0x10;
const OTHER: u16 = 0x20;

/// One entry of an access list.
struct Entry {
    tag: u16,
    permissions: u16,
    id: u32,
}

/// Whether `call` is one that [`help`] is for.
pub(super) fn sets_attribute(call: &TrappedCall) -> bool {
    matches!(call.number, libc::SYS_setxattr | libc::SYS_lsetxattr | libc::SYS_fsetxattr)
}

/// Answers a call that sets a list with an unknown id. Any other goes on to the kernel.
pub(super) fn help(call: TrappedCall) {
    if carry_out(&call).is_some() {
        call.succeed();
    }
}

/// Returns `None` if the kernel is to deal with the call.
fn carry_out(call: &TrappedCall) -> Option<()> {
    let thread = call.thread?;
    let [_target, name, value, size, ..] = call.arguments;
    let name = PathArgument::in_current_folder(name).text(thread)?.into_os_string();
    if name != ACCESS && name != DEFAULT {
        return None;
    }
    let entries = read_list(thread, value, size)?;
    let is_unknown =
        |entry: &Entry| matches!(entry.tag, NAMED_USER | NAMED_GROUP) && entry.id == u32::MAX;
    if !entries.iter().any(is_unknown) {
        return None;
    }

    let target = open_target(call, thread)?;
    let mut mode = fs::fstat(&target).ok()?.st_mode & 0o7777;
    if name == ACCESS {
        mode = (mode & 0o7000) | mode_of(&entries)?;
    }
    // For a default list this changes nothing, but fails where the call itself would have.
    fs::chmod(path_of(&target), Mode::from_raw_mode(mode)).ok()
}

fn read_list(thread: Pid, address: u64, size: u64) -> Option<Vec<Entry>> {
    if size > LARGEST_LIST {
        return None;
    }
    let mut bytes = vec![0; size as usize];
    let mut length = 0;
    while length < bytes.len() {
        let next = address.checked_add(length as u64)?;
        length += read_memory(thread, next, &mut bytes[length..]).ok()?;
    }

    // Four bytes of version come first.
    let (entries, _rest) = bytes.get(4..)?.as_chunks::<8>();
    let entries = entries.iter().map(|bytes| Entry {
        tag: u16::from_le_bytes([bytes[0], bytes[1]]),
        permissions: u16::from_le_bytes([bytes[2], bytes[3]]),
        id: u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]),
    });
    Some(entries.collect())
}

/// The permission bits that a list with named entries stands for. Its mask gives those of the group.
fn mode_of(entries: &[Entry]) -> Option<u32> {
    let bits = |tag: u16| {
        let entry = entries.iter().find(|entry| entry.tag == tag)?;
        Some(u32::from(entry.permissions & 0o7))
    };
    Some(bits(OWNER)? << 6 | bits(MASK)? << 3 | bits(OTHER)?)
}

fn open_target(call: &TrappedCall, thread: Pid) -> Option<OwnedFd> {
    let target = call.arguments[0];
    let mut flags = OFlags::PATH | OFlags::CLOEXEC;
    if call.number == libc::SYS_fsetxattr {
        let link = format!("/proc/{}/fd/{}", thread.as_raw_pid(), target as i32);
        return fs::open(link, flags, Mode::empty()).ok();
    }

    let path = PathArgument::in_current_folder(target);
    let folder = fs::open(path.link_to_folder(thread), flags, Mode::empty()).ok()?;
    flags.set(OFlags::NOFOLLOW, call.number == libc::SYS_lsetxattr);
    // A path through `/proc/self` would lead to pid 1's descriptors, which the command must not reach.
    let resolve = ResolveFlags::NO_MAGICLINKS;
    fs::openat2(folder, path.text(thread)?, flags, Mode::empty(), resolve).ok()
}
