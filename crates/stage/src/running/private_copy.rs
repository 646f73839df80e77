//! Copies a running stage's changes to a private copy, which no process of the run can reach.
//!
//! The run is not frozen, since a shell in it would notice. Each file is copied, and then checked for
//! writes meanwhile. One that fails the check is listed as in mid-write, and no decision takes it.

use std::io;
use std::path::{Path, PathBuf};

use super::RunningStage;
use super::mid_write::WriteCheck;
use crate::clock::TICK;
use crate::error::{At, Error, Result, is_lack_of_space};
use crate::files::{Copier, Digest, FileStat, Tree, Unsynced, is_named_as_index, open_live};
use crate::git::{self, RefFlow, Repositories};
use crate::ignored::Ignored;
use crate::manifest::{Entry, Manifest};
use crate::path_map::PathSet;
use crate::run::{CopyRecord, LARGEST_DIGESTED};
use crate::stage::{Stage, StagedView};
use crate::text::LARGEST_TEXT;

/// How often the tree is scanned, in the hope of a moment at which nothing has just been written.
const MOST_SCANS: usize = 3;

impl RunningStage {
    /// Makes a private copy. The caller holds the lock, and no decision may be half done.
    ///
    /// With a `scope`, it has only the changes at or in those paths, and those of repositories. The
    /// content of ignored trees is left for [`Self::copy_ignored`], since most decisions never need it.
    pub fn private_copy(&mut self, scope: Option<&[PathBuf]>) -> Result<Stage> {
        let is_free = self.finish_decision()?;
        if !is_free {
            return Err(Error::NotReturned);
        }

        let project = self.stage.project.clone();
        let tree = self.stage.tree()?;
        let scope = scope.map(|paths| self.with_repositories(paths));
        let mut scans = 0;
        let (check, manifest, repositories) = loop {
            let check = WriteCheck::from_now(&project, &tree);
            let manifest = self.scan_within(&tree, scope.as_ref())?;
            let repositories = changed_repositories(&manifest, &tree)?;
            scans += 1;
            if scans == MOST_SCANS || !has_fresh_writes(&check, &manifest, &repositories) {
                break (check, manifest, repositories);
            }
            std::thread::sleep(TICK);
        };

        let mut private_copy =
            Stage::read(&Stage::private_copy_of(&self.stage.folder), project.clone())?;
        private_copy.manifest = manifest;
        private_copy.mid_write = in_ignored_trees(&private_copy);
        let others = private_copy
            .manifest
            .entries
            .paths()
            .filter(|path| !private_copy.mid_write.contains(path));
        let others = PathSet::of(others);

        let mut record = CopyRecord::default();
        self.copy_files(&mut private_copy, &others, &check, &mut record)?;
        for folder in repositories.paths() {
            self.settle_repository(&mut private_copy, folder, &tree, &check)?;
        }
        self.finish_copy(&private_copy, record)?;
        Ok(private_copy)
    }

    /// Adds to a private copy the content of its ignored trees: all that is at or in `paths`. With
    /// `needs_naming`, a path counts only if it is such a tree, or is in one. Returns whether there was any.
    pub fn copy_ignored(
        &mut self,
        private_copy: &mut Stage,
        paths: &[PathBuf],
        needs_naming: bool,
    ) -> Result<bool> {
        let copies = private_copy.tree()?;
        let mut wanted = in_ignored_trees(private_copy);
        let mut named = PathSet::of(paths);
        if needs_naming {
            named.retain(|path, ()| wanted.contains(path));
        }
        // The folders above a named path come or go with it.
        wanted.retain(|path, ()| {
            let is_named = named.covers(path) || named.has_below(path);
            is_named && private_copy.mid_write.contains(path) && !copies.has_file(path)
        });
        if wanted.is_empty() {
            return Ok(false);
        }

        let tree = self.stage.tree()?;
        let project = self.stage.project.clone();
        let check = WriteCheck::from_now(&project, &tree);
        let mut record = CopyRecord::load(&self.stage)?.unwrap_or_default();
        private_copy.mid_write.retain(|path, ()| !wanted.contains(path));
        self.copy_files(private_copy, &wanted, &check, &mut record)?;
        record.save(&self.stage)?;
        Ok(true)
    }

    /// Returns `paths`, and each repository: some files go live only together with one.
    fn with_repositories(&self, paths: &[PathBuf]) -> PathSet {
        let mut scope = PathSet::default();
        for path in paths {
            let outermost = path.ancestors().filter(|folder| folder.ends_with(".git")).last();
            scope.insert(outermost.unwrap_or(path), ());
        }
        for folder in self.state.start.starting_refs.folders() {
            scope.insert(folder, ());
        }
        scope
    }

    fn scan_within(&self, tree: &Tree, scope: Option<&PathSet>) -> Result<Manifest> {
        tree.forget();
        let mut manifest = self.state.manifest_so_far(&self.stage, tree, scope)?;
        if let Some(scope) = scope {
            manifest.entries.retain(|path, _| scope.covers(path) || scope.has_below(path));
            manifest.drop_dead_ends();
        }
        Ok(manifest)
    }

