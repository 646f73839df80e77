//! Takes back all adoptions of a run that adopted as it went, and keeps what the user did meanwhile.
//!
//! The user's edits lie between those adoptions, and on top of them, so the old files cannot simply be
//! put back. Each path is taken back one adoption at a time, by merging where the user has edited it. The
//! result is staged, as if a run had written it, and is then adopted like any other stage.

mod replay;
mod version;

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::replay::Since;
use self::version::Version;
use super::changeset::{CHANGESET, Changeset};
use super::discard::dropping;
use super::journal::{DISPLACED, Phase};
use super::journals::Journals;
use super::transaction::Transaction;
use crate::clock;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Kind, Tree, open_live, rebased};
use crate::git::{self, RefReversal, Role};
use crate::manifest::{Entry, Manifest};
use crate::path_map::{PathMap, PathSet};
use crate::record;
use crate::review::Review;
use crate::run::Start;
use crate::stage::{Stage, TREE};
use crate::staging_method::StagingMethod;

/// The live files, with the newest adoptions taken back one after another.
struct Reversal {
    live: Tree,
    versions: PathMap<Version>,
    repositories: PathMap<RefReversal>,
    /// The paths where an adoption stays, because the user's work builds on it.
    kept: PathSet,
    /// For each path, the oldest of the adoptions that changed it.
    oldest: PathMap<TakenBack>,
    /// The roots and rules of the adopted changes.
    manifest: Manifest,
}

/// What one adoption did to one path.
struct TakenBack {
    /// What it replaced.
    old: Version,
    /// What it put there.
    new: Version,
    /// What the user's edits have made of that, with the later adoptions taken back.
    edited: Version,
    /// Whether one of those later ones had to stay.
    has_later_kept: bool,
}

/// One finished adoption.
struct Adopted {
    /// Its journal, as the stage that it would make.
    changes: Stage,
    /// The index of each of its steps, and the digest of what that left, by path.
    steps: PathMap<(usize, Option<Digest>)>,
}

impl Journals {
    /// Fills the empty `stage` with the changes that take back the adoptions with these `numbers`.
    /// Returns the paths where that cannot be done without losing later work.
    pub fn stage_reversal(&self, numbers: &[u64], stage: &mut Stage) -> Result<Vec<PathBuf>> {
        let mut reversal = Reversal::new()?;
        // An edit from here on is a conflict of the stage's, and is not overwritten.
        let began = clock::now();
        for &number in numbers.iter().rev() {
            reversal.take_back(&self.read_adopted(number)?)?;
        }
        reversal.write_to(stage, began)?;
        Ok(reversal.kept.paths().map(Path::to_owned).collect())
    }

    fn read_adopted(&self, number: u64) -> Result<Adopted> {
        let folder = self.numbered(number);
        let changeset: Changeset = record::load_required(&folder.join(CHANGESET))?;
        let transaction: Transaction =
            record::load_required(&folder.join(Phase::Committed.file_name()))?;
        let mut changes = Stage::read(&folder, self.project.clone())?;
        changes.manifest = changeset.into_manifest();
        let steps =
            transaction.steps.iter().enumerate().map(|(index, step)| {
                (&step.path, (index, step.new_version.map(|new| new.content)))
            });
        Ok(Adopted { changes, steps: steps.collect() })
    }
}

impl Review {
    /// Moves all of the stage's changes to `other`. Returns `false`, having done nothing, if that has
    /// other changes in their way.
    pub fn move_into(self, other: &mut Stage) -> Result<bool> {
        let changeset = dropping(&self, &self.everything());
        if changeset.check_put_back(&other.manifest).is_err() {
            return Ok(false);
        }
        changeset.put_back(other, &self.stage.folder)?;
        Ok(true)
    }
}

