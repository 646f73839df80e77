//! Finds the content that a staged file and its live one both descend from, for merges and diffs.
//!
//! Content that cannot be read is done without. That is safe: a change without it is never merged, and
//! is in conflict as soon as the live file's `stat` differs.

use std::ffi::OsStr;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hardpan_git::{Index, ObjectId, Objects, Repository};
use hardpan_host::LARGE_FILE;

use super::base::BaseFinder;
use crate::files::{Digest, FileStat, Kind, Tree, as_joined_index, is_named_as_index};
use crate::manifest::{Conflict, Entry};
use crate::text::{self, LARGEST_TEXT, is_text};

/// Past this size, a live file that was only touched counts as changed.
pub(crate) const LARGEST_DIGESTED: u64 = 64 << 20;

/// The workspace's git index, as it was when the run began.
pub(super) struct StartingIndex {
    pub(super) stat: FileStat,
    pub(super) content: Vec<u8>,
}

impl BaseFinder<'_> {
    /// Reads the index that the run started from, if `path` is that index and it was held open.
    pub(super) fn starting_index(&self, path: &Path) -> io::Result<Option<StartingIndex>> {
        let Some(index) = &self.start.index else { return Ok(None) };
        if index.path != path {
            return Ok(None);
        }

        let mut file = &index.file;
        let mut content = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut content)?;
        let stat = FileStat::of(file, OsStr::new(""))?;
        Ok(Some(StartingIndex { stat, content }))
    }

    /// Returns the starting index, with the live changes since that the run's own index has too.
    ///
    /// The run has only seen those, so they must not come back if they are undone live.
    pub(super) fn index_with_live_changes_seen(
        &self,
        path: &Path,
        start: StartingIndex,
    ) -> io::Result<Vec<u8>> {
        // A run on a copy sees no live change.
        if self.snapshot.is_some() {
            return Ok(start.content);
        }
        if self.live.stat(path)?.is_none_or(|live| live.is_same_version(&start.stat)) {
            return Ok(start.content);
        }

        let read = |tree: &Tree| self.parse_index(path, &tree.read_if_readable(path, LARGE_FILE)?);
        if let Some(base) = self.parse_index(path, &start.content)
            && let Some(staged) = read(self.tree)
            && let Some(live) = read(&self.live)
            && let Some(content) = base.with_shared_changes(&staged, &live)
        {
            return Ok(content);
        }
        Ok(start.content)
    }

    fn parse_index(&self, path: &Path, content: &[u8]) -> Option<Index> {
        as_joined_index(path, content, &[&self.live, self.tree])
    }

    /// Whether the run's file at `path` is an index that says what the index `other` does, although their
    /// digests differ. Either may be split, and the run's may have been told to skip files.
    pub(super) fn is_same_index(&self, path: &Path, other: &[u8]) -> bool {
        let Some(other) = self.parse_index(path, other) else { return false };
        let content = self.tree.read_if_readable(path, LARGE_FILE).unwrap_or_default();
        let Some(own) = self.parse_index(path, &content) else { return false };
        if own.is_split() || other.is_split() {
            return false;
        }

        let repository = self.stage.project.repository.as_ref();
        let Some(repository) = repository.filter(|own| own.git_folder.join("index") == path) else {
            return own == other;
        };
        own.differences(&other).into_iter().all(|name| {
            self.start.skipped.contains(&repository.worktree.join(OsStr::from_bytes(name)))
                && own.is_skipped(name)
                && own.entry(name) == other.entry(name)
        })
    }

    /// Returns the commit that the working tree of `path` had checked out when the run began.
    pub(super) fn starting_commit(&self, path: &Path) -> Option<ObjectId> {
        // Nothing needs it for a run whose writes are dropped. A stored start does not say whether they
        // are kept, but only one whose writes are has refs.
        if !self.start.is_kept && self.start.starting_refs.is_empty() {
            return None;
        }
        self.commits.of_path(path, &self.ignored)
    }

    /// Records the base's content, so that a later live edit can be told from a touch, and merged.
    pub(super) fn add_base_content(
        &self,
        path: &Path,
        entry: &mut Entry,
        live: Option<FileStat>,
    ) -> io::Result<()> {
        let Some(base) = entry.base.stat else { return Ok(()) };
        if !matches!(base.kind, Kind::File | Kind::Link) {
            return Ok(());
        }

        let is_edit = base.is_file() && entry.is_staged_file();
        let is_base_live = entry.base.conflict.is_none() && live == Some(base);
        let content = if is_edit { self.base_content(path, &base, is_base_live) } else { None };

        if let Some(content) = content {
            let digest = Digest::of_bytes(path, &content);
            entry.base.digest = Some(digest);
            if is_text(&content) || is_named_as_index(path) {
                self.stage.save_base(digest, &content)?;
            }
        } else if is_base_live && base.size <= LARGEST_DIGESTED {
            entry.base.digest = Digest::of(&self.live, path, &base).ok();
        }

        // A digest lets a live file with that content pass as the base, so it must be the base's own.
        // But the file may have been saved while it was being read, and git's version is not this file's.
        if entry.base.conflict.is_none()
            && self.live.stat(path)? != Some(base)
            && entry.base.digest.is_some()
        {
            entry.base.conflict = Some(Conflict::Changed);
            if is_base_live {
                entry.base.digest = None;
            }
        }
        Ok(())
    }

    /// Reads what an edited file was made from: the live file if that still is the `base`, or else git's version.
    fn base_content(&self, path: &Path, base: &FileStat, is_base_live: bool) -> Option<Vec<u8>> {
        if !is_base_live {
            let old = self.version_in_git(path)?;
            return Some(self.with_live_edits_seen(path, old));
        }
        if base.size > LARGEST_TEXT {
            return None;
        }
        self.live.read_if_readable(path, LARGEST_TEXT)
    }

    /// Adds to `old` the live edits that the run's version has too.
    ///
    /// The run has only seen those, so they must not come back if they are undone live.
    fn with_live_edits_seen(&self, path: &Path, old: Vec<u8>) -> Vec<u8> {
        let live = self.live.read_if_readable(path, LARGEST_TEXT);
        let staged = self.tree.read_if_readable(path, LARGEST_TEXT);
        match (live, staged) {
            (Some(live), Some(staged)) => text::with_shared_changes(&old, &live, &staged),
            // Then they cannot be merged either.
            _ => old,
        }
    }

    /// Reads the version of `path` that git had before the run, which both sides descend from.
    fn version_in_git(&self, path: &Path) -> Option<Vec<u8>> {
        // The run has been given a later one.
        if self.baseline.paths.contains(path) {
            return None;
        }
        let working_tree = self.ignored.working_tree(path)?;
        let repository = working_tree.repository.as_ref()?;
        let name = working_tree.name_of(path).as_os_str().as_bytes();
        let (indexed, indexed_at) = working_tree.index()?.last_seen(name)?;
        let objects =
            Objects::new(indexed.kind(), &repository.common_folder.join("objects"), |_| None);

        let mut id = indexed;
        if indexed_at.as_nanos() as i64 > self.start.time {
            // Git has written this entry since. If that was for newer work, the base is in the commit that
            // the run began on. Otherwise git has thrown away edits that the run may have built on.
            let starting_commit = self.starting_commit(path)?;
            let is_newer_work = self.was_stored_since_start(repository, indexed)?
                || self.has_committed_since(repository, &objects, starting_commit);
            id = objects.entry_at(starting_commit, name)?.id;
            if !is_newer_work || id == indexed {
                return None;
            }
        }
        let blob = objects.blob(&id).filter(|content| content.len() as u64 <= LARGEST_TEXT)?;

        // Git may store the file with other line endings than both sides have it with.
        let live = self.live.read_if_readable(path, LARGEST_TEXT).unwrap_or_default();
        let staged = self.tree.read_if_readable(path, LARGEST_TEXT).unwrap_or_default();
        Some(working_tree.conversion(path).to_file(blob, &[&live, &staged]))
    }

    /// Whether `git add` has stored this blob since the run began. Returns `None` if that cannot be told.
    fn was_stored_since_start(&self, repository: &Repository, blob: ObjectId) -> Option<bool> {
        let hex = blob.to_string();
        let (folder, name) = hex.split_at(2);
        let loose = repository.common_folder.join("objects").join(folder).join(name);
        let stat = self.live.stat(&loose).ok()?;
        Some(stat.is_some_and(|stat| self.has_changed_since_start(&stat)))
    }

    /// Whether the live working tree has moved on to a descendant of `commit`.
    fn has_committed_since(
        &self,
        repository: &Repository,
        objects: &Objects,
        commit: ObjectId,
    ) -> bool {
        let now = self.commits.now(&repository.common_folder, &repository.git_folder);
        now.is_some_and(|now| now != commit && objects.contains(now, commit))
    }
}
