//! Gives a stage's changes the present live files as their bases, without changing what a run sees.
//!
//! A stage shows the live files wherever it has no change. So once something has been adopted, an older
//! state of the stage means something else: it lacks the changes that lead back from the adopted files.
//! Those adoptions are taken back on paper, the stage's changes are made on top, and the result is scanned
//! like a run's writes. What the user has edited meanwhile is kept by merging. A change that does not merge
//! stays as it is, with its old base, and so is a conflict.

use std::io;
use std::path::{Path, PathBuf};

use hardpan_git::reflog;

use super::version::Version;
use super::{Adopted, Reversal, TakenBack};
use crate::clock;
use crate::decide::journals::Journals;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, remove_all};
use crate::git::{self, RefReversal, Role};
use crate::ignored::Ignored;
use crate::manifest::{Base, Entry};
use crate::path_map::{PathMap, PathSet};
use crate::stage::{Stage, TREE};

/// What has happened to the live files since a stage's changes were recorded.
#[derive(Clone, Copy, Default)]
pub struct Since<'a> {
    /// The journals of the adoptions that the stage is to take back, the oldest first.
    pub adoptions: &'a [u64],
    /// A stage with the changes that an undo has taken out of the live files.
    pub undone: Option<&'a Stage>,
    /// Whether the user's edits are to be merged into all staged files, and not just the adopted ones.
    pub merges_edits: bool,
}

struct Replay {
    reversal: Reversal,
    /// The live git directories that the adoptions have changed or made.
    repositories: PathSet,
    /// Those of them in which the user's later work is in the way.
    stuck: PathSet,
    /// The value that the last adoption of each branch gave it.
    adopted_branches: PathMap<Option<Vec<u8>>>,
}

impl Journals {
    /// Replays the changes of `stage` on the live files. `scratch` is a free path in the state folder.
    /// Returns the paths that keep an adoption which the stage lacks, because the user has built on it.
    pub fn replay(&self, stage: &mut Stage, since: Since, scratch: &Path) -> Result<Vec<PathBuf>> {
        // An edit from here on is a conflict of the stage's, and is not overwritten.
        let began = clock::now();
        let mut replay = Replay {
            reversal: Reversal::new()?,
            repositories: PathSet::default(),
            stuck: PathSet::default(),
            adopted_branches: PathMap::default(),
        };
        for &number in since.adoptions.iter().rev() {
            replay.take_back(self.read_adopted(number)?)?;
        }
        if let Some(undone) = since.undone {
            replay.add_repositories_of(undone)?;
            // No change of the stage's leads on from an adopted one, with these in between.
            replay.reversal.oldest = PathMap::default();
            replay.apply(undone, &|_, _, _| true)?;
        }
        replay.apply(stage, &|replay, path, entry| {
            replay.is_touched(path)
                || (since.merges_edits && replay.is_edited_live(stage, path, entry))
        })?;

        let built_on = replay.built_on(stage);
        let Replay { mut reversal, mut repositories, stuck, .. } = replay;
        for folder in stuck.paths() {
            let has_commits = reversal
                .repositories
                .remove(folder)
                .is_some_and(|refs| refs.has_commits_of(&stage.manifest.ref_changes_of(folder)));
            reversal.versions.retain(|path, _| !is_gits_own(folder, path));
            // The user has built on the stage's own commits, and so there is nothing left to stage.
            if !has_commits {
                repositories.remove(folder);
            }
        }
        if reversal.versions.is_empty() && repositories.is_empty() {
            return Ok(built_on);
        }

        reversal.manifest.roots.insert_all(&stage.manifest.roots);
        reversal.manifest.envelopes.insert_all(&stage.manifest.envelopes);
        std::fs::create_dir_all(scratch).at("make", scratch)?;
        let mut replayed = Stage::read(scratch, self.project.clone())?;
        reversal.write_to(&mut replayed, began)?;
        for (folder, record) in replayed.manifest.repositories.iter_mut() {
            if let Some(earlier) = stage.manifest.repositories.get(folder) {
                record.add_missed_commits_of(earlier);
            }
        }
        let is_replayed = |path: &Path| match repositories.enclosing(path) {
            Some((folder, ())) if is_gits_own(folder, path) => true,
            Some(_) | None => reversal.versions.contains(path),
        };
        stage.replace_where(&replayed, &is_replayed)?;
        remove_all(scratch).at("remove", scratch)?;
        Ok(built_on)
    }
}