impl Adopted {
    /// Returns what the adoption put at `path`, and what it replaced. If it left the live path alone, there is neither.
    /// `now` is what the path has once the later adoptions are taken back.
    fn versions(
        &self,
        path: &Path,
        entry: &Entry,
        now: &Version,
    ) -> io::Result<Option<(Version, Version)>> {
        let folder = &self.changes.folder;
        let mut new = match entry.staged {
            Some(staged) => Version::at(&folder.join(TREE), path)?.or_folder(staged),
            None => Version::Absent,
        };
        let Some((top, &(index, left))) = self.steps.enclosing(path) else {
            let is_mode_change =
                entry.was_folder() && entry.is_staged_folder() && entry.changes_mode();
            return Ok(entry
                .base
                .stat
                .filter(|_| is_mode_change)
                .map(|old| (new, Version::Folder(old.mode))));
        };

        let in_journal = rebased(path, top, &Transaction::path_in_journal(index));
        let mut old = Version::at(&folder.join(DISPLACED), &in_journal)?;
        // What was locked has been opened up to be moved.
        if let Some(base) = entry.base.stat
            && old.kind_and_mode() == Some((base.kind, base.unlocked_mode()))
        {
            old = old.or_folder(base);
        }
        // Of a file whose hunks were adopted in part, the journal has only the digest.
        if new.is_absent() && entry.staged.is_some() {
            let lone = now.digest(path)?.zip(now.kind_and_mode());
            let is_as_left =
                lone.map(|(content, (_, mode))| Digest::of_lone_file(content, mode)) == left;
            return Ok(is_as_left.then(|| (now.clone(), old)));
        }
        // If the adoption merged a live edit, what it put there is that merge. The run's difference from
        // the base will not do: after a rebase, it has the user's commits in it.
        if let (Some(base), Some(content)) =
            (entry.base.stat, self.changes.saved_base(path, &entry.base))
            && old.content(path)?.is_some_and(|old| old != content)
        {
            let base = Version::Content(content, base.mode);
            new = old.without_change(path, &new, &base)?.unwrap_or(new);
        }
        Ok(Some((new, old)))
    }
}

impl Reversal {
    fn new() -> Result<Self> {
        Ok(Self {
            live: open_live()?,
            versions: PathMap::default(),
            repositories: PathMap::default(),
            kept: PathSet::default(),
            oldest: PathMap::default(),
            manifest: Manifest::default(),
        })
    }

    fn take_back(&mut self, adopted: &Adopted) -> Result<()> {
        let manifest = &adopted.changes.manifest;
        self.manifest.roots.insert_all(&manifest.roots);
        self.manifest.rules.add_all(&manifest.rules);
        self.take_back_refs(manifest)?;

        // What is in a folder goes before the folder can.
        for (path, entry) in manifest.entries.iter().rev() {
            if !entry.is_unchanged_folder() && self.is_taken_back_as_file(path, manifest) {
                self.take_back_path(adopted, path, entry).at("take back", path)?;
            }
        }
        Ok(())
    }

    fn take_back_refs(&mut self, manifest: &Manifest) -> Result<()> {
        for (folder, record) in manifest.repositories.iter() {
            let mut refs = match self.repositories.remove(folder) {
                Some(refs) => refs,
                None => RefReversal::read(&self.live, folder).at("read the refs of", folder)?,
            };
            refs.take_back(&manifest.ref_changes_of(folder), record);
            if refs.is_stuck() {
                self.kept.insert(folder, ());
            }
            self.repositories.insert(folder, refs);
        }
        Ok(())
    }

    fn is_taken_back_as_file(&mut self, path: &Path, manifest: &Manifest) -> bool {
        // Half of a repository that the run made would be none, and the user may have used it since.
        let is_new = |folder: &Path| {
            manifest.entries.get(folder).is_some_and(|entry| entry.base.stat.is_none())
        };
        if let Some(folder) = path.ancestors().find(|folder| {
            folder.ends_with(".git") && is_new(folder) && self.live.has_folder(folder)
        }) {
            self.kept.insert(folder, ());
            return false;
        }

        let Some((folder, _)) = manifest.repositories.enclosing(path) else { return true };
        match git::role(folder, path) {
            Role::Settings => true,
            Role::Index | Role::Other => !self.kept.contains(folder),
            // Objects are never taken away, the logs are history, and the refs are set back by their values.
            Role::Object | Role::Temporary | Role::LastCommand | Role::Reflog => false,
            Role::Ref | Role::PackedRefs | Role::Reftable => false,
        }
    }

