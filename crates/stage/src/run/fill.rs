//! Staging by copy: filling in a stage's tree with the live files.

use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RawDir};
use rustix::process::getgroups;
use serde::{Deserialize, Serialize};

use super::Start;
use crate::Stage;
use crate::error::{At, Result};
use crate::files::{Copier, FileStat, Kind, Tree, Unsynced, is_too_deep};
use crate::path_map::PathMap;
use crate::record::{self, Durability};

pub(super) const SNAPSHOT: &str = "snapshot";
/// How many entries are looked at for a user who has secondary groups, and for one who has none.
/// Looking at all would make starting slower in a larger workspace.
const SAMPLES: (usize, usize) = (256, 12);

/// One live path, as it was when the run began.
#[derive(Serialize, Deserialize)]
pub(super) struct Original {
    pub(super) live: FileStat,
    /// Its copy, unless the stage already had something there.
    pub(super) copy: Option<FileStat>,
    /// The copy only marks the place of something that the run was not shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_stand_in: bool,
}

pub(super) type Snapshot = PathMap<Original>;

/// Whether the top of `root` has files that an overlay could not copy up for writing, because their
/// owner or group does not exist inside a run.
pub fn needs_copy(root: &Path) -> bool {
    let (user, group) = (rustix::process::geteuid(), rustix::process::getegid().as_raw());
    let Ok(folder) = fs::open(root, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()) else {
        return false;
    };
    let has_others =
        getgroups().is_ok_and(|groups| groups.iter().any(|other| other.as_raw() != group));
    let count = if has_others { SAMPLES.0 } else { SAMPLES.1 };
    // The usual buffer would have the kernel list a thousand entries.
    let mut buffer = [MaybeUninit::uninit(); 512];
    let mut entries = RawDir::new(&folder, &mut buffer);
    let children = std::iter::from_fn(|| {
        let entry = entries.next()?.ok()?;
        let is_parent = entry.file_name() == c"..";
        Some(
            fs::statat(&folder, entry.file_name(), AtFlags::SYMLINK_NOFOLLOW)
                .ok()
                .filter(|_| !is_parent),
        )
    });
    let mut samples = fs::fstat(&folder).into_iter().chain(children.take(count).flatten());
    samples.any(|found| match found.st_uid == user.as_raw() {
        true => found.st_gid != group,
        false => {
            user.is_root()
                || found.st_mode & 0o020 != 0
                    && !FileType::from_raw_mode(found.st_mode).is_symlink()
        }
    })
}

/// Whether the file system of `folder` has the extended attributes that an overlay's upper layer
/// needs. Without them the mount can succeed, and removing a folder fail later.
pub fn can_hold_overlay(folder: &Path) -> bool {
    fs::getxattr(folder, crate::overlay::OPAQUE, &mut [0; 0]) != Err(rustix::io::Errno::OPNOTSUPP)
}

pub(super) fn fill(
    stage: &Stage,
    start: &Start,
    tree: &Tree,
    live: &Tree,
    covered: &[&Path],
) -> Result<()> {
    let mut unsynced = Unsynced::default();
    let copier = Copier { from: live, to: tree, unsynced: &mut unsynced };
    let mut filling = Filling { stage, start, copier, covered, snapshot: Snapshot::default() };
    for root in start.roots.paths() {
        tree.make_folders(root.parent().unwrap_or(root), live).at("copy", root)?;
        filling.visit(root, root)?;
    }
    let mut snapshot = filling.snapshot;
    for (path, original) in snapshot.iter().rev() {
        if let (Some(_), Some(mode), false) =
            (original.copy, original.live.locked_mode(), original.is_stand_in)
        {
            tree.set_mode(path, mode).at("copy", path)?;
        }
    }
    snapshot.retain(|_, original| original.live.kind != Kind::Special);
    record::save(&stage.folder.join(SNAPSHOT), &snapshot, Durability::Synced)
}

struct Filling<'a> {
    stage: &'a Stage,
    start: &'a Start,
    copier: Copier<'a>,
    covered: &'a [&'a Path],
    snapshot: Snapshot,
}

impl Filling<'_> {
    fn visit(&mut self, root: &Path, path: &Path) -> Result<()> {
        let (live, tree) = (self.copier.from, self.copier.to);
        // What cannot be seen is not copied, and so is never taken for deleted.
        let Ok(Some(stat)) = live.stat(path) else { return Ok(()) };
        let is_covered = path != root && self.covered.contains(&path);
        let staged = self.stage.manifest.entries.get(path);
        let copy = match staged {
            Some(_) => None,
            None => self.copy(path, &stat, is_covered).at("copy", path)?,
        };
        let is_stand_in = is_covered
            && copy.is_some()
            && !self.start.roots.paths().any(|root| root.starts_with(path));
        if is_stand_in && stat.is_folder() {
            // Where no mount covers it, it must not read as empty.
            tree.set_mode(path, 0).at("copy", path)?;
        }
        self.snapshot.insert(path, Original { live: stat, copy, is_stand_in });
        if !stat.is_folder() || is_covered || !tree.has_folder(path) {
            return Ok(());
        }
        for child in live.children(path).unwrap_or_default() {
            if is_too_deep(path) {
                return Err(rustix::io::Errno::NAMETOOLONG).at("copy", root);
            }
            self.visit(root, &child)?;
        }
        Ok(())
    }

    fn copy(
        &mut self,
        path: &Path,
        stat: &FileStat,
        is_covered: bool,
    ) -> io::Result<Option<FileStat>> {
        let tree = self.copier.to;
        let copied = match stat.kind {
            Kind::Folder if tree.has_folder(path) => tree.set_mode(path, stat.open_mode()),
            Kind::File if is_covered => Err(io::ErrorKind::PermissionDenied.into()),
            _ => self.copier.one(path, stat, path),
        };
        match copied {
            // A stand-in fails to open as the original does. Leaving it out would look like a deletion.
            Err(error)
                if error.kind() == io::ErrorKind::PermissionDenied && stat.kind == Kind::File =>
            {
                tree.create(path)?.set_len(stat.size)?;
                tree.set_mode(path, 0)?;
            }
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound) => return Ok(None),
            copied => copied?,
        }
        tree.stat(path)
    }
}
