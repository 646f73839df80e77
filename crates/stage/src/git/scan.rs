//! Turns what a run did to a live repository's files into what it did to the repository.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use hardpan_git::refs::Target;
use hardpan_git::reftable::LogEntry;
use hardpan_host::LARGE_FILE;

use super::notes::RepositoryRecord;
use super::ref_files::{Format, RefFiles, TABLE_LIST};
use super::refs::{Refs, split};
use super::starting_refs::{self, StartingRefs};
use super::{Presence, Repositories, Role, checkouts, role};
use crate::Stage;
use crate::error::{At, Result};
use crate::files::Tree;
use crate::manifest::{Manifest, RefChange};
use crate::path_map::{PathMap, PathSet};
use crate::run::Start;
use crate::stage::StagedView;
use crate::staging_method::StagingMethod;

/// A run that has ended.
pub(super) struct Run<'a> {
    /// With the manifest from before the run.
    pub(super) stage: &'a Stage,
    pub(super) tree: &'a Tree,
    pub(super) live: &'a Tree,
    pub(super) pins: &'a StartingRefs,
    method: StagingMethod,
    pub(super) time: i64,
}

/// One repository's refs, at each point that matters.
pub(super) struct Sides<'a> {
    pub(super) folder: &'a Path,
    pub(super) format: Format,
    /// Live, when the run began, if they were read then.
    pub(super) pinned: Option<Refs>,
    /// As the run found them.
    before: Refs,
    /// As the run left them.
    pub(super) after: Refs,
    /// Live, when the run ended.
    pub(super) live: Refs,
}

/// Drops what is no change to a repository from the manifest of a run, and records what is.
pub(crate) fn scan_repositories(
    manifest: &mut Manifest,
    stage: &Stage,
    start: &Start,
    tree: &Tree,
) -> Result<()> {
    let live = Tree::live().at("open", Path::new("/"))?;
    let Start { starting_refs: pins, method, time, .. } = start;
    let run = Run { stage, tree, live: &live, pins, method: *method, time: *time };
    run.scan(manifest, &|folder| start.roots.enclosing(folder).is_some());
    Ok(())
}

/// Format 1 has a staged reftable as mere files. This works out the changes to its refs, as far as
/// they can be told without the values that the run started from. Returns whether there was one.
pub(crate) fn migrate(stage: &mut Stage) -> Result<bool> {
    let Manifest { entries, repositories: notes, .. } = &stage.manifest;
    let is_old = |(path, entry): (&Path, &crate::manifest::Entry)| {
        path.ends_with(TABLE_LIST) && entry.base.stat.is_some() && notes.enclosing(path).is_none()
    };
    if !entries.iter().any(is_old) {
        return Ok(false);
    }
    let live = Tree::live().at("open", Path::new("/"))?;
    let tree = stage.tree()?;
    let pins = StartingRefs::default();
    let run = Run {
        stage,
        tree: &tree,
        live: &live,
        pins: &pins,
        method: StagingMethod::Overlay,
        time: i64::MAX,
    };
    let mut manifest = stage.manifest.clone();
    let is_due =
        |folder: &Path| entries.contains(&folder.join(TABLE_LIST)) && !notes.contains(folder);
    run.scan(&mut manifest, &is_due);
    let has_changed = manifest != stage.manifest;
    stage.manifest = manifest;
    Ok(has_changed)
}

