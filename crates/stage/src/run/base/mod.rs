//! Works out what a newly staged path was changed from, and whether it is a change at all.
//!
//! An overlay does not record that, and walking the workspace before each run would cost too much.
//! So the live side is read when the run ends, and its times tell whether it moved meanwhile. A copy
//! has a snapshot, and needs no such reasoning.

mod content;

use std::io;
use std::path::{Path, PathBuf};

use super::Start;
use super::fill::Snapshot;
use super::scan::{Above, Visit};
use crate::Stage;
use crate::error::{At, Result};
use crate::files::{Digest, FileStat, Kind, Tree, could_be_same, is_same};
use crate::git::{StartingCommits, StoredId};
use crate::ignored::Ignored;
use crate::manifest::{Base, Conflict, Entry};
use crate::path_map::PathSet;

/// Marks what an overlay copied up from the live files.
const ORIGIN: &str = "user.overlay.origin";

pub(super) struct Bases<'a> {
    stage: &'a Stage,
    start: &'a Start,
    tree: &'a Tree,
    live: Tree,
    snapshot: Option<&'a Snapshot>,
    ignored: Ignored<'a>,
    commits: StartingCommits<'a>,
    has_rebooted: bool,
}

impl<'a> Bases<'a> {
    pub(super) fn new(
        stage: &'a Stage,
        start: &'a Start,
        tree: &'a Tree,
        roots: &'a PathSet,
        snapshot: Option<&'a Snapshot>,
    ) -> Result<Self> {
        let live = Tree::live().at("open", Path::new("/"))?;
        let ignored = Ignored::new(&stage.project, roots);
        Ok(Self {
            stage,
            start,
            tree,
            live,
            snapshot,
            ignored,
            commits: StartingCommits::new(&start.starting_refs, start.time),
            has_rebooted: start.boot != crate::clock::boot(),
        })
    }

    fn old(&self, path: &Path) -> Option<&Entry> {
        self.stage.manifest.entries.get(path)
    }

    fn has_moved(&self, live: &FileStat) -> bool {
        live.changed > self.start.time
    }

    pub(super) fn is_untouched_copy(&self, visit: &Visit) -> bool {
        let Some(original) = self.snapshot.and_then(|snapshot| snapshot.get(visit.path)) else {
            return false;
        };
        // What a run does to a stand-in is not done to the file that it never saw.
        original.is_stand_in
            || original.copy.zip(visit.staged).is_some_and(|(copy, staged)| {
                // Opening up a locked file changes its ctime.
                !copy.is_folder()
                    && (copy == staged
                        || copy.locked_mode().is_some() && copy.is_same_version(&staged))
            })
    }

    /// The live children of a folder that the run, or an earlier one, could see.
    pub(super) fn seen_children(&self, folder: &Path, live: &Tree) -> io::Result<Vec<PathBuf>> {
        let mut children = live.children(folder)?;
        let was_hidden = self.old(folder).is_some_and(|old| !old.is_staged_folder());
        children.retain(|child| {
            self.old(child).is_some()
                || self.snapshot.map_or(!was_hidden, |snapshot| snapshot.contains(child))
        });
        Ok(children)
    }

    /// What a folder passes down to the paths in it.
    pub(super) fn below(&self, visit: &Visit, entry: &Entry) -> Above {
        let live = match self.snapshot.and_then(|snapshot| snapshot.get(visit.path)) {
            Some(original) => Some(original.live),
            None => visit.live.ok().flatten().filter(|_| self.snapshot.is_none()),
        };
        let own = if self.old(visit.path).is_some_and(|old| !old.is_unchanged_folder()) {
            None
        } else {
            entry.base.conflict
        };
        let conflict =
            own.map(|conflict| if conflict.can_be_forced() { Conflict::Folder } else { conflict });
        let live = live.filter(FileStat::is_folder);
        let came_first = |(live, staged): (FileStat, FileStat)| {
            let appeared = if live.born > self.start.time { live.born } else { live.changed };
            appeared <= staged.born || !self.was_copied_up(visit.path)
        };
        let (conflict, spares_additions) = match visit.above.conflict {
            Some(inherited) => (Some(inherited), visit.above.spares_additions),
            None => {
                (conflict, conflict.is_some() && live.zip(visit.staged).is_some_and(came_first))
            }
        };
        Above { live, is_opaque: false, conflict, spares_additions }
    }

