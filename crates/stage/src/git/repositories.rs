//! Finds the git directories that a manifest passes through.

use std::cell::OnceCell;
use std::io;
use std::path::Path;
use std::rc::Rc;

use hardpan_git::has_git_shape;

use super::refs::Refs;
use crate::path_map::PathMap;
use crate::stage::StagedView;

/// Which sides have a git directory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Presence {
    Both,
    New,
    Deleted,
}

/// The git directories that a manifest passes through.
pub(crate) struct Repositories(pub(super) PathMap<Found>);

pub(super) struct Found {
    folder: Rc<Path>,
    pub(super) presence: Presence,
    /// Read once, so that every check of an adoption is against the same refs.
    pub(super) live_refs: OnceCell<(Refs, io::Result<()>)>,
}

impl Repositories {
    pub(crate) fn find(staged: &StagedView) -> Self {
        let mut found = PathMap::<Found>::default();
        for (path, entry) in staged.manifest.entries.iter() {
            // A new folder counts only under git's own names, or a run could fold any folder out of
            // the review by adding three names to it.
            let is_named = || {
                path.ends_with(".git")
                    || found
                        .enclosing(path)
                        .is_some_and(|(top, _)| path.starts_with(top.join("modules")))
            };
            let is_live =
                entry.was_folder() && has_git_shape(|name| staged.live.has(&path.join(name)));
            let presence = match entry.is_staged_folder() {
                true if is_live => Presence::Both,
                true if is_named()
                    && has_git_shape(|name| staged.stat(&path.join(name)).is_some()) =>
                {
                    Presence::New
                }
                false if is_live => Presence::Deleted,
                _ => continue,
            };
            let is_worktree = found
                .enclosing(path)
                .is_some_and(|(top, _)| path.parent() == Some(&top.join("worktrees")));
            if !is_worktree {
                found.insert(
                    path,
                    Found { folder: path.into(), presence, live_refs: OnceCell::new() },
                );
            }
        }
        Self(found)
    }

    pub(crate) fn enclosing(&self, path: &Path) -> Option<Rc<Path>> {
        (!self.0.is_empty()).then(|| self.0.enclosing(path))?.map(|(_, found)| found.folder.clone())
    }

    pub(crate) fn is_on_both_sides(&self, folder: &Path) -> bool {
        self.0.get(folder).is_some_and(|found| found.presence == Presence::Both)
    }

    pub(super) fn with(&self, wanted: Presence) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(move |(_, found)| found.presence == wanted).map(|(path, _)| path)
    }
}
