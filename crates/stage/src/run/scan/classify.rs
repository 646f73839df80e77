//! Decides whether what a run left at a path is a change, and makes the path's entry.
//!
//! An upper layer has more than changes: opening a file for writing copies it up, with every folder
//! above it, and a run may put back what it or an earlier run had changed.

use std::io;
use std::path::Path;

use hardpan_host::LARGE_FILE;

use super::base::BaseFinder;
use super::content::StartingIndex;
use super::visit::{Live, Visit};
use crate::files::{Digest, FileStat, TreeFile, could_be_same, is_named_as_index, is_same};
use crate::git::StoredId;
use crate::manifest::{Conflict, Entry};

/// What a scan makes of one path.
pub(super) struct Classified {
    pub(super) entry: Entry,
    /// Whether the entry belongs in the manifest.
    pub(super) is_change: bool,
}

impl BaseFinder<'_> {
    pub(super) fn classify(&self, visit: &Visit) -> io::Result<Classified> {
        let path = visit.path;

        // The live folder may only be elsewhere for a moment, so this does not become a new one.
        if let Some(earlier) = self.earlier(path)
            && earlier.is_unchanged_folder()
            && visit.is_staged_folder()
            && visit.live == Live::Absent
        {
            return Ok(Classified { entry: earlier.clone(), is_change: true });
        }

        if let Some(earlier) = self.unchanged_entry(visit) {
            return Ok(Classified { entry: earlier.clone(), is_change: true });
        }

        // A path keeps the base of the first run that changed it, until a live version flows in.
        let given_base = self.given_base(visit);
        let is_given = given_base.is_some();
        let known_base = given_base.or_else(|| Some(self.earlier_change(path)?.base.clone()));
        let is_first = known_base.is_none();
        let base = known_base.unwrap_or_else(|| self.first_base(visit));
        let mut entry = Entry { staged: visit.staged, base };

        if let (Some(staged), Some(base)) = (entry.staged, entry.base.stat)
            && staged.is_folder()
            && base.is_folder()
        {
            // Only its mode can be a change, so the rest of its `stat` is the base's.
            let has_own_mode = self.has_set_folder_mode(path, &staged, &entry, is_first);
            let mode = if has_own_mode { staged.mode } else { base.mode };
            entry.staged = Some(FileStat { mode, ..base });
            return Ok(Classified { entry, is_change: true });
        }

        let live = visit.live.stat();
        let is_folder = entry.staged.or(live).is_some_and(|stat| stat.is_folder());
        let is_ignored = self.ignored.top(path, is_folder).is_some();

        if is_first
            && entry.staged.is_some()
            && let Some(index) = self.starting_index(path)?
        {
            let is_change = self.base_on_starting_index(path, &mut entry, index)?;
            if !is_change {
                return Ok(Classified { entry, is_change });
            }
        }

        // What the run deleted may come back with its folder.
        let is_folder_away = (is_first || is_given)
            && entry.staged.is_none()
            && live.is_none()
            && !self.live.has_parent_folder(path);
        if is_folder_away {
            entry.base.conflict.get_or_insert(Conflict::Folder);
        }
        let is_change =
            is_folder_away || self.is_change(visit, &entry, is_first || is_given, is_ignored)?;

        // A staged folder has no history, and needs one once it is deleted or replaced.
        let was_folder = self.earlier(path).is_some_and(Entry::is_staged_folder);
        let lacks_history = is_first || ((is_given || was_folder) && entry.base.commit.is_none());
        // Ignored trees are large, and are not merged.
        if is_change && lacks_history && !is_ignored {
            self.add_history(path, &mut entry, live)?;
        }
        if self.has_rebooted && self.was_written_by_this_run(path, &entry) {
            entry.base.conflict = Some(Conflict::Torn);
        }
        Ok(Classified { entry, is_change })
    }

    /// Returns an earlier run's entry if neither side has changed since, so that no content is compared again.
    fn unchanged_entry(&self, visit: &Visit) -> Option<&Entry> {
        let earlier = self.earlier_change(visit.path)?;
        let (before, now) = (earlier.staged?, visit.staged?);
        // Moving a folder to the lower layer and back changes its ctime, and that of its parent.
        let is_staged_same =
            if now.is_folder() { before.is_same_version(&now) } else { before == now };
        let is_live_same = visit.live == earlier.base.stat.map_or(Live::Absent, Live::Present);
        let is_given = self.baseline.paths.contains(visit.path);
        // Whether an index is a change also depends on the files that this run was to skip.
        let is_index = is_named_as_index(visit.path);
        (is_staged_same && is_live_same && !is_given && !is_index).then_some(earlier)
    }

    /// Whether a run chose the mode of a `staged` folder that is live too, rather than copying it up.
    fn has_set_folder_mode(
        &self,
        path: &Path,
        staged: &FileStat,
        entry: &Entry,
        is_first: bool,
    ) -> bool {
        // The folder's mode in the stage is only as new as the run that first passed through it.
        if let Some(earlier) = self.earlier(path)
            && earlier.is_unchanged_folder()
            && earlier.staged.is_some_and(|earlier| earlier.mode == staged.mode)
        {
            return false;
        }
        // If the live folder moved during the run, a difference may be that side's doing.
        !(is_first && entry.base.conflict.is_some())
    }

    /// Makes the git index that the run started from the base of `entry`. Returns whether the run changed it.
    fn base_on_starting_index(
        &self,
        path: &Path,
        entry: &mut Entry,
        index: StartingIndex,
    ) -> io::Result<bool> {
        // This is known to be what the run found, whatever has happened to the live index since.
        entry.base.stat = Some(index.stat);
        entry.base.digest = Some(Digest::of_bytes(path, &index.content));
        entry.base.conflict = None;
        let has_same_mode = entry.staged.is_some_and(|staged| staged.mode == index.stat.mode);
        if self.matches_base(path, entry)?
            || (has_same_mode && self.is_same_index(path, &index.content))
        {
            return Ok(false);
        }

        let content = self.index_with_live_changes_seen(path, index)?;
        let digest = Digest::of_bytes(path, &content);
        entry.base.digest = Some(digest);
        self.stage.save_base(digest, &content)?;
        Ok(true)
    }

    fn is_change(
        &self,
        visit: &Visit,
        entry: &Entry,
        has_base_from_this_run: bool,
        is_ignored: bool,
    ) -> io::Result<bool> {
        let had_base = entry.base.stat.is_some();
        let Some(staged) = entry.staged else {
            return Ok(match visit.live {
                Live::Present(_) => had_base,
                // An earlier deletion stays, since the live path may only be away for a while.
                Live::Absent => had_base && !has_base_from_this_run,
                Live::Unreadable => true,
            });
        };

        if let Live::Present(live) = visit.live {
            // Build tools go by times, so in their trees a newer time is a change.
            if is_ignored && staged.modified != live.modified {
                return Ok(true);
            }
            let may_be_index = is_named_as_index(visit.path)
                && staged.is_file()
                && live.is_file()
                && staged.mode == live.mode;
            let staged = TreeFile { tree: self.tree, stat: staged };
            let live = TreeFile { tree: &self.live, stat: live };
            if is_same(visit.path, staged, live)? {
                return Ok(false);
            }
            if may_be_index
                && let Some(content) = self.live.read_if_readable(visit.path, LARGE_FILE)
                && self.is_same_index(visit.path, &content)
            {
                return Ok(false);
            }
        }
        Ok(entry.base.conflict.is_some() || !self.matches_base(visit.path, entry)?)
    }

    /// Whether a run has put back what the path first held.
    fn matches_base(&self, path: &Path, entry: &Entry) -> io::Result<bool> {
        let (Some(staged), Some(base), Some(digest)) =
            (entry.staged, entry.base.stat, entry.base.digest)
        else {
            return Ok(false);
        };
        Ok(could_be_same(path, &staged, &base) && Digest::of(self.tree, path, &staged)? == digest)
    }

    /// Adds to a new change the commit and the content that it was made from.
    fn add_history(
        &self,
        path: &Path,
        entry: &mut Entry,
        live: Option<FileStat>,
    ) -> io::Result<()> {
        if !entry.is_staged_folder() {
            entry.base.commit = self.starting_commit(path).map(StoredId);
        }
        if entry.base.digest.is_none() {
            self.add_base_content(path, entry, live)?;
        }
        Ok(())
    }

    /// Whether `entry` has a regular file other than the one that the last run left, which was synced.
    fn was_written_by_this_run(&self, path: &Path, entry: &Entry) -> bool {
        let Some(staged) = entry.staged.filter(FileStat::is_file) else { return false };
        let earlier = self.earlier(path).and_then(|earlier| earlier.staged);
        earlier.is_none_or(|earlier| !earlier.is_same_version(&staged))
    }
}