/// Whether `path` is the git directory `folder`, or is one of the files that are adopted with it.
fn is_gits_own(folder: &Path, path: &Path) -> bool {
    path.starts_with(folder) && git::role(folder, path) != Role::Settings
}

/// Whether a file in a git directory is only git's account of what has happened, or content that others name.
fn is_bookkeeping(role: Role) -> bool {
    matches!(role, Role::Object | Role::Temporary | Role::Reflog | Role::LastCommand)
}

impl Replay {
    fn take_back(&mut self, mut adopted: Adopted) -> Result<()> {
        // No checkpoint has these, so no restore takes them away.
        let mut manifest = adopted.changes.outline()?.manifest;
        let is_new_repository = |(path, entry): &(&Path, &Entry)| {
            path.ends_with(".git") && entry.base.stat.is_none() && entry.is_staged_folder()
        };
        let new =
            PathSet::of(manifest.entries.iter().filter(is_new_repository).map(|(path, _)| path));
        for folder in new.paths() {
            self.take_back_new_repository(&adopted, folder).at("take back", folder)?;
            manifest.remove_tree(folder);
        }

        manifest
            .repositories
            .retain(|folder, _| git::is_git_directory(&self.reversal.live, folder));
        self.repositories.extend(manifest.repositories.paths().map(|folder| (folder, ())));
        for (path, change) in manifest.refs.iter() {
            let is_branch = path.ancestors().any(|folder| folder.ends_with("refs/heads"));
            if is_branch && !self.adopted_branches.contains(path) {
                self.adopted_branches.insert(path, change.staged.clone());
            }
        }
        adopted.changes.manifest = manifest;
        self.reversal.take_back(&adopted)?;
        for folder in self.repositories.paths() {
            let mut kept = self.reversal.kept.within(folder);
            if kept.any(|(path, ())| is_gits_own(folder, path)) {
                self.stuck.insert(folder, ());
            }
        }
        Ok(())
    }

    /// Takes away a repository that an adoption made, unless the user has worked in it.
    fn take_back_new_repository(&mut self, adopted: &Adopted, folder: &Path) -> io::Result<()> {
        self.repositories.insert(folder, ());
        self.reversal.add_ref_files(folder);
        self.reversal.repositories.remove(folder);
        let is_work = |path: &Path| !is_bookkeeping(git::role(folder, path));
        for (path, entry) in adopted.changes.manifest.entries.below(folder) {
            if entry.is_staged_non_folder() && is_work(path) {
                self.reversal.take_back_path(adopted, path, entry)?;
            }
        }

        let Reversal { live, versions, .. } = &mut self.reversal;
        let mut paths = PathSet::default();
        let mut has_work = false;
        live.walk(folder, &mut |path, stat| {
            let is_gone = versions.get(path).is_some_and(Version::is_absent);
            has_work |= !stat.is_folder() && is_work(path) && !is_gone;
            paths.insert(path, ());
            Ok(())
        })?;
        if has_work {
            versions.remove_within(folder);
            self.stuck.insert(folder, ());
        } else {
            versions.extend(paths.paths().map(|path| (path, Version::Absent)));
        }
        Ok(())
    }

    fn built_on(&self, stage: &Stage) -> Vec<PathBuf> {
        let mut paths =
            PathSet::of(self.reversal.kept.paths().filter(|path| !self.is_in_git(path)));
        for (branch, adopted) in self.adopted_branches.iter() {
            let staged = stage.manifest.refs.get(branch).map(|change| &change.staged);
            if let Some((folder, ())) = self.stuck.enclosing(branch)
                && staged != Some(adopted)
            {
                paths.insert(folder, ());
            }
        }
        paths.paths().map(Path::to_owned).collect()
    }

