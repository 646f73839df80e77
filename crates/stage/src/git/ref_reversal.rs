//! Works out which refs a repository would have without a series of adoptions.

use std::io;
use std::path::{Path, PathBuf};

use hardpan_git::Objects;

use super::layout::{REMOTES, Role, STASH, role};
use super::record::{ReflogChange, RepositoryRecord};
use super::ref_edits::RefEdits;
use super::ref_files::{Format, RefFiles};
use super::ref_flow::holds_refs;
use super::refs::Refs;
use crate::files::Tree;
use crate::manifest::RefChange;
use crate::path_map::PathMap;

/// One live repository's refs, with the newest adoptions taken back one after another.
pub(crate) struct RefReversal {
    common_folder: PathBuf,
    format: Format,
    live_files: RefFiles,
    live: Refs,
    /// The refs that have been set back so far.
    values: PathMap<Option<Vec<u8>>>,
    stashes: Vec<Vec<u8>>,
    /// Whether an adoption could not be taken back. The older ones, which it builds on, then stay too.
    is_stuck: bool,
}

impl RefReversal {
    pub(crate) fn read(live: &Tree, common_folder: &Path) -> io::Result<Self> {
        let format = Format::read_live(common_folder)?;
        let live_files = RefFiles::read_live(live, common_folder, format)?;
        let live = Refs::parse(&live_files, common_folder, format)?;
        Ok(Self {
            common_folder: common_folder.to_owned(),
            format,
            stashes: live.reflog(&common_folder.join(STASH)),
            live_files,
            live,
            values: PathMap::default(),
            is_stuck: false,
        })
    }

    pub(crate) fn is_stuck(&self) -> bool {
        self.is_stuck
    }

    /// Takes back one adoption's `changes`, unless the user has moved one of those refs since.
    pub(crate) fn take_back(&mut self, changes: &[(&Path, &RefChange)], record: &RepositoryRecord) {
        let stash = self.common_folder.join(STASH);
        let changes: Vec<_> = changes.iter().filter(|(path, _)| self.is_work(path)).collect();
        self.is_stuck |=
            changes.iter().any(|(path, change)| self.value(path) != change.staged.as_ref());
        if self.is_stuck {
            return;
        }
        for (path, change) in changes {
            self.values.insert(*path, change.base.clone());
        }
        if let Some(ReflogChange { added, removed }) = record.reflogs.get(&stash) {
            let inverse = ReflogChange { added: removed.clone(), removed: added.clone() };
            self.stashes = inverse.applied_to(&self.stashes);
        }
    }

    /// Makes a stage's `changes`, unless one of those refs is no longer what it was changed from.
    pub(crate) fn apply(&mut self, changes: &[(&Path, &RefChange)], record: &RepositoryRecord) {
        let stash = self.common_folder.join(STASH);
        for &(path, change) in changes {
            let value = self.value(path);
            let is_base = value == change.base.as_ref() && !change.is_base_uncertain;
            if is_base && path != stash {
                self.values.insert(path, change.staged.clone());
            } else if value != change.staged.as_ref() && self.is_work(path) {
                self.is_stuck = true;
            }
        }
        if let Some(change) = record.reflogs.get(&stash) {
            self.stashes = change.applied_to(&self.stashes);
        }
    }

    /// Whether there are `changes`, and each live ref that they move has its staged commit already.
    pub(crate) fn has_commits_of(&self, changes: &[(&Path, &RefChange)]) -> bool {
        let objects = self.live_objects();
        let has_commit = |&(path, change): &(&Path, &RefChange)| {
            let commits = self.live.object_at(path).zip(change.staged_object());
            self.live.get(path) == change.staged.as_ref()
                || commits.is_some_and(|(live, staged)| objects.contains(live, staged))
        };
        !changes.is_empty() && changes.iter().filter(|(path, _)| self.is_work(path)).all(has_commit)
    }

    /// Whether `path` is a file or folder that holds refs, which [`Self::changed_files`] takes care of.
    pub(crate) fn holds_refs(&self, path: &Path) -> bool {
        holds_refs(&self.common_folder, self.format, path)
    }

    fn value(&self, path: &Path) -> Option<&Vec<u8>> {
        self.values.get(path).map_or(self.live.get(path), Option::as_ref)
    }

    /// What was fetched, and git's notes of its last command, are nobody's work. The stash has its own list.
    fn is_work(&self, path: &Path) -> bool {
        let folder = &self.common_folder;
        path != folder.join(STASH)
            && !path.starts_with(folder.join(REMOTES))
            && role(folder, path) != Role::LastCommand
    }

    fn live_objects(&self) -> Objects<'static> {
        Objects::new(self.format.hash, &self.common_folder.join("objects"), |_| None)
    }

    /// Lists the files that have to change for that, each with its new content, or `None` to delete it.
    pub(crate) fn changed_files(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let folder = &self.common_folder;
        let stash = folder.join(STASH);
        let mut reflogs = PathMap::default();
        let change = ReflogChange::between(&self.live.reflog(&stash), &self.stashes);
        if !change.is_empty() {
            reflogs.insert(stash, change);
        }
        let mut edits = RefEdits { refs: self.values.clone(), ..RefEdits::default() };
        edits.set_reflogs(folder, &reflogs, &self.live);

        let objects = self.live_objects();
        let files = edits.applied_to(&self.live_files, &self.live, folder, self.format, &objects);
        let mut changed = PathMap::default();
        for (path, _) in files.iter().chain(self.live_files.iter()) {
            if files.get(path) != self.live_files.get(path) {
                changed.insert(path, files.get(path).map(<[u8]>::to_vec));
            }
        }
        changed.iter().map(|(path, content)| (path.to_owned(), content.clone())).collect()
    }
}
