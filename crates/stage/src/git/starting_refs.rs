//! The refs that a run really starts from.
//!
//! An overlay lets a run see live refs move, and does not say which value it read. So they are read
//! before it starts, and kept in the record of its start.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use hardpan_git::reftable::LogEntry;
use hardpan_git::{ObjectId, has_git_shape};
use hardpan_host::LARGE_FILE;
use serde::{Deserialize, Serialize};

use super::ref_files::{Format, RefFiles, TABLE_LIST};
use super::refs::Refs;
use crate::Stage;
use crate::files::{Tree, is_too_deep};
use crate::path_map::{PathMap, PathSet};
use crate::staging_method::StagingMethod;

/// By git directory.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct StartingRefs(PathMap<Pin>);

#[derive(Serialize, Deserialize)]
pub(super) struct Pin {
    pub(super) live: RefFiles,
    /// What the run sees instead, if earlier runs have changed the repository.
    pub(super) staged: Option<RefFiles>,
}

impl StartingRefs {
    /// Reads the refs of the repositories that a run will stage: the workspace's, those at the top of
    /// other `roots`, those that earlier runs changed, and the submodules of each.
    pub(crate) fn take(stage: &Stage, live: &Tree, roots: &PathSet, covered: &[&Path]) -> Self {
        let is_staged = |folder: &Path| {
            let Some((root, ())) = roots.enclosing(folder) else { return false };
            !covered.iter().any(|cover| folder.starts_with(cover) && !root.starts_with(cover))
        };
        let mut folders = BTreeSet::from_iter(roots.paths().map(|root| root.join(".git")));
        folders.extend(stage.project.repository.iter().map(|own| own.common_folder.clone()));
        folders.extend(stage.manifest.repositories.paths().map(Path::to_owned));
        let mut waiting = Vec::from_iter(folders);
        let mut pins = PathMap::default();
        while let Some(folder) = waiting.pop() {
            if pins.contains(&folder) || !is_staged(&folder) || !is_git_folder(live, &folder) {
                continue;
            }
            add_submodules(live, &folder.join("modules"), &mut waiting);
            // Without a pin, every ref that moves meanwhile is doubted, and adoption names the error.
            let read = Format::of_live(&folder).and_then(|how| RefFiles::live(live, &folder, how));
            if let Ok(files) = read {
                pins.insert(folder, Pin { live: files, staged: None });
            }
        }
        Self(pins)
    }

    /// Reads what the run will see of the repositories that earlier runs changed, now that `tree` is
    /// ready for it. Returns whether there are any.
    pub(crate) fn add_staged(&mut self, stage: &Stage, tree: &Tree, method: StagingMethod) -> bool {
        let folders = Vec::from_iter(self.0.paths().map(Path::to_owned));
        let mut has_any = false;
        for folder in folders.iter().filter(|folder| stage.manifest.entries.contains(folder)) {
            let Some(pin) = self.0.get_mut(folder) else { continue };
            let seen =
                Format::of_live(folder).and_then(|how| view(&pin.live, tree, method, folder, how));
            // What cannot be read now is reported when the run ends, unless the run mends it.
            pin.staged = seen.ok();
            has_any = true;
        }
        has_any
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn has(&self, folder: &Path) -> bool {
        self.0.contains(folder)
    }

    pub(super) fn get(&self, folder: &Path) -> Option<&Pin> {
        self.0.get(folder)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Path, &Pin)> {
        self.0.iter()
    }

    /// Whether `path` is in a stack of reftables, of which the run has a private copy.
    pub(crate) fn is_table(&self, path: &Path) -> bool {
        let pin = self.0.enclosing(path).map(|(_, pin)| pin);
        let list = path.parent().and_then(Path::parent).map(|folder| folder.join(TABLE_LIST));
        pin.zip(list).is_some_and(|(pin, list)| {
            list.parent() == path.parent() && pin.live.get(&list).is_some()
        })
    }
}

/// The files that a run sees, when the stage's `tree` is shown over the `live` ones.
pub(super) fn view(
    live: &RefFiles,
    tree: &Tree,
    method: StagingMethod,
    folder: &Path,
    format: Format,
) -> io::Result<RefFiles> {
    match method {
        StagingMethod::Overlay => live.under(tree, folder, format),
        StagingMethod::Copy => RefFiles::read(tree, folder, format),
    }
}

fn is_git_folder(live: &Tree, folder: &Path) -> bool {
    has_git_shape(|name| live.has(&folder.join(name)))
}

/// A submodule's name can have slashes, so its git directory is at any depth.
fn add_submodules(live: &Tree, folder: &Path, found: &mut Vec<PathBuf>) {
    // Those in a folder that cannot be listed go without a pin.
    for child in live.children(folder).unwrap_or_default() {
        if is_git_folder(live, &child) {
            found.push(child);
        } else if !is_too_deep(&child) {
            add_submodules(live, &child, found);
        }
    }
}

/// Says which commit each live working tree had checked out when a run began.
pub(crate) struct StartingCommits<'a> {
    pins: &'a StartingRefs,
    time: i64,
    known: RefCell<HashMap<PathBuf, Option<ObjectId>>>,
    current: RefCell<HashMap<PathBuf, Option<ObjectId>>>,
}

impl<'a> StartingCommits<'a> {
    pub(crate) fn new(pins: &'a StartingRefs, time: i64) -> Self {
        Self { pins, time, known: RefCell::default(), current: RefCell::default() }
    }

    /// For the working tree with this `git_folder`, in the git directory `folder`. A branch without a
    /// commit gives the null id, and refs that cannot be read give `None`.
    pub(crate) fn of(&self, folder: &Path, git_folder: &Path) -> Option<ObjectId> {
        let mut known = self.known.borrow_mut();
        let find = || {
            let format = Format::of_live(folder)?;
            let commit = match self.pins.get(folder) {
                Some(pin) => Refs::parse(&pin.live, folder, format)?.commit_of(git_folder),
                None => commit_at(self.time, folder, git_folder, format)?,
            };
            Ok::<_, io::Error>(commit.unwrap_or(format.hash.null()))
        };
        *known.entry(git_folder.to_owned()).or_insert_with(|| find().ok())
    }

    /// The commit that it has checked out now.
    pub(crate) fn now(&self, folder: &Path, git_folder: &Path) -> Option<ObjectId> {
        let find = || commit_at(i64::MAX, folder, git_folder, Format::of_live(folder)?);
        *self.current.borrow_mut().entry(git_folder.to_owned()).or_insert_with(|| find().ok()?)
    }
}

/// The commit that was checked out at `time`, by the live reflog. That counts in seconds, so the
/// answer may be one from just before.
pub(super) fn commit_at(
    time: i64,
    folder: &Path,
    git_folder: &Path,
    format: Format,
) -> io::Result<Option<ObjectId>> {
    let live = Tree::live()?;
    let refs = Refs::live(&live, folder, format)?;
    let file = git_folder.join(if format.is_reftable { TABLE_LIST } else { "logs/HEAD" });
    if live.stat(&file)?.is_none_or(|stat| stat.changed <= time) {
        return Ok(refs.commit_of(git_folder));
    }
    let log = match format.is_reftable {
        true => refs.log(&git_folder.join("HEAD")).join(&b'\n'),
        false => live.read_whole(&file, LARGE_FILE)?.unwrap_or_default(),
    };
    let second = (time / 1_000_000_000) as u64;
    let later =
        log.lines().rev().filter_map(LogEntry::parse).take_while(|move_| move_.time >= second);
    Ok(later.last().map(|first| first.old).or_else(|| refs.commit_of(git_folder)))
}
