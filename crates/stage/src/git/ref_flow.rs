//! Works out which refs a run that is going is to see, now that the live ones have moved.
//!
//! It is to see the live refs with its own changes on top, as a run that began now would. That holds
//! for either way in which git stores them. Nothing is written here.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use hardpan_git::{ObjectId, Objects};

use super::layout::{PACKED_REFS, Role, STASH_LOG, TABLE_LIST, owner_of_table, role};
use super::ref_edits::RefEdits;
use super::ref_files::{Format, RefFiles};
use super::refs::Refs;
use super::starting_refs::Snapshot;
use crate::baseline::GitState;
use crate::files::Tree;
use crate::manifest::Manifest;
use crate::run::Start;
use crate::staging_method::StagingMethod;

/// One repository's refs on both sides, while a run is going.
pub(crate) struct RefFlow {
    common_folder: PathBuf,
    format: Format,
    method: StagingMethod,
    /// The live files as the run was last given them.
    given_files: RefFiles,
    live_files: RefFiles,
    live: Refs,
    /// The files that the run has.
    seen_files: RefFiles,
    seen: Refs,
}

/// What has happened to the commit that one working tree has checked out.
pub(crate) struct CheckoutMoves {
    pub(crate) git_folder: PathBuf,
    /// Whether the run has switched, or has moved its branch. Its index then belongs to its own commit.
    pub(crate) has_run_moved: bool,
    /// Whether the live refs would move the run to another commit. Its index has to come along then.
    pub(crate) would_move_run: bool,
}

/// One file that holds refs, on the way to what the run is to see.
pub(crate) struct RefFile {
    pub(crate) path: PathBuf,
    /// The content that the run has.
    pub(crate) seen: Option<Vec<u8>>,
    pub(crate) wanted: Option<Vec<u8>>,
    pub(crate) live: Option<Vec<u8>>,
    /// Whether it has to be written. An overlay may show the run either the old live file or the new.
    pub(crate) is_outdated: bool,
}

impl RefFile {
    /// Whether it is a reftable that the run's list does not name, and so means nothing to its git.
    pub(crate) fn is_unlisted_table(&self) -> bool {
        self.seen.is_none() && turn_of(self) == Turn::NewTable
    }
}

impl RefFlow {
    /// Reads both sides of the repository at `common_folder`. Returns `None` if the run has no snapshot of it.
    pub(crate) fn read(
        start: &Start,
        tree: &Tree,
        live: &Tree,
        common_folder: &Path,
    ) -> io::Result<Option<Self>> {
        let Some(snapshot) = start.starting_refs.get(common_folder) else { return Ok(None) };
        let format = Format::read_live(common_folder)?;
        let live_files = RefFiles::read_live(live, common_folder, format)?;
        let seen_files = snapshot.live.as_seen_by_run(tree, start.method, common_folder, format)?;
        // A run that has removed its reftables has no refs, until a decision gives them back.
        let has_refs =
            !format.is_reftable || seen_files.get(&common_folder.join(TABLE_LIST)).is_some();
        let seen = if has_refs {
            Refs::parse(&seen_files, common_folder, format)?
        } else {
            Refs::none(common_folder)
        };
        Ok(Some(Self {
            common_folder: common_folder.to_owned(),
            format,
            method: start.method,
            given_files: snapshot.live.clone(),
            live: Refs::parse(&live_files, common_folder, format)?,
            live_files,
            seen,
            seen_files,
        }))
    }

    /// Whether the run has moved a ref since this was read.
    pub(crate) fn has_run_moved_since(&self, tree: &Tree) -> io::Result<bool> {
        Ok(self.under(&self.given_files, tree)? != self.seen_files)
    }

    /// The files that the run has, if `lower` are the live ones under its `tree`.
    fn under(&self, lower: &RefFiles, tree: &Tree) -> io::Result<RefFiles> {
        tree.forget();
        lower.as_seen_by_run(tree, self.method, &self.common_folder, self.format)
    }