impl Run<'_> {
    /// Repositories that are not `in_view`, or whose live folder is away, keep what they had.
    fn scan(&self, manifest: &mut Manifest, in_view: &dyn Fn(&Path) -> bool) {
        let repositories =
            Repositories::find(&StagedView { manifest, tree: self.tree, live: self.live });
        manifest.refs = self.stage.manifest.refs.clone();
        manifest.repositories = self.stage.manifest.repositories.clone();
        let owner = |path: &Path| repositories.enclosing(path);
        for folder in repositories.with(Presence::Both).filter(|folder| in_view(folder)) {
            let is_own = |path: &Path| owner(path).as_deref() == Some(folder);
            drop_entries(manifest, folder, &|path, entry| {
                // A live object is never changed or deleted: a commit made meanwhile may need it.
                let is_kept =
                    entry.base.stat.is_some() && !(entry.was_folder() && entry.is_staged_folder());
                let role = role(folder, path);
                is_own(path) && (role == Role::Litter || role == Role::Object && is_kept)
            });
            if manifest.entries.contains(folder) {
                let mut notes = manifest.repositories.remove(folder).unwrap_or_default();
                notes.damage =
                    self.record(manifest, folder, &mut notes).err().map(|error| error.to_string());
                manifest.repositories.insert(folder, notes);
            }
        }
        let Manifest { entries, refs, repositories: notes, .. } = manifest;
        let gone = PathSet::from_iter(
            notes.paths().filter(|folder| !entries.contains(folder)).map(|folder| (folder, ())),
        );
        notes.retain(|folder, _| !gone.contains(folder));
        refs.retain(|path, _| {
            let is_orphan =
                owner(path).is_none() && notes.enclosing(path).is_none() && self.live.has(path);
            gone.enclosing(path).is_none() && !is_orphan
        });
    }

    fn record(
        &self,
        manifest: &mut Manifest,
        folder: &Path,
        notes: &mut RepositoryRecord,
    ) -> io::Result<()> {
        let sides = self.sides(folder)?;
        notes.is_reftable = sides.format.is_reftable;
        let paths: BTreeSet<_> = sides.before.paths().chain(sides.after.paths()).collect();
        for path in paths.into_iter().filter(|path| sides.before.get(path) != sides.after.get(path))
        {
            let staged = sides.after.get(path).cloned();
            let change = match manifest.refs.remove(path) {
                Some(earlier) => RefChange { staged, ..earlier },
                None => self.first_change(manifest, &sides, path)?,
            };
            let is_change = change.staged.as_ref() != sides.live.get(path)
                && (change.staged != change.base || change.is_base_uncertain);
            // Without a pin, a ref that was made live meanwhile looks as if the run had deleted it.
            let may_be_live_work =
                sides.pinned.is_none() && change.is_base_uncertain && change.staged.is_none();
            if is_change && !(may_be_live_work && sides.format.is_reftable) {
                manifest.refs.insert(path, change);
            }
        }
        self.record_logs(manifest, &sides, notes);
        if sides.format.is_reftable {
            drop_tables(manifest, &sides, notes);
        }
        checkouts::record(self, manifest, &sides, notes);
        Ok(())
    }

    fn sides<'a>(&self, folder: &'a Path) -> io::Result<Sides<'a>> {
        let format = Format::of_live(folder)?;
        let parse = |files: &RefFiles| Refs::parse(files, folder, format);
        let now = RefFiles::live(self.live, folder, format)?;
        let pin = self.pins.get(folder);
        let lower = pin.map_or(&now, |pin| &pin.live);
        let before = pin.and_then(|pin| pin.staged.as_ref()).unwrap_or(lower);
        Ok(Sides {
            folder,
            format,
            pinned: pin.map(|pin| parse(&pin.live)).transpose()?,
            // An earlier run may have damaged what this one has mended.
            before: parse(before).or_else(|_| parse(lower))?,
            after: parse(&starting_refs::view(lower, self.tree, self.method, folder, format)?)?,
            live: parse(&now)?,
        })
    }

    /// Whether the live file at `path` has changed since a run first staged it.
    fn has_moved(&self, manifest: &Manifest, path: &Path) -> bool {
        manifest.entries.get(path).is_some_and(|entry| {
            entry.base.conflict.is_some() || self.live.stat(path).ok() != Some(entry.base.stat)
        })
    }

    fn first_change(
        &self,
        manifest: &Manifest,
        sides: &Sides,
        path: &Path,
    ) -> io::Result<RefChange> {
        let mut change = RefChange {
            base: sides.before.get(path).cloned(),
            is_base_uncertain: false,
            staged: sides.after.get(path).cloned(),
        };
        let (git_folder, _) = split(sides.folder, path);
        let Some(pinned) = &sides.pinned else {
            let files =
                [path.to_owned(), sides.folder.join("packed-refs"), git_folder.join(TABLE_LIST)];
            change.is_base_uncertain = files.iter().any(|file| self.has_moved(manifest, file));
            return Ok(change);
        };
        // Any other run had refs of its own, and saw no live one move.
        if self.method != StagingMethod::Overlay || sides.format.is_reftable {
            return Ok(change);
        }
        // A run that has looked at `packed-refs` keeps seeing that version, in which this ref is missing.
        let was_loose = self.pins.get(sides.folder).is_some_and(|pin| pin.live.get(path).is_some());
        let was_packed = was_loose && self.live.stat(path)?.is_none();
        let has_moved = pinned.get(path) != sides.live.get(path) || self.has_moved(manifest, path);
        if change.staged.is_some() && (has_moved || was_packed) {
            let is_branch = path.starts_with(sides.folder.join("refs/heads"));
            match self.value_in_reflog(sides.folder, path)?.filter(|_| is_branch) {
                Some(seen) => {
                    change.is_base_uncertain = change.base.as_ref() != Some(&seen);
                    change.base = Some(seen);
                }
                None => change.is_base_uncertain = was_packed,
            }
        }
        Ok(change)
    }

    /// The value that the run found a branch at when it first moved it, by its own reflog.
    fn value_in_reflog(&self, folder: &Path, branch: &Path) -> io::Result<Option<Vec<u8>>> {
        let name = std::ffi::OsStr::from_bytes(split(folder, branch).1);
        let path = folder.join("logs").join(name);
        let staged = self.tree.read(&path, LARGE_FILE)?.unwrap_or_default();
        let live = self.live.read(&path, LARGE_FILE)?.unwrap_or_default();
        let known = HashSet::<_>::from_iter(live.lines());
        let first = staged.lines().find(|line| !known.contains(line)).and_then(LogEntry::parse);
        Ok(first
            .filter(|first| !first.old.is_null())
            .map(|first| Target::Object(first.old).render()))
    }

    fn record_logs(&self, manifest: &Manifest, sides: &Sides, notes: &mut RepositoryRecord) {
        let paths =
            BTreeSet::from_iter(sides.before.logged().into_iter().chain(sides.after.logged()));
        for path in paths {
            let mut change = notes.logs.remove(&path).unwrap_or_default();
            // In format 1, what earlier runs did to the stashes shows only in the staged list.
            if let Some(pinned) = &sides.pinned
                && !self.stage.manifest.repositories.contains(sides.folder)
            {
                change.extend(&pinned.log(&path), &sides.before.log(&path));
            }
            change.extend(&sides.before.log(&path), &sides.after.log(&path));
            // These were written live, and the run has only seen them.
            change.added =
                change.additions_to(&sides.live.log(&path)).into_iter().map(Into::into).collect();
            let (git_folder, _) = split(sides.folder, &path);
            let files =
                [git_folder.join(TABLE_LIST), git_folder.join(super::ref_files::STASH_LIST)];
            if sides.pinned.is_none() && files.iter().any(|file| self.has_moved(manifest, file)) {
                change.removed.clear();
            }
            if !change.is_empty() {
                notes.logs.insert(path, change);
            }
        }
    }
}

