//! Mounts as descriptors, through the kernel's new mount API.
//!
//! A mount is restricted while it is still detached, and both its source and its target are
//! descriptors. So no path is resolved twice, and no mount is ever visible with too many rights.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_flag, fsconfig_set_string, fsmount, fsopen, move_mount, open_tree,
};

use crate::sys::namespaces::{Depth, restrict_mount};

/// The restrictions that every mount gets, unless it is there to show a device.
pub(super) const PLAIN: MountAttrFlags =
    MountAttrFlags::MOUNT_ATTR_NOSUID.union(MountAttrFlags::MOUNT_ATTR_NODEV);
pub(super) const READ_ONLY: MountAttrFlags = PLAIN.union(MountAttrFlags::MOUNT_ATTR_RDONLY);

/// An option for a new file system.
pub(super) enum FsOption<'a> {
    Flag(&'a str),
    /// A key and its value.
    Value(&'a str, &'a str),
}

/// A detached mount. It is seen nowhere until it is attached.
pub(super) struct Mount(OwnedFd);

impl Mount {
    /// Makes a new file system, such as `tmpfs`.
    pub(super) fn new(
        file_system: &str,
        options: &[FsOption],
        restrictions: MountAttrFlags,
    ) -> Result<Self, Errno> {
        let context = fsopen(file_system, FsOpenFlags::FSOPEN_CLOEXEC)?;
        for option in options {
            match *option {
                FsOption::Flag(key) => fsconfig_set_flag(&context, key)?,
                FsOption::Value(key, value) => fsconfig_set_string(&context, key, value)?,
            }
        }
        // This makes the superblock, so it is where the kernel refuses a layer that it cannot use.
        fsconfig_create(&context)?;
        fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, restrictions).map(Self)
    }

    /// Makes a bind mount of `source`, with the mounts below it.
    pub(super) fn bind(source: impl AsFd) -> Result<Self, Errno> {
        Self::bind_in(source, Path::new(""))
    }

    /// Makes a bind mount of `name` in `folder`. This follows a symlink, so it is only for a name
    /// that pid 1 has just made.
    pub(super) fn bind_in(folder: impl AsFd, name: &Path) -> Result<Self, Errno> {
        // In a user namespace the kernel refuses a bind that leaves the host's mounts below it out,
        // since that would uncover what they hide.
        let flags = OpenTreeFlags::OPEN_TREE_CLONE
            | OpenTreeFlags::OPEN_TREE_CLOEXEC
            | OpenTreeFlags::AT_EMPTY_PATH
            | OpenTreeFlags::AT_RECURSIVE;
        open_tree(folder, name, flags).map(Self)
    }

    /// Adds restrictions to this mount, and to every mount below it.
    pub(super) fn restricted(self, restrictions: MountAttrFlags) -> io::Result<Self> {
        restrict_mount(&self, restrictions, Depth::Recursive)?;
        Ok(self)
    }

    /// Mounts this on `target`, and returns the mount's root.
    pub(super) fn attach(self, target: impl AsFd) -> Result<OwnedFd, Errno> {
        self.attach_in(target, Path::new(""))
    }

    /// Mounts this on `name` in `folder`, and returns the mount's root. A symlink of that name is
    /// not followed.
    pub(super) fn attach_in(self, folder: impl AsFd, name: &Path) -> Result<OwnedFd, Errno> {
        let flags =
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        move_mount(&self, "", folder, name, flags)?;
        Ok(self.0)
    }
}

impl AsFd for Mount {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