    /// Whether `path` is one of git's own files in a repository that has been adopted into.
    fn is_in_git(&self, path: &Path) -> bool {
        self.repositories.enclosing(path).is_some_and(|(folder, ())| is_gits_own(folder, path))
    }

    fn add_repositories_of(&mut self, stage: &Stage) -> Result<()> {
        for folder in stage.manifest.repositories.paths() {
            let refs =
                RefReversal::read(&self.reversal.live, folder).at("read the refs of", folder)?;
            self.reversal.repositories.insert(folder, refs);
            self.repositories.insert(folder, ());
        }
        Ok(())
    }

    /// Whether what has been taken back so far bears on a change at `path`.
    fn is_touched(&self, path: &Path) -> bool {
        let versions = &self.reversal.versions;
        self.is_in_git(path)
            || self.reversal.oldest.contains(path)
            || versions.covers(path)
            || versions.has_below(path)
    }

    /// Whether the user has edited a file that `stage` has edited too.
    fn is_edited_live(&self, stage: &Stage, path: &Path, entry: &Entry) -> bool {
        let is_in_git =
            path.iter().any(|name| name == ".git") || stage.manifest.repositories.covers(path);
        let live = self.reversal.live.stat_if_visible(path).filter(FileStat::is_file);
        entry.is_staged_file()
            && !is_in_git
            && entry.base.digest.is_some()
            && live.is_some()
            && live != entry.base.stat
    }

    /// Makes the changes of `stage` that `is_wanted` picks, on top of what there is so far.
    fn apply(
        &mut self,
        stage: &Stage,
        is_wanted: &dyn Fn(&Self, &Path, &Entry) -> bool,
    ) -> Result<()> {
        let manifest = &stage.manifest;
        for (folder, refs) in self.reversal.repositories.iter_mut() {
            if let Some(record) = manifest.repositories.get(folder) {
                refs.apply(&manifest.ref_changes_of(folder), record);
            }
            if refs.is_stuck() || manifest.hides_folder(folder) {
                self.stuck.insert(folder, ());
            }
        }

        let ignored = Ignored::new(&stage.project, &manifest.roots, &manifest.envelopes);
        let trees = ignored.staged_trees(manifest);
        self.reversal.versions.retain(|path, _| !trees.covers(path));
        let mut wanted = Vec::new();
        for (path, entry) in manifest.entries.iter() {
            if !entry.is_unchanged_folder() && !trees.covers(path) && is_wanted(self, path, entry) {
                wanted.push((path, entry));
            }
        }

        // What is in a folder goes before the folder can.
        for (path, entry) in wanted.into_iter().rev() {
            match self.outcome(stage, path, entry).at("replay the change to", path)? {
                Outcome::Becomes(version) => self.reversal.versions.insert(path, version),
                Outcome::LeadsOn(version) => {
                    self.reversal.versions.insert(path, version);
                    if self.reversal.oldest.get(path).is_some_and(|oldest| !oldest.has_later_kept) {
                        self.reversal.kept.remove(path);
                    }
                }
                Outcome::Nothing => {}
                Outcome::Clashes => {
                    self.reversal.versions.remove(path);
                    if let Some((folder, ())) = self.repositories.enclosing(path)
                        && is_gits_own(folder, path)
                    {
                        self.stuck.insert(folder, ());
                    }
                }
            }
        }
        Ok(())
    }