    /// The content that the live file of refs at `path` had when this was read.
    pub(crate) fn live_file(&self, path: &Path) -> Option<&[u8]> {
        self.live_files.get(path)
    }

    /// Whether `path` is where this repository would have a file that holds refs.
    pub(crate) fn holds_refs(&self, path: &Path) -> bool {
        holds_refs(&self.common_folder, self.format, path)
    }

    /// Does what [`Self::holds_refs`] does, without reading the refs of the repository at `common_folder`.
    pub(crate) fn holds_refs_in(common_folder: &Path, path: &Path) -> io::Result<bool> {
        Ok(holds_refs(common_folder, Format::read_live(common_folder)?, path))
    }

    /// Records in `git` what a scan has found of the repository, so that the next goes on from there.
    /// The run must not have moved a ref since this was read, before that scan ended.
    pub(crate) fn record_scan(&self, scanned: &Manifest, git: &mut GitState) {
        let folder = &*self.common_folder;
        let GitState { starting_refs, refs, repositories, .. } = git;
        let is_own = |path: &Path| starting_refs.enclosing(path) == Some(folder);

        refs.retain(|path, _| !is_own(path));
        for (path, change) in scanned.refs.below(folder) {
            // The user may have given the live ref the same value since.
            if is_own(path) && change.staged.as_ref() != self.live.get(path) {
                refs.insert(path, change.clone());
            }
        }
        repositories.remove(folder);
        if let Some(record) = scanned.repositories.get(folder) {
            repositories.insert(folder, record.clone());
        }

        let staged = Some(self.seen_files.clone());
        starting_refs.insert(folder, Snapshot { live: self.given_files.clone(), staged });
    }

    /// Records in `git` that the run has been given these `files`, and the index of each of `followed`.
    pub(crate) fn record_flow(&self, files: &[RefFile], followed: &[&Path], git: &mut GitState) {
        let mut staged = RefFiles::default();
        for file in files {
            staged.set(&file.path, file.wanted.clone());
        }
        let snapshot = Snapshot { live: self.live_files.clone(), staged: Some(staged) };
        git.starting_refs.insert(&self.common_folder, snapshot);

        // A run whose index and files have followed the live commits has not missed them.
        let Some(record) = git.repositories.get_mut(&self.common_folder) else { return };
        for &git_folder in followed {
            let Some(checkout) = record.checkouts.get_mut(git_folder) else { continue };
            let commit = self.live.head_commit(git_folder);
            checkout
                .missed
                .retain(|missed| missed.names.is_some() || Some(missed.until.0) != commit);
            checkout.starting_head = self.live.get(&git_folder.join("HEAD")).cloned();
        }
    }

    /// Says what has happened to each live working tree.
    pub(crate) fn checkouts(&self, git: &GitState) -> Vec<CheckoutMoves> {
        let is_runs_own = |path: &PathBuf| git.refs.contains(path);
        let would_move =
            |path: &PathBuf| !is_runs_own(path) && self.seen.get(path) != self.live.get(path);

        let mut checkouts = Vec::new();
        for git_folder in self.live.git_folders() {
            let mut refs = vec![git_folder.join("HEAD")];
            refs.extend(self.seen.head_branch(&git_folder));
            let has_run_moved = refs.iter().any(is_runs_own);
            let would_move_run = refs.iter().any(would_move);
            checkouts.push(CheckoutMoves { git_folder, has_run_moved, would_move_run });
        }
        checkouts
    }

    /// Whether the run sees the live refs with its own changes, and has been given the files that they are in.
    pub(crate) fn is_up_to_date(&self, git: &GitState) -> bool {
        let edits = self.own_edits(git);
        let wanted = |path| edits.refs.get(path).map_or(self.live.get(path), Option::as_ref);
        let mut paths = self.live.paths().chain(self.seen.paths()).chain(edits.refs.paths());
        self.live_files == self.given_files && paths.all(|path| self.seen.get(path) == wanted(path))
    }

