//! What `stat` says about a path.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;

use rustix::fs::{AtFlags, FileType, StatxFlags, StatxTimestamp, statx};
use serde::{Deserialize, Serialize};

/// The permission bits that are staged and adopted: all but set-uid and set-gid.
const MODE_BITS: u16 = 0o1777;

pub(super) const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

/// What sort of thing is at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// A regular file.
    #[serde(rename = "file")]
    File,
    /// A directory.
    #[serde(rename = "folder")]
    Folder,
    /// A symbolic link.
    #[serde(rename = "link")]
    Link,
    /// A named pipe.
    #[serde(rename = "fifo")]
    Fifo,
    /// A socket or a device. In an overlay's upper layer, a device is a whiteout, which marks a deletion.
    #[serde(rename = "special")]
    Special,
}

/// What `stat` says about a path. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileStat {
    /// The sort of thing that is at the path.
    #[serde(rename = "kind")]
    pub kind: Kind,
    /// Its permission bits, without set-uid and set-gid.
    #[serde(rename = "mode")]
    pub mode: u32,
    /// Its length in bytes.
    #[serde(rename = "size")]
    pub size: u64,
    #[serde(rename = "inode")]
    pub(crate) inode: u64,
    /// Its birth time, or 0 where the file system does not say.
    #[serde(rename = "born")]
    pub(crate) born: i64,
    /// Its mtime, which a program can set to anything.
    #[serde(rename = "modified")]
    pub(crate) modified: i64,
    /// Its ctime, which every write, rename, link and chmod moves to the present.
    #[serde(rename = "changed")]
    pub(crate) changed: i64,
}

impl FileStat {
    /// Stands for a file that cannot be looked at.
    pub(crate) const UNKNOWN: Self = Self::with_mode(Kind::File, 0);

    /// Describes something of which only the kind and mode are known.
    pub(crate) const fn with_mode(kind: Kind, mode: u32) -> Self {
        Self { kind, mode, size: 0, inode: 0, born: 0, modified: 0, changed: 0 }
    }

    /// Looks at `name` in the folder `handle`, or with an empty name, at `handle` itself.
    pub(crate) fn of(handle: impl AsFd, name: &OsStr) -> io::Result<Self> {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let found = statx(handle, name, flags, StatxFlags::BASIC_STATS | StatxFlags::BTIME)?;

        let kind = match FileType::from_raw_mode(found.stx_mode.into()) {
            FileType::RegularFile => Kind::File,
            FileType::Directory => Kind::Folder,
            FileType::Symlink => Kind::Link,
            FileType::Fifo => Kind::Fifo,
            FileType::Socket
            | FileType::CharacterDevice
            | FileType::BlockDevice
            | FileType::Unknown => Kind::Special,
        };
        let has_birth_time = found.stx_mask & StatxFlags::BTIME.bits() != 0;
        Ok(Self {
            kind,
            mode: (found.stx_mode & MODE_BITS).into(),
            size: found.stx_size,
            inode: found.stx_ino,
            born: if has_birth_time { nanoseconds(found.stx_btime) } else { 0 },
            modified: nanoseconds(found.stx_mtime),
            changed: nanoseconds(found.stx_ctime),
        })
    }

    /// Whether it is a directory.
    pub fn is_folder(&self) -> bool {
        self.kind == Kind::Folder
    }

    /// Whether it is a regular file.
    pub(crate) fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    /// Tells a folder from one put in its place. The inode alone would not: they are reused at once.
    pub(crate) fn identity(&self) -> u64 {
        self.inode.rotate_left(32) ^ self.born as u64
    }

    /// Whether nothing seems to have been written between the two. The ctime is left out, since
    /// moving a file changes that.
    pub(crate) fn is_same_version(&self, other: &Self) -> bool {
        Self { changed: 0, ..*self } == Self { changed: 0, ..*other }
    }

    /// Whether the two could be a file and its copy. Of two folders, only the mode counts.
    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        let has_same_content = self.size == other.size && self.modified == other.modified;
        self.kind == other.kind && self.mode == other.mode && (self.is_folder() || has_same_content)
    }

    /// Whether this file of hardpan's own making is still just as it was, now that its `stat` is `now`.
    pub(crate) fn is_untouched(&self, now: &Self) -> bool {
        // Locking and unlocking a file changes its ctime.
        if self.locked_mode().is_some() { self.is_same_version(now) } else { self == now }
    }

    /// Returns the mode with what the owner needs to read a file, or to change what is in a folder.
    pub(crate) fn unlocked_mode(&self) -> u32 {
        match self.kind {
            Kind::Folder => self.mode | 0o700,
            Kind::File => self.mode | 0o400,
            Kind::Link | Kind::Fifo | Kind::Special => self.mode,
        }
    }

    /// Returns the mode if it is *locked*, which means that it shuts out even the owner.
    pub(crate) fn locked_mode(&self) -> Option<u32> {
        (self.mode != self.unlocked_mode()).then_some(self.mode)
    }
}

/// A run can set any mtime, so this saturates rather than overflows.
fn nanoseconds(time: StatxTimestamp) -> i64 {
    time.tv_sec.saturating_mul(NANOSECONDS_PER_SECOND).saturating_add(time.tv_nsec.into())
}
