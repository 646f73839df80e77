//! Replacing live paths so that it can be finished, or taken back, after a stop at any point.
//!
//! Each new version is first built beside its path, and each old one is linked or copied into the
//! journal. Then the two are swapped in one rename. So whatever has a temporary name in the workspace,
//! where `git clean` could take it, also exists elsewhere. The inode of each new version is recorded,
//! so the files themselves say how far the work has got.

mod databases;
mod step;

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::error::{At, Result};
use crate::files::{Copier, Digest, FileStat, Linking, Tree, Unsynced};
use crate::git::ReftableUndo;
use crate::path_map::{PathMap, PathSet};
use crate::{Error, Project, record};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Transaction {
    /// Sets this transaction's temporary names apart.
    token: String,
    pub(super) steps: Vec<Step>,
    /// The paths whose mode changes, or would be in the way. They are kept open until the end.
    pub(super) remodes: PathMap<Remode>,
    /// Whether the old versions went to the journal before the swap. In format 1 they moved there after it.
    #[serde(default)]
    is_kept_first: bool,
    /// What the steps do to each reftable repository, for an undo.
    #[serde(default)]
    #[serde(rename = "reversals")]
    pub(super) reftable_undos: PathMap<ReftableUndo>,
    /// Whether a file is replaced even if a program has it open for writing.
    #[serde(default)]
    pub(super) is_forced: bool,
}

/// What a rollback could not put back, because it had been edited or opened since the swap.
#[derive(Debug, Default)]
pub(super) struct Leftovers {
    /// The paths that keep the new version.
    pub(super) stayed: Vec<PathBuf>,
    /// Their old versions, under temporary names.
    pub(super) left: Vec<PathBuf>,
}

/// Replaces, adds or removes one path, with all that is in it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(with = "record::path")]
    pub(super) path: PathBuf,
    /// The versions that were checked, if something is there.
    pub(super) before: Option<Digest>,
    /// Whether something is to be there afterwards.
    pub(super) places: bool,
    /// That something, once it has been built.
    pub(super) placed: Option<Placed>,
    pub(super) is_lasting: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Placed {
    inode: u64,
    versions: Digest,
    pub(super) content: Digest,
}

/// `None` where the path is missing or needs no help.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Remode {
    pub(super) before: Option<u32>,
    pub(super) after: Option<u32>,
}

/// A step with its temporary names.
pub(super) struct Names<'a> {
    step: &'a Step,
    /// Where the new version is built. An exchange leaves the old one here.
    pub(super) draft: PathBuf,
    /// Where the old version goes without an exchange.
    aside: PathBuf,
    /// Where it is built again from the journal, if it has been removed from there.
    copy: PathBuf,
    /// Where it is kept, in the journal's tree.
    pub(super) saved: PathBuf,
}

impl Transaction {
    pub(super) fn new() -> Self {
        Self {
            token: format!("{:x}", crate::clock::now()),
            steps: Vec::new(),
            remodes: PathMap::default(),
            is_kept_first: true,
            reftable_undos: PathMap::default(),
            is_forced: false,
        }
    }

    /// Adds a step, and opens its folder if that is read-only.
    pub(super) fn add(&mut self, live: &Tree, step: Step) -> io::Result<()> {
        if let Some(parent) = step.path.parent().filter(|parent| !self.remodes.contains(parent))
            && let Some(mode) = live.stat(parent)?.and_then(|folder| folder.locked_mode())
        {
            self.remodes.insert(parent, Remode { before: Some(mode), after: Some(mode) });
        }
        self.steps.push(step);
        Ok(())
    }