    /// Lists each file that holds refs on any side, in an order in which git can follow their changes.
    pub(crate) fn files(&self, git: &GitState, tree: &Tree) -> io::Result<Vec<RefFile>> {
        let edits = self.own_edits(git);
        // The objects only serve to peel tags, which git can also do for itself.
        let objects_folder = self.common_folder.join("objects");
        let objects = Objects::new(self.format.hash, &objects_folder, |id: &ObjectId| {
            let hex = id.to_string();
            let (start, rest) = hex.split_at(2);
            tree.open(&objects_folder.join(start).join(rest)).ok()
        });
        let wanted = edits.applied_to(
            &self.live_files,
            &self.live,
            &self.common_folder,
            self.format,
            &objects,
        );
        self.files_towards(&wanted, tree)
    }

    /// Lists the files that have to be written for the run to go on seeing the refs that it has now. With
    /// an overlay, those are the ones that it has not written, and that have changed live.
    pub(crate) fn files_to_pin(&self, tree: &Tree) -> io::Result<Vec<RefFile>> {
        let mut files = self.files_towards(&self.seen_files, tree)?;
        files.retain(|file| file.is_outdated);
        Ok(files)
    }

    fn files_towards(&self, wanted: &RefFiles, tree: &Tree) -> io::Result<Vec<RefFile>> {
        let seen_over_live = self.under(&self.live_files, tree)?;

        let sides = [wanted, &self.seen_files, &self.live_files];
        let paths: BTreeSet<&Path> =
            sides.iter().flat_map(|side| side.iter()).map(|(path, _)| path).collect();
        let mut files = Vec::new();
        for path in paths {
            let content = |side: &RefFiles| side.get(path).map(<[u8]>::to_vec);
            let is_outdated = wanted.get(path) != self.seen_files.get(path)
                || wanted.get(path) != seen_over_live.get(path);
            files.push(RefFile {
                path: path.to_owned(),
                seen: content(&self.seen_files),
                wanted: content(wanted),
                live: content(&self.live_files),
                is_outdated,
            });
        }
        files.sort_by_key(turn_of);
        Ok(files)
    }

    /// The run's own changes, as edits of the live refs.
    fn own_edits(&self, git: &GitState) -> RefEdits {
        let folder = &*self.common_folder;
        let mut edits = RefEdits::default();
        for (path, change) in git.refs.below(folder) {
            if git.starting_refs.enclosing(path) == Some(folder) {
                edits.refs.insert(path, change.staged.clone());
            }
        }
        if let Some(record) = git.repositories.get(folder) {
            edits.set_reflogs(folder, &record.reflogs, &self.live);
        }
        edits
    }
}

pub(super) fn holds_refs(common_folder: &Path, format: Format, path: &Path) -> bool {
    let role = role(common_folder, path);
    if format.is_reftable {
        return role == Role::Reftable;
    }
    role == Role::Ref || role == Role::PackedRefs || path == common_folder.join(STASH_LOG)
}

/// When a file is changed, from the first to the last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// A list must never name a table that is missing.
    NewTable,
    /// A ref is in `packed-refs` before its loose file goes.
    List,
    /// The ref `a` has to go before there can be an `a/b`.
    Removal,
    LooseRef,
    /// `HEAD` must never name a branch that is missing.
    Head,
}

fn turn_of(file: &RefFile) -> Turn {
    let path = &file.path;
    if path.ends_with(TABLE_LIST) || path.ends_with(PACKED_REFS) {
        Turn::List
    } else if file.wanted.is_none() {
        Turn::Removal
    } else if owner_of_table(path).is_some() {
        Turn::NewTable
    } else if path.ends_with("HEAD") {
        Turn::Head
    } else {
        Turn::LooseRef
    }
}
