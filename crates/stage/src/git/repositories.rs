//! Finds the git directories that a manifest has changes in.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;

use hardpan_git::{ObjectCache, has_git_shape};

use super::layout::is_git_directory;
use super::ref_files::Format;
use super::refs::Refs;
use super::walk_cache::WalkCache;
use crate::manifest::Entry;
use crate::path_map::PathMap;
use crate::stage::StagedView;

/// Which sides have a git directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Presence {
    /// It is live, and the stage changes it.
    Both,
    /// A run has made it.
    New,
    /// It is live, and a run has deleted it.
    Deleted,
}

/// The repositories that a manifest has changes in, by their common folders.
pub(crate) struct Repositories(PathMap<GitDirectory>);

/// One of [`Repositories`].
///
/// Its live side is read at most once, so that every check of an adoption is against the same refs.
/// An error is kept as its message.
pub(super) struct GitDirectory {
    common_folder: Rc<Path>,
    pub(super) presence: Presence,
    live_format: OnceCell<Result<Format, String>>,
    pub(super) live_refs: OnceCell<Result<Refs, String>>,
    pub(super) object_cache: Rc<ObjectCache>,
    pub(super) walks: OnceCell<WalkCache>,
}

impl GitDirectory {
    fn new(common_folder: &Path, presence: Presence) -> Self {
        Self {
            common_folder: common_folder.into(),
            presence,
            live_format: OnceCell::new(),
            live_refs: OnceCell::new(),
            object_cache: Rc::default(),
            walks: OnceCell::new(),
        }
    }

    pub(super) fn live_format(&self) -> Result<Format, String> {
        let read = || Format::read_live(&self.common_folder).map_err(|error| error.to_string());
        self.live_format.get_or_init(read).clone()
    }
}

impl Repositories {
    pub(crate) fn find(staged: &StagedView) -> Self {
        let mut found = Self(PathMap::default());
        // A folder comes before what is in it, so a repository is found before its submodules.
        for (path, entry) in staged.manifest.entries.iter() {
            let Some(presence) = found.presence_at(staged, path, entry) else { continue };
            if found.is_linked_worktree(path) {
                continue;
            }
            found.0.insert(path, GitDirectory::new(path, presence));
        }
        found
    }

    /// Adds the live repository at `common_folder`, if the manifest has no change in it.
    pub(crate) fn add_live(&mut self, common_folder: &Path) {
        if !self.0.contains(common_folder) {
            self.0.insert(common_folder, GitDirectory::new(common_folder, Presence::Both));
        }
    }

    /// Which sides have a git directory at `path`, if any does.
    fn presence_at(&self, staged: &StagedView, path: &Path, entry: &Entry) -> Option<Presence> {
        let is_live = entry.was_folder() && is_git_directory(staged.live, path);
        if !entry.is_staged_folder() {
            return is_live.then_some(Presence::Deleted);
        }
        if is_live {
            return Some(Presence::Both);
        }
        // A new folder counts only under git's own names, or a run could fold any folder out of the
        // review by adding three names to it.
        let is_new = (path.ends_with(".git") || self.is_in_modules(path))
            && has_git_shape(|name| staged.stat(&path.join(name)).is_some());
        is_new.then_some(Presence::New)
    }

    /// Whether `path` is where a repository keeps the git directories of its submodules.
    fn is_in_modules(&self, path: &Path) -> bool {
        self.0.enclosing(path).is_some_and(|(outer, _)| path.starts_with(outer.join("modules")))
    }

    /// Whether `path` is the git folder of a linked worktree, which is part of its repository.
    fn is_linked_worktree(&self, path: &Path) -> bool {
        let Some((outer, _)) = self.0.enclosing(path) else { return false };
        path.parent() == Some(&outer.join("worktrees"))
    }

    /// The common folder of the innermost repository that `path` is, or is in.
    pub(crate) fn enclosing(&self, path: &Path) -> Option<Rc<Path>> {
        // This is asked about every staged path, so it pays to skip the lookups.
        if self.0.is_empty() {
            return None;
        }
        let (_, directory) = self.0.enclosing(path)?;
        Some(directory.common_folder.clone())
    }

    /// Whether the repository is live, and stays a repository in the stage.
    pub(crate) fn is_on_both_sides(&self, common_folder: &Path) -> bool {
        self.get(common_folder).is_some_and(|directory| directory.presence == Presence::Both)
    }

    pub(super) fn get(&self, common_folder: &Path) -> Option<&GitDirectory> {
        self.0.get(common_folder)
    }

    pub(crate) fn common_folders(&self) -> impl Iterator<Item = &Path> {
        self.0.paths()
    }
}
