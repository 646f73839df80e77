//! Works out which refs a repository would have without a series of adoptions.

use std::io;
use std::path::{Path, PathBuf};

use hardpan_git::Objects;

use super::layout::{REMOTES, Role, STASH, role};
use super::record::{ReflogChange, RepositoryRecord};
use super::ref_edits::RefEdits;
use super::ref_files::{Format, RefFiles};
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
        let folder = &self.common_folder;
        let stash = folder.join(STASH);
        // What was fetched, and git's notes of its last command, are nobody's work.
        let is_work = |path: &Path| {
            path != stash
                && !path.starts_with(folder.join(REMOTES))
                && role(folder, path) != Role::LastCommand
        };
        let changes: Vec<_> = changes.iter().filter(|(path, _)| is_work(path)).collect();

        let value = |path| self.values.get(path).map_or(self.live.get(path), Option::as_ref);
        self.is_stuck |= changes.iter().any(|(path, change)| value(path) != change.staged.as_ref());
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

        let objects = Objects::new(self.format.hash, &folder.join("objects"), |_| None);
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
