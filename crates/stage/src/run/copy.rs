//! Staging by copy: fills in a stage's tree with the live files, and records what was copied.

use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::start::Start;
use crate::access_lists::{default_list, set_default_list};
use crate::error::{At, Result};
use crate::files::{Copier, FileStat, Kind, Tree, Unsynced, is_too_deep};
use crate::path_map::PathMap;
use crate::record::{self, Durability};
use crate::stage::{SNAPSHOT, Stage};

/// Every live path that a run on a copy was shown. One that is missing from the copy afterwards was deleted.
pub(crate) type Snapshot = PathMap<Original>;

/// One live path, as it was when the run began.
#[derive(Serialize, Deserialize)]
pub(crate) struct Original {
    #[serde(rename = "live")]
    pub(super) live: FileStat,
    /// Its copy, unless the stage already had something there.
    #[serde(rename = "copy")]
    pub(super) copy: Option<FileStat>,
    /// Whether the copy only marks the place of something that the run was not shown.
    #[serde(rename = "is_stand_in", default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_placeholder: bool,
}

/// Copies each live path in the run's roots to `tree`, unless the stage has an entry for it.
pub(super) fn copy_live_files(
    stage: &Stage,
    start: &Start,
    tree: &Tree,
    live: &Tree,
    covered: &[&Path],
) -> Result<()> {
    // Copies are not synced: those that the run leaves alone are dropped again.
    let mut unsynced = Unsynced::default();
    let copier = Copier { from: live, to: tree, unsynced: &mut unsynced };
    let mut copying = Copying { stage, start, copier, covered, snapshot: Snapshot::default() };
    for root in start.roots.paths() {
        tree.make_parents(root, live).at("copy", root)?;
        copying.visit(root, root)?;
    }
    let mut snapshot = copying.snapshot;

    // A folder can be locked only once it is filled, and after what is in it.
    for (path, original) in snapshot.iter().rev() {
        if original.copy.is_some()
            && !original.is_placeholder
            && let Some(mode) = original.live.locked_mode()
        {
            tree.set_mode(path, mode).at("copy", path)?;
        }
    }

    // Sockets and devices are not copied, and must not be taken for deleted.
    snapshot.retain(|_, original| original.live.kind != Kind::Special);
    record::save(&stage.folder.join(SNAPSHOT), &snapshot, Durability::Synced)
}

struct Copying<'a> {
    stage: &'a Stage,
    start: &'a Start,
    copier: Copier<'a>,
    /// The paths on which something else will be mounted.
    covered: &'a [&'a Path],
    snapshot: Snapshot,
}

impl Copying<'_> {
    /// Copies `path`, which is at or in `root`, with all that is in it.
    ///
    /// What cannot be seen or listed is left out of the snapshot, and so is never taken for deleted.
    fn visit(&mut self, root: &Path, path: &Path) -> Result<()> {
        let live = self.copier.from;
        let tree = self.copier.to;
        let Some(stat) = live.stat_if_visible(path) else { return Ok(()) };
        let is_covered = path != root && self.covered.contains(&path);

        let mut copy = None;
        if !self.stage.manifest.entries.contains(path) {
            copy = self.copy(path, &stat, is_covered).at("copy", path)?;
        }

        let is_placeholder =
            is_covered && copy.is_some() && self.start.roots.within(path).next().is_none();
        if is_placeholder && stat.is_folder() {
            // Where no mount covers it, it must not read as empty.
            tree.set_mode(path, 0).at("copy", path)?;
        }
        self.snapshot.insert(path, Original { live: stat, copy, is_placeholder });

        // An earlier run may have deleted or replaced the folder.
        if !stat.is_folder() || is_covered || !tree.has_folder(path) {
            return Ok(());
        }
        let Ok(children) = live.children(path) else { return Ok(()) };
        if is_too_deep(path) && !children.is_empty() {
            return Err(Errno::NAMETOOLONG).at("copy", root);
        }
        for child in children {
            self.visit(root, &child)?;
        }
        // This comes last, or the copies would inherit the list.
        if let Some(list) = default_list(path) {
            set_default_list(tree, path, &list).at("copy the access list of", path)?;
        }
        Ok(())
    }

    /// Copies one path, and returns the `stat` of its copy.
    fn copy(
        &mut self,
        path: &Path,
        stat: &FileStat,
        is_covered: bool,
    ) -> io::Result<Option<FileStat>> {
        let tree = self.copier.to;
        let copied = if stat.is_file() && is_covered {
            self.make_unreadable_file(path, stat)
        } else if stat.is_folder() && tree.has_folder(path) {
            tree.set_mode(path, stat.unlocked_mode())
        } else {
            self.copier.copy_entry(path, stat, path)
        };

        match copied {
            // Leaving an unreadable file out would look like a deletion.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && stat.is_file() => {
                self.make_unreadable_file(path, stat)?;
            }
            // It was deleted since it was listed.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            copied => copied?,
        }
        tree.stat(path)
    }

    /// Makes a file of the original's size that has none of its content, and fails to open.
    fn make_unreadable_file(&self, path: &Path, original: &FileStat) -> io::Result<()> {
        let tree = self.copier.to;
        tree.create(path)?.set_len(original.size)?;
        tree.set_mode(path, 0)
    }
}