    pub(super) fn names(&self, index: usize) -> Names<'_> {
        let step = &self.steps[index];
        let beside =
            |role| step.path.with_file_name(format!(".hardpan-{}-{index}-{role}", self.token));
        Names {
            step,
            draft: beside("new"),
            aside: beside("old"),
            copy: beside("copy"),
            saved: format!("/{index}").into(),
        }
    }

    fn each(&self) -> impl DoubleEndedIterator<Item = Names<'_>> {
        (0..self.steps.len()).map(|index| self.names(index))
    }

    /// Gives the owner every right to the paths that have a mode on this side.
    pub(super) fn open_up(&self, live: &Tree, side: fn(&Remode) -> Option<u32>) -> Result<()> {
        for (path, _) in self.remodes.iter().filter(|(_, remode)| side(remode).is_some()) {
            let open = |stat: FileStat| {
                stat.locked_mode().map_or(Ok(()), |_| live.set_mode(path, stat.open_mode()))
            };
            live.stat(path).and_then(|found| found.map_or(Ok(()), open)).at("open up", path)?;
        }
        Ok(())
    }

    fn set_modes(&self, live: &Tree, side: fn(&Remode) -> Option<u32>) -> Result<()> {
        for (path, remode) in self.remodes.iter().rev() {
            if let Some(mode) = side(remode)
                && live.stat(path).at("look at", path)?.is_some_and(|found| found.mode != mode)
            {
                live.set_mode(path, mode).at("set the mode of", path)?;
            }
        }
        Ok(())
    }

    /// Has `build` make each draft, and makes them durable. No live path is replaced yet.
    pub(super) fn prepare(
        &mut self,
        live: &Tree,
        mut build: impl FnMut(usize, &Path, &Path, &mut Unsynced) -> io::Result<()>,
    ) -> Result<()> {
        let mut unsynced = Unsynced::default();
        for index in 0..self.steps.len() {
            let Names { step: Step { path, places: true, .. }, draft, .. } = self.names(index)
            else {
                continue;
            };
            let mut make = || {
                build(index, path, &draft, &mut unsynced)?;
                let inode = live.stat(&draft)?.ok_or(Errno::NOENT)?.inode;
                let (versions, content) =
                    (Digest::of_versions(live, &draft)?, Digest::of_tree(live, &draft, path)?);
                Ok::<_, io::Error>(Placed { inode, versions, content })
            };
            self.steps[index].placed = Some(make().at("write", path)?);
        }
        self.sync_folders(live, unsynced)
    }

    fn sync_folders(&self, live: &Tree, mut unsynced: Unsynced) -> Result<()> {
        let folders: PathSet =
            self.steps.iter().filter_map(|step| Some((step.path.parent()?, ()))).collect();
        for folder in folders.paths().filter(|folder| live.has_folder(folder)) {
            live.open_folder(folder).and_then(|opened| unsynced.add(opened)).at("sync", folder)?;
        }
        unsynced.sync().at("sync", folders.paths().next().unwrap_or(Path::new("/")))
    }

    /// Puts the old versions in `journal` too, durably.
    pub(super) fn keep_old(&self, live: &Tree, journal: &Tree) -> Result<()> {
        let mut unsynced = Unsynced::default();
        for Names { step, saved, .. } in self.each().filter(|names| names.step.before.is_some()) {
            let mut copier = Copier { from: live, to: journal, unsynced: &mut unsynced };
            let kept = match copier.all(&step.path, &saved, Linking::WherePossible) {
                // Another user's file can be moved, after the swap, even if it cannot be read.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    journal.remove(&saved)
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Err(Error::Moved(step.path.clone()));
                }
                kept => kept,
            };
            kept.at("keep the old version of", &step.path)?;
        }
        sync_journal(journal, unsynced)
    }

    /// Swaps each draft in.
    pub(super) fn swap(&self, project: &Project, live: &Tree, journal: &Tree) -> Result<()> {
        for names in self.each() {
            let path = &names.step.path;
            let is_moved_out =
                !self.is_kept_first && names.step.before.is_some() && journal.has(&names.saved);
            if !is_moved_out && self.would_part_log(live, &names).at("look at", path)? {
                return Err(Error::Moved(path.clone()));
            }
            if !is_moved_out && !names.swap(live).at("replace", path)? {
                return Err(Error::Moved(path.clone()));
            }
            if !self.is_forced
                && let Some((file, conflict)) = names.in_use(project, live).at("look at", path)?
            {
                return Err(Error::InUse(file, conflict.to_string()));
            }
        }
        let is_unkept = |names: &Names| {
            names.step.before.is_some() && !(self.is_kept_first && journal.has(&names.saved))
        };
        let unkept = Vec::from_iter(self.each().filter(is_unkept));
        if !unkept.is_empty() {
            let mut unsynced = Unsynced::default();
            for names in unkept {
                names
                    .save(live, journal, &mut unsynced)
                    .at("keep the old version of", &names.step.path)?;
            }
            sync_journal(journal, unsynced)?;
        }
        self.sync_folders(live, Unsynced::default())
    }

    /// After a swap, removes what is left under temporary names. Returns what the user may not remove.
    pub(super) fn finish(&self, live: &Tree) -> Result<Vec<PathBuf>> {
        self.open_up(live, |remode| remode.after)?;
        let mut left = Vec::new();
        for Names { draft, aside, .. } in self.each().filter(|names| names.step.before.is_some()) {
            for path in [draft, aside] {
                match live.remove(&path) {
                    Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                        left.push(path)
                    }
                    removed => removed.at("remove", &path)?,
                }
            }
        }
        self.set_modes(live, |remode| remode.after)?;
        Ok(left)
    }

    /// Puts everything back. Where a path was edited or opened after being swapped, it stays, and so
    /// does the old version under its temporary name. There is no `journal` if no swap had begun.
    pub(super) fn roll_back(
        &self,
        project: &Project,
        live: &Tree,
        journal: Option<&Tree>,
    ) -> Result<Leftovers> {
        self.open_up(live, |remode| remode.before)?;
        let mut leftovers = Leftovers::default();
        // These are found first, since putting one of a database's files back can look like an edit.
        let databases = match journal {
            Some(_) => self.databases_in_use(project, live)?,
            None => HashSet::new(),
        };
        for names in self.each().rev() {
            let path = &names.step.path;
            let is_database_in_use = databases.contains(names.step.database());
            let must_stay = journal.is_some()
                && names.must_stay(project, live, is_database_in_use).at("look at", path)?;
            names.roll_back(live, journal, must_stay, &mut leftovers).at("restore", path)?;
        }
        self.sync_folders(live, Unsynced::default())?;
        self.set_modes(live, |remode| remode.before)?;
        leftovers.stayed.reverse();
        leftovers.left.reverse();
        Ok(leftovers)
    }
}

fn sync_journal(journal: &Tree, mut unsynced: Unsynced) -> Result<()> {
    let top = journal.open_folder(Path::new("/"));
    top.and_then(|top| unsynced.add(top))
        .and_then(|()| unsynced.sync())
        .at("sync", Path::new("the journal"))
}