    /// The path's entry, and whether it is a change.
    pub(super) fn entry(&self, visit: &Visit) -> io::Result<(Entry, bool)> {
        let (path, old) = (visit.path, self.old(visit.path));
        let is_folder = visit.staged.is_some_and(|staged| staged.is_folder());
        // The live folder may only be elsewhere for a moment.
        if let Some(old) =
            old.filter(|old| old.is_unchanged_folder() && is_folder && visit.live == Ok(None))
        {
            return Ok((old.clone(), true));
        }
        let kept = old.filter(|old| !old.is_unchanged_folder()).map(|old| old.base.clone());
        let is_fresh = kept.is_none();
        let mut entry =
            Entry { staged: visit.staged, base: kept.unwrap_or_else(|| self.fresh_base(visit)) };
        if let (Some(staged), Some(base)) = (&mut entry.staged, entry.base.stat)
            && staged.is_folder()
            && base.is_folder()
        {
            let unchanged = old.filter(|old| old.is_unchanged_folder()).and_then(|old| old.staged);
            // The folder's mode in the stage is only as new as the run that first passed through it.
            if unchanged.is_some_and(|old| old.mode == staged.mode)
                || is_fresh && entry.base.conflict.is_some()
            {
                staged.mode = base.mode;
            }
            *staged = FileStat { mode: staged.mode, ..base };
            return Ok((entry, true));
        }
        let live = visit.live.ok().flatten();
        let is_ignored = self
            .ignored
            .top(path, entry.staged.or(live).is_some_and(|stat| stat.is_folder()))
            .is_some();
        if is_fresh
            && let Some(staged) = entry.staged
            && let Some((stat, content)) = self.index_at_start(path)?
        {
            let digest = Some(Digest::of_bytes(path, &content));
            entry.base = Base { stat: Some(stat), digest, conflict: None, ..entry.base };
            if self.matches_base(path, &staged, &entry.base)? {
                return Ok((entry, false));
            }
            let content = self.with_live_changes_seen(path, &stat, content)?;
            entry.base.digest = Some(Digest::of_bytes(path, &content));
            self.save(&entry.base, &content)?;
        }
        let is_change = match (entry.staged, live) {
            (None, None)
                if is_fresh
                    && !path.parent().is_some_and(|parent| self.live.has_folder(parent)) =>
            {
                // What the run deleted may come back with its folder.
                entry.base.conflict.get_or_insert(Conflict::Folder);
                true
            }
            (None, None) => visit.live.is_err() || !is_fresh && entry.base.stat.is_some(),
            (None, Some(_)) => entry.base.stat.is_some(),
            // Build tools go by times, so in their trees a newer time is a change.
            (Some(staged), Some(live)) if is_ignored && staged.modified != live.modified => true,
            (Some(staged), Some(live))
                if is_same(path, (self.tree, &staged), (&self.live, &live))? =>
            {
                false
            }
            (Some(staged), _) => {
                entry.base.conflict.is_some() || !self.matches_base(path, &staged, &entry.base)?
            }
        };
        if is_change && is_fresh && !is_ignored {
            entry.base.commit =
                self.starting_commit(path).filter(|_| !entry.is_staged_folder()).map(StoredId);
            if entry.base.digest.is_none() {
                self.add_content(path, &mut entry, live)?;
            }
        }
        let is_rewritten = entry.staged.is_some_and(|staged| staged.kind == Kind::File)
            && old
                .and_then(|old| old.staged)
                .zip(entry.staged)
                .is_none_or(|(old, new)| !old.is_same_version(&new));
        if self.has_rebooted && is_rewritten {
            entry.base.conflict = Some(Conflict::Torn);
        }
        Ok((entry, is_change))
    }

    fn fresh_base(&self, visit: &Visit) -> Base {
        let Visit { path, above, .. } = *visit;
        let parent = above.live.map(|folder| folder.identity());
        // The run cannot have seen what was put, live, in a folder that an earlier one had deleted.
        if self
            .stage
            .manifest
            .entries
            .enclosing(path)
            .is_some_and(|(_, old)| !old.is_staged_folder())
        {
            return Base { parent, ..Base::default() };
        }
        if let Some(snapshot) = self.snapshot {
            return Base {
                stat: snapshot.get(path).map(|original| original.live),
                parent,
                ..Base::default()
            };
        }
        let conflict = match visit.live {
            Err(conflict) => Some(conflict),
            Ok(None) if above.spares_additions => None,
            Ok(_) if above.conflict.is_some() => above.conflict,
            Ok(None) => self.was_deleted_meanwhile(visit).then_some(Conflict::Deleted),
            Ok(Some(live)) if !self.has_moved(&live) => None,
            Ok(Some(live))
                if visit.staged.is_none() && above.is_opaque && live.born > self.start.time =>
            {
                Some(Conflict::Unseen)
            }
            Ok(Some(live)) if live.is_folder() => {
                self.was_swapped_meanwhile(visit, &live).then_some(Conflict::Changed)
            }
            Ok(Some(_)) => Some(Conflict::Changed),
        };
        Base { stat: visit.live.ok().flatten(), parent, conflict, ..Base::default() }
    }

    fn was_copied_up(&self, path: &Path) -> bool {
        self.old(path).is_some() || self.tree.has_attribute(path, ORIGIN, None)
    }

    fn was_deleted_meanwhile(&self, visit: &Visit) -> bool {
        let is_tracked =
            || self.ignored.working_tree(visit.path).is_some_and(|tree| tree.tracks(visit.path));
        // Deleting it would have changed its folder.
        visit.staged.is_some()
            && visit.above.live.is_some_and(|folder| self.has_moved(&folder))
            && (self.was_copied_up(visit.path) || is_tracked())
    }

    /// Adding or removing a child moves both of a folder's times. A rename or chmod moves only ctime.
    fn was_swapped_meanwhile(&self, visit: &Visit, live: &FileStat) -> bool {
        match live.born > self.start.time {
            // Both sides may simply have made the same new folder.
            true => {
                !visit.staged.is_some_and(|staged| staged.is_folder())
                    || self.was_copied_up(visit.path)
            }
            false => live.changed != live.modified,
        }
    }

    /// Whether a run has put back what the path first held.
    fn matches_base(&self, path: &Path, staged: &FileStat, base: &Base) -> io::Result<bool> {
        Ok(match base.stat.zip(base.digest) {
            Some((stat, digest)) if could_be_same(path, staged, &stat) => {
                Digest::of(self.tree, path, staged)? == digest
            }
            _ => false,
        })
    }
}
