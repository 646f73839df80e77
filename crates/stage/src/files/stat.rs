//! What `stat` says about a path.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;

use rustix::fs::{AtFlags, FileType, StatxFlags, StatxTimestamp, statx};
use serde::{Deserialize, Serialize};

/// The permission bits that are staged and adopted: all but set-uid and set-gid.
const MODE_BITS: u16 = 0o1777;

/// What sort of thing is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symbolic link.
    Link,
    /// A named pipe.
    Fifo,
    /// A socket or a device. In an overlay's upper layer, a device marks a deletion.
    Special,
}

/// What `stat` says about a path. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStat {
    /// What it is.
    pub kind: Kind,
    /// Its permission bits, without set-uid and set-gid.
    pub mode: u32,
    /// Its length in bytes.
    pub size: u64,
    pub(crate) inode: u64,
    /// 0 where the file system does not say.
    pub(crate) born: i64,
    pub(crate) modified: i64,
    pub(crate) changed: i64,
}

impl FileStat {
    /// Stands for a file that cannot be looked at.
    pub(crate) const UNKNOWN: Self =
        Self { kind: Kind::File, mode: 0, size: 0, inode: 0, born: 0, modified: 0, changed: 0 };

    /// Of `name` in the folder `handle`, or with an empty name, of `handle` itself.
    pub(crate) fn of(handle: impl AsFd, name: &OsStr) -> io::Result<Self> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let found = statx(handle, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;
        let nanoseconds = |time: StatxTimestamp| {
            time.tv_sec.saturating_mul(1_000_000_000).saturating_add(time.tv_nsec.into())
        };
        let has_birth = found.stx_mask & StatxFlags::BTIME.bits() != 0;
        Ok(Self {
            kind: match FileType::from_raw_mode(found.stx_mode.into()) {
                FileType::RegularFile => Kind::File,
                FileType::Directory => Kind::Folder,
                FileType::Symlink => Kind::Link,
                FileType::Fifo => Kind::Fifo,
                _ => Kind::Special,
            },
            mode: (found.stx_mode & MODE_BITS).into(),
            size: found.stx_size,
            inode: found.stx_ino,
            born: if has_birth { nanoseconds(found.stx_btime) } else { 0 },
            modified: nanoseconds(found.stx_mtime),
            changed: nanoseconds(found.stx_ctime),
        })
    }

    /// Whether it is a directory.
    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Tells a folder from one put in its place. The inode alone would not: they are reused at once.
    pub(crate) fn identity(&self) -> u64 {
        self.inode.rotate_left(32) ^ self.born as u64
    }

    /// Whether nothing seems to have been written between the two. Moving a file is no write.
    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        Self { changed: 0, ..*self } == Self { changed: 0, ..*other }
    }

    /// The mode with what its owner needs to read it, and to change what is in a folder.
    pub(crate) fn open_mode(&self) -> u32 {
        match self.kind {
            Kind::Folder => self.mode | 0o700,
            Kind::File => self.mode | 0o400,
            _ => self.mode,
        }
    }

    /// The mode, if it shuts out even the owner.
    pub(crate) fn locked_mode(&self) -> Option<u32> {
        Some(self.mode).filter(|&mode| mode != self.open_mode())
    }
}
