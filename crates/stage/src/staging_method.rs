//! The two methods of staging, and when an overlay will not do.

use std::mem::MaybeUninit;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir, Stat};
use rustix::process::{self, Gid, Uid};
use serde::{Deserialize, Serialize};

/// How many entries [`needs_copy`] looks at. Looking at all would slow the start in a larger workspace.
const SAMPLES: usize = 12;
/// How many it looks at for a user who has secondary groups, and so is likelier to have such files.
const SAMPLES_WITH_OTHER_GROUPS: usize = 256;

/// How a run's writes are kept from the live files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum StagingMethod {
    /// The stage's tree is the upper layer of an overlay.
    #[serde(rename = "overlay")]
    Overlay,
    /// The stage's tree is filled in with a copy of the live files, and shown in their place.
    #[serde(rename = "copy")]
    Copy,
}

impl StagingMethod {
    /// The method's name, as `--staging` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Overlay => "overlay",
            Self::Copy => "copy",
        }
    }
}

/// Whether the top of `root` has files that an overlay could not copy up for writing, because their
/// owner or group does not exist inside a run.
///
/// This is a guess from a sample, so what cannot be looked at is passed over. Either method confines a
/// run, and a wrong guess only makes a write fail.
pub fn needs_copy(root: &Path) -> bool {
    let user = process::geteuid();
    let group = process::getegid();
    let Ok(folder) = fs::open(root, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else {
        return false;
    };
    let has_other_groups =
        process::getgroups().is_ok_and(|groups| groups.iter().any(|&other| other != group));
    let samples = if has_other_groups { SAMPLES_WITH_OTHER_GROUPS } else { SAMPLES };

    if fs::fstat(&folder).is_ok_and(|stat| is_writable_but_unmapped(&stat, user, group)) {
        return true;
    }

    // The usual buffer would have the kernel list a thousand entries.
    let mut buffer = [MaybeUninit::uninit(); 512];
    let mut entries = RawDir::new(&folder, &mut buffer);
    for _ in 0..samples {
        let Some(Ok(entry)) = entries.next() else { break };
        if entry.file_name() != c".."
            && let Ok(stat) = fs::statat(&folder, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)
            && is_writable_but_unmapped(&stat, user, group)
        {
            return true;
        }
    }
    false
}

/// Whether `user` may well be able to write a file whose owner or group is not theirs. A run's user
/// namespace maps only their own two ids, and the kernel copies up no file that has any other.
fn is_writable_but_unmapped(stat: &Stat, user: Uid, group: Gid) -> bool {
    if stat.st_uid == user.as_raw() {
        return stat.st_gid != group.as_raw();
    }
    // A symlink's mode is always 0777, and means nothing.
    let is_group_writable = Mode::from_raw_mode(stat.st_mode).contains(Mode::WGRP)
        && !FileType::from_raw_mode(stat.st_mode).is_symlink();
    user.is_root() || is_group_writable
}