/// Drops the entries in `folder` that `is_dropped` picks, with all that is in them.
fn drop_entries(
    manifest: &mut Manifest,
    folder: &Path,
    is_dropped: &dyn Fn(&Path, &crate::manifest::Entry) -> bool,
) {
    let picked = manifest.entries.below(folder).filter(|(path, entry)| is_dropped(path, entry));
    let dropped = PathSet::from_iter(picked.map(|(path, _)| (path, ())));
    if !dropped.is_empty() {
        manifest.entries.retain(|path, _| dropped.enclosing(path).is_none());
        manifest.drop_dead_ends();
    }
}

/// A run's reftables are never adopted, so only the list of a stack that it changed stays, to stand
/// for the change. A stack that is deleted whole keeps its entries.
fn drop_tables(manifest: &mut Manifest, sides: &Sides, notes: &RepositoryRecord) {
    let changed = manifest.refs.below(sides.folder).map(|(path, _)| path).chain(notes.logs.paths());
    let lists = changed.map(|path| (split(sides.folder, path).0.join(TABLE_LIST), ()));
    let lists = PathMap::from_iter(lists);
    drop_entries(manifest, sides.folder, &|path, entry| {
        role(sides.folder, path) == Role::Table
            && !entry.is_staged_folder()
            && sides.after.stack(split(sides.folder, path).0).is_some()
            && !lists.contains(path)
    });
}