    /// Copies these `paths` of the private copy's manifest, and lists those that were written meanwhile.
    fn copy_files(
        &self,
        private_copy: &mut Stage,
        paths: &PathSet,
        check: &WriteCheck,
        record: &mut CopyRecord,
    ) -> Result<()> {
        let tree = self.stage.tree()?;
        let copies = private_copy.tree()?;
        let mut unsynced = Unsynced::default();
        let mut copier = Copier { from: &tree, to: &copies, unsynced: &mut unsynced };

        for path in paths.paths() {
            let entry = private_copy.manifest.entries.get(path).expect("each path has an entry");
            let Some(staged) = entry.staged else { continue };
            // A small file is copied in any case, to show whether it is the target of a rename.
            if staged.size > LARGEST_TEXT && check.is_file_in_mid_write(path, entry) {
                private_copy.mid_write.insert(path, ());
                continue;
            }
            match copy(&mut copier, path, &staged) {
                Ok(Some(digest)) => record.digests.insert(path, digest),
                Ok(None) => {}
                Err(error) if is_lack_of_space(&error) => {
                    return Err(error).at("copy the staged", path);
                }
                // The run has removed, replaced or locked it since the scan.
                Err(_) => private_copy.mid_write.insert(path, ()),
            }
        }

        // This comes after all of the copying, so that a database's files are of one moment.
        for path in paths.paths() {
            let entry = private_copy.manifest.entries.get(path).expect("each path has an entry");
            if check.is_file_in_mid_write(path, entry) {
                private_copy.mid_write.insert(path, ());
            }
        }
        unsynced.sync().at("sync", &private_copy.folder)
    }

    /// Lists a repository as in mid-write, or else records its refs as what the run goes on from.
    fn settle_repository(
        &mut self,
        private_copy: &mut Stage,
        folder: &Path,
        tree: &Tree,
        check: &WriteCheck,
    ) -> Result<()> {
        // These are read before the check, which then vouches for them too.
        let refs = RefFlow::read(&self.state.start, tree, &open_live()?, folder);
        if private_copy.mid_write.has_below(folder) || check.is_repository_in_mid_write(folder) {
            private_copy.mid_write.insert(folder, ());
            return Ok(());
        }

        // A repository whose refs cannot be read is not adopted, and the review says why.
        if let Ok(Some(refs)) = refs {
            let mut git = self.state.git(&self.stage);
            refs.record_scan(&private_copy.manifest, &mut git);
            self.state.set_git(&self.stage, git)?;
        }
        Ok(())
    }

    /// Makes the copied files a stage, and keeps what the flow will need of them.
    fn finish_copy(&self, private_copy: &Stage, mut record: CopyRecord) -> Result<()> {
        let folder = &private_copy.folder;
        let manifest = &private_copy.manifest;
        for (path, &digest) in record.digests.iter() {
            // If the run goes on editing a file that is discarded, this is what the flow merges from.
            let staged = manifest.entries.get(path).and_then(|entry| entry.staged);
            let is_mergeable =
                |file: FileStat| file.size <= LARGEST_TEXT || is_named_as_index(path);
            if staged.is_some_and(|staged| staged.is_file() && is_mergeable(staged)) {
                let copy = Stage::copy_of(folder, path);
                self.stage.link_base(digest, &copy).at("keep the base of", path)?;
            }
        }
        self.stage.share_bases(manifest, folder).at("keep the bases in", folder)?;

        // Only the run's own index is to skip the files that are hidden or set aside.
        let skipped = &self.state.start.skipped;
        git::set_skipped(private_copy, &private_copy.tree()?, skipped, false)
            .at("write the index in", folder)?;

        private_copy.save_manifest()?;
        record.manifest = manifest.clone();
        record.save(&self.stage)
    }
}

/// Copies one path, and returns its digest if the flow will need that.
fn copy(copier: &mut Copier, path: &Path, staged: &FileStat) -> io::Result<Option<Digest>> {
    if copier.to.has_folder(path) {
        return Ok(None);
    }
    copier.to.make_parents(path, copier.from)?;
    let unlocked = FileStat { mode: staged.unlocked_mode(), ..*staged };
    copier.copy_entry(path, &unlocked, path)?;

    let copied = copier.to.stat(path)?.ok_or(io::ErrorKind::NotFound)?;
    if copied.is_folder() || copied.size > LARGEST_DIGESTED {
        return Ok(None);
    }
    Digest::of(copier.to, path, &copied).map(Some)
}

pub(crate) fn changed_repositories(manifest: &Manifest, tree: &Tree) -> Result<PathSet> {
    let staged = StagedView { manifest, tree, live: &open_live()? };
    Ok(PathSet::of(Repositories::find(&staged).common_folders()))
}

/// Whether a scan a moment later would find more that is fit to be decided on.
fn has_fresh_writes(check: &WriteCheck, manifest: &Manifest, repositories: &PathSet) -> bool {
    let is_fresh = |entry: &Entry| {
        entry.is_staged_non_folder() && entry.staged.is_some_and(|staged| check.is_fresh(&staged))
    };
    manifest.entries.iter().any(|(_, entry)| is_fresh(entry))
        || repositories.paths().any(|folder| check.is_repository_in_mid_write(folder))
}

/// Lists the stage's entries that are ignored trees, or are in one.
fn in_ignored_trees(stage: &Stage) -> PathSet {
    let entries = &stage.manifest.entries;
    let ignored = Ignored::new(&stage.project, &stage.manifest.roots, &stage.manifest.envelopes);
    let is_in_tree = |&(path, entry): &(&Path, &Entry)| {
        let is_folder = entry.is_staged_folder() || entry.was_folder();
        ignored.top(path, is_folder).is_some_and(|top| stage.manifest.has_content(&top))
    };
    PathSet::of(entries.iter().filter(is_in_tree).map(|(path, _)| path))
}