    fn take_back_path(&mut self, adopted: &Adopted, path: &Path, entry: &Entry) -> io::Result<()> {
        let now = self.version(path)?;
        let Some((new, old)) = adopted.versions(path, entry, &now)? else { return Ok(()) };
        let has_later_kept = self.kept.contains(path);
        let taken_back =
            TakenBack { old: old.clone(), new: new.clone(), edited: now.clone(), has_later_kept };
        self.oldest.insert(path, taken_back);

        // A folder that the run made stays for what the user has put in it.
        if now.is_folder() && !old.is_folder() && self.has_content(path)? {
            return Ok(());
        }
        match now.without_change(path, &old, &new)? {
            Some(version) => self.versions.insert(path, version),
            None => self.kept.insert(path, ()),
        }
        Ok(())
    }

    fn version(&self, path: &Path) -> io::Result<Version> {
        match self.versions.get(path) {
            Some(version) => Ok(version.clone()),
            None => Version::at(Path::new("/"), path),
        }
    }

    fn has_content(&self, folder: &Path) -> io::Result<bool> {
        if self.versions.below(folder).any(|(_, version)| !version.is_absent()) {
            return Ok(true);
        }
        if !self.live.has_folder(folder) {
            return Ok(false);
        }
        Ok(self.live.children(folder)?.iter().any(|child| !self.versions.contains(child)))
    }

    /// Adds the files that give the repository at `folder` its new refs.
    fn add_ref_files(&mut self, folder: &Path) {
        let Some(refs) = self.repositories.get(folder) else { return };
        let mode = self.live.stat_if_visible(&folder.join("HEAD")).map_or(0o644, |head| head.mode);
        for (path, content) in refs.changed_files() {
            let version =
                content.map_or(Version::Absent, |content| Version::Content(content, mode));
            self.versions.insert(path, version);
        }
    }

    /// Gives the folders in `tree` that shut out their owner their true modes, the deepest first.
    fn lock_folders(&self, tree: &Tree) -> Result<()> {
        let folders = self.versions.paths().flat_map(Path::ancestors);
        let folders = PathSet::of(folders.filter(|folder| self.manifest.roots.covers(folder)));
        for folder in folders.paths().rev() {
            if let Version::Folder(mode) = self.version(folder).at("look at", folder)?
                && FileStat::with_mode(Kind::Folder, mode).locked_mode().is_some()
                && tree.has_folder(folder)
            {
                tree.set_mode(folder, mode).at("stage", folder)?;
            }
        }
        Ok(())
    }

    /// Stages the versions, as the writes of a run that began at `time`.
    fn write_to(&mut self, stage: &mut Stage, time: i64) -> Result<()> {
        for folder in PathSet::of(self.repositories.paths()).paths() {
            self.add_ref_files(folder);
        }

        let mut start =
            Start::now(&stage.project, self.manifest.roots.paths(), StagingMethod::Overlay)
                .with_rules(Value::Null);
        start.time = time;
        start.envelopes = self.manifest.envelopes.clone();
        for rules in self.manifest.rules.iter() {
            start = start.with_rules(rules.clone());
        }
        stage.begin_run(&mut start, &[])?;

        let tree = stage.tree()?;
        let mut last_non_folder: Option<&Path> = None;
        for (path, version) in self.versions.iter() {
            if last_non_folder.is_some_and(|above| path.starts_with(above)) {
                continue;
            }
            version.write(&tree, &self.live, path).at("stage", path)?;
            if !version.is_folder() {
                last_non_folder = Some(path);
            }
        }
        self.lock_folders(&tree)?;
        stage.end_run(&start, &|| Value::Null)?;
        Ok(())
    }
}
