//! Finds the content that a staged file and its live one both descend from, for merges and diffs.

use std::io::{self, Read, Seek};
use std::path::Path;

use hardpan_git::{ObjectId, Objects};
use hardpan_host::LARGE_FILE;

use super::Bases;
use crate::files::{Digest, FileStat, Kind, Tree, as_index};
use crate::manifest::{Base, Conflict, Entry};
use crate::text;
use crate::text::LARGEST_TEXT;
use crate::text::is_text;

/// Past this, a live file that was only touched counts as changed.
const LARGEST_DIGESTED: u64 = 64 << 20;

impl Bases<'_> {
    pub(super) fn index_at_start(&self, path: &Path) -> io::Result<Option<(FileStat, Vec<u8>)>> {
        let Some((_, mut file)) =
            self.start.index.as_ref().map(|(at, file)| (at, file)).filter(|(at, _)| *at == path)
        else {
            return Ok(None);
        };
        let mut content = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut content)?;
        Ok(Some((FileStat::of(file, "".as_ref())?, content)))
    }

    /// The index that the run started from, with the live changes since that the run's own has too.
    /// The run has only seen those, so they must not come back if they are undone live.
    pub(super) fn with_live_changes_seen(
        &self,
        path: &Path,
        stat: &FileStat,
        start: Vec<u8>,
    ) -> io::Result<Vec<u8>> {
        if self.snapshot.is_some()
            || self.live.stat(path)?.is_none_or(|live| live.is_same_version(stat))
        {
            return Ok(start);
        }
        let read = |tree: &Tree| as_index(path, &tree.read(path, LARGE_FILE).ok()??);
        let seen =
            || as_index(path, &start)?.with_shared_changes(&read(self.tree)?, &read(&self.live)?);
        Ok(seen().unwrap_or(start))
    }

    pub(super) fn starting_commit(&self, path: &Path) -> Option<ObjectId> {
        let tree = self
            .ignored
            .working_tree(path)
            .filter(|_| self.start.is_kept || !self.start.starting_refs.is_empty())?;
        let repository = tree.repository.as_ref()?;
        self.commits.of(&repository.common_folder, &repository.git_folder)
    }

    /// Records the base's content, so that a later live edit can be told from a touch, and merged.
    pub(super) fn add_content(
        &self,
        path: &Path,
        entry: &mut Entry,
        live: Option<FileStat>,
    ) -> io::Result<()> {
        let Some(stat) =
            entry.base.stat.filter(|stat| matches!(stat.kind, Kind::File | Kind::Link))
        else {
            return Ok(());
        };
        let is_edit =
            stat.kind == Kind::File && entry.staged.is_some_and(|staged| staged.kind == Kind::File);
        let is_current = entry.base.conflict.is_none() && live == Some(stat);
        let content = match is_current {
            true if is_edit && stat.size <= LARGEST_TEXT => {
                self.live.read(path, LARGEST_TEXT).ok().flatten()
            }
            false if is_edit => {
                self.version_in_git(path).map(|old| self.with_live_edits_seen(path, old))
            }
            _ => None,
        };
        if let Some(content) = content {
            entry.base.digest = Some(Digest::of_bytes(path, &content));
            if is_text(&content) || path.ends_with("index") {
                self.save(&entry.base, &content)?;
            }
        } else if is_current && stat.size <= LARGEST_DIGESTED {
            entry.base.digest = Digest::of(&self.live, path, &stat).ok();
        }
        // The file may have been saved while it was being read, and git's version is not this file's.
        if entry.base.conflict.is_none()
            && self.live.stat(path)? != Some(stat)
            && entry.base.digest.is_some()
        {
            entry.base.conflict = Some(Conflict::Changed);
            entry.base.digest = entry.base.digest.filter(|_| !is_current);
        }
        Ok(())
    }

    /// Adds the live edits that the run's version has too. The run has only seen those, so they must
    /// not come back if they are undone live.
    fn with_live_edits_seen(&self, path: &Path, old: Vec<u8>) -> Vec<u8> {
        let read = |tree: &Tree| tree.read(path, LARGEST_TEXT).ok()?;
        match read(&self.live).zip(read(self.tree)) {
            Some((live, staged)) => text::with_shared_changes(&old, &live, &staged),
            // Then they cannot be merged either.
            None => old,
        }
    }

    /// The version that git had before the run, which both sides descend from.
    fn version_in_git(&self, path: &Path) -> Option<Vec<u8>> {
        let tree = self.ignored.working_tree(path)?;
        let (index, name) = tree.index_for(path)?;
        let (mut id, seen) = index.last_seen(name)?;
        let repository = tree.repository.as_ref()?;
        let store = repository.common_folder.join("objects");
        let objects = Objects::new(id.kind(), &store, |_| None);
        if seen.as_nanos() as i64 > self.start.time {
            // Git has written this entry since: for `git add`, which stores the content too, or for a
            // later commit. Otherwise it has thrown away edits that the run may have built on.
            let first = self.starting_commit(path)?;
            let hex = id.to_string();
            let stored = self.live.stat(&store.join(&hex[..2]).join(&hex[2..])).ok()?;
            let is_later = |now| now != first && objects.contains(now, first);
            let is_new = stored.is_some_and(|stored| self.has_moved(&stored))
                || self
                    .commits
                    .now(&repository.common_folder, &repository.git_folder)
                    .is_some_and(is_later);
            id = objects.entry_at(first, name).filter(|old| is_new && old.id != id)?.id;
        }
        objects.blob(&id).filter(|content| content.len() as u64 <= LARGEST_TEXT)
    }

    pub(super) fn save(&self, base: &Base, content: &[u8]) -> io::Result<()> {
        match base.digest {
            Some(digest) if !self.stage.is_running => self.stage.save_base(digest, content),
            _ => Ok(()),
        }
    }
}