    fn outcome(&self, stage: &Stage, path: &Path, entry: &Entry) -> io::Result<Outcome> {
        let now = self.reversal.version(path)?;
        let staged = match entry.staged {
            Some(staged) => Version::at(&stage.folder.join(TREE), path)?.or_folder(staged),
            None => Version::Absent,
        };
        // A private copy lacks a large file that its run is writing.
        if staged.is_absent() && entry.staged.is_some() {
            return Ok(Outcome::Clashes);
        }

        if let Some((folder, refs)) = self.reversal.repositories.enclosing(path) {
            match git::role(folder, path) {
                _ if refs.holds_refs(path) => return Ok(Outcome::Nothing),
                Role::Reflog if entry.is_staged_file() => return with_lines_of(path, &now, staged),
                role if is_bookkeeping(role) && entry.staged.is_none() => {
                    return Ok(Outcome::Nothing);
                }
                role if is_bookkeeping(role) => return Ok(Outcome::Becomes(staged)),
                _ => {}
            }
        }

        if let Some(version) = self.after_adoption(stage, path, entry, &staged)? {
            return Ok(Outcome::LeadsOn(version));
        }
        // The folder has something that the stage has not deleted.
        if now.is_folder() && !staged.is_folder() && self.reversal.has_content(path)? {
            return Ok(Outcome::Clashes);
        }
        let changed = with_change(stage, path, entry, &staged, &now)?;
        Ok(changed.map_or(Outcome::Clashes, Outcome::Becomes))
    }

    /// If the change at `path` has been adopted, or another version of it has, makes only the difference
    /// between the two. Taking one back and making the other would undo what the user has made of it since.
    fn after_adoption(
        &self,
        stage: &Stage,
        path: &Path,
        entry: &Entry,
        staged: &Version,
    ) -> io::Result<Option<Version>> {
        let oldest = self.reversal.oldest.get(path).filter(|_| !self.is_in_git(path));
        let Some(TakenBack { old, new, edited, .. }) = oldest else { return Ok(None) };
        let Some(wanted) = with_change(stage, path, entry, staged, old)? else { return Ok(None) };
        let version = if wanted.is_same(path, new)? {
            Some(edited.clone())
        } else {
            edited.without_change(path, &wanted, new)?
        };
        match version {
            Some(version) if !version.is_folder() && self.reversal.has_content(path)? => Ok(None),
            version => Ok(version),
        }
    }
}

/// Returns what the change of `entry`, which leads to `staged`, makes of the version `now`, unless the two clash.
fn with_change(
    stage: &Stage,
    path: &Path,
    entry: &Entry,
    staged: &Version,
    now: &Version,
) -> io::Result<Option<Version>> {
    // Without its base, only a change that is there already can be made.
    let base = base_version(stage, path, &entry.base, now)?;
    now.without_change(path, staged, base.as_ref().unwrap_or(staged))
}

/// What one change comes to.
enum Outcome {
    Becomes(Version),
    /// It is made on top of its own adoption, which therefore need not be taken back.
    LeadsOn(Version),
    /// It is made in another way, or is not worth making.
    Nothing,
    Clashes,
}

/// Returns the version that a change was made from, if that is `now` or has been kept.
fn base_version(
    stage: &Stage,
    path: &Path,
    base: &Base,
    now: &Version,
) -> io::Result<Option<Version>> {
    if base.conflict.is_some() {
        return Ok(None);
    }
    let Some(stat) = base.stat else { return Ok(Some(Version::Absent)) };
    if stat.is_folder() {
        return Ok(Some(Version::Folder(stat.mode)));
    }
    let has_its_content = |digest: Option<Digest>| digest.is_some() && digest == base.digest;
    let is_now = now.kind_and_mode() == Some((stat.kind, stat.mode))
        && (now.is_file_with(&stat) || has_its_content(now.digest(path)?));
    if is_now {
        return Ok(Some(now.clone()));
    }
    Ok(stage.saved_base(path, base).map(|content| Version::Content(content, stat.mode)))
}

/// Adds to a reflog the lines that the `staged` one has too. A line of an adopted commit is history, and stays.
fn with_lines_of(path: &Path, now: &Version, staged: Version) -> io::Result<Outcome> {
    let (Some(log), Some(more), Some((_, mode))) =
        (now.content(path)?, staged.content(path)?, now.kind_and_mode())
    else {
        return Ok(Outcome::Becomes(staged));
    };
    Ok(Outcome::Becomes(Version::Content(reflog::with_lines_of(log, &more), mode)))
}
