//! Works out what a newly staged path was changed from.
//!
//! An overlay does not record that, and walking the workspace before each run would cost too much.
//! So the live side is read when the run ends, and its times tell whether it moved meanwhile. A copy
//! has a snapshot, and needs no such reasoning.

use std::io;
use std::path::{Path, PathBuf};

use super::visit::{Live, Parent, Visit};
use crate::baseline::Baseline;
use crate::error::Result;
use crate::files::{FileStat, Tree, open_live};
use crate::git::StartingCommits;
use crate::ignored::Ignored;
use crate::manifest::{Base, Conflict, Entry};
use crate::path_map::PathSet;
use crate::run::copy::Snapshot;
use crate::run::start::Start;
use crate::run::state::RunState;
use crate::stage::Stage;
use crate::{clock, overlay};

/// All that is known of the live files as one run found them.
pub(super) struct BaseFinder<'a> {
    /// The stage, with its manifest from before the run.
    pub(super) stage: &'a Stage,
    pub(super) start: &'a Start,
    /// What the run left.
    pub(super) tree: &'a Tree,
    pub(super) live: Tree,
    /// What was copied for the run, or `None` if it had an overlay.
    pub(super) snapshot: Option<&'a Snapshot>,
    /// What the run has been given since its start.
    pub(super) baseline: &'a Baseline,
    pub(super) ignored: Ignored<'a>,
    pub(super) commits: StartingCommits<'a>,
    /// The name under which the flow builds a file.
    draft_name: String,
    /// Whether the machine has stopped since the run began.
    pub(super) has_rebooted: bool,
}

impl<'a> BaseFinder<'a> {
    pub(super) fn new(
        stage: &'a Stage,
        state: &'a RunState,
        tree: &'a Tree,
        roots: &'a PathSet,
    ) -> Result<Self> {
        let start = &state.start;
        Ok(Self {
            stage,
            start,
            tree,
            live: open_live()?,
            snapshot: state.snapshot.as_ref(),
            baseline: state.baseline(),
            ignored: Ignored::new(&stage.project, roots, &start.envelopes),
            commits: StartingCommits::new(&start.starting_refs, start.time),
            draft_name: start.draft_name(),
            has_rebooted: start.boot_id != clock::boot_id(),
        })
    }

    /// Returns the entry that `path` had before the run.
    pub(super) fn earlier(&self, path: &Path) -> Option<&Entry> {
        self.stage.manifest.entries.get(path)
    }

    /// Returns the change that an earlier run made at `path`.
    pub(super) fn earlier_change(&self, path: &Path) -> Option<&Entry> {
        self.earlier(path).filter(|entry| !entry.is_unchanged_folder())
    }

    /// Whether a live path has changed since the run began. This goes by ctime, which cannot be set back.
    pub(super) fn has_changed_since_start(&self, live: &FileStat) -> bool {
        live.changed > self.start.time
    }

    fn was_born_since_start(&self, live: &FileStat) -> bool {
        live.born > self.start.time
    }

    /// Whether the path is hardpan's own copy of a live one, with nothing of the run's in it.
    pub(super) fn is_untouched_copy(&self, visit: &Visit) -> bool {
        if let Some(given) = self.baseline.paths.get(visit.path) {
            return given.is_untouched(visit.staged);
        }
        // A kill can leave the flow's next file behind.
        if visit.path.ends_with(&self.draft_name) {
            return true;
        }
        let Some(snapshot) = self.snapshot else { return false };
        let Some(original) = snapshot.get(visit.path) else { return false };

        // What a run does to a placeholder is not done to the file that it never saw.
        if original.is_placeholder {
            return true;
        }

        let (Some(copy), Some(staged)) = (original.copy, visit.staged) else { return false };
        // A folder's own `stat` does not show a write to a file in it.
        if copy.is_folder() {
            return false;
        }
        copy.is_untouched(&staged)
    }

    /// Lists the live children of a folder that this run, or an earlier one, could see.
    pub(super) fn children_seen_by_runs(
        &self,
        folder: &Path,
        as_parent: Parent,
        live: &Tree,
    ) -> io::Result<Vec<PathBuf>> {
        let was_hidden = self.earlier(folder).is_some_and(|earlier| !earlier.is_staged_folder());
        let was_shown = |child: &Path| match (self.baseline.paths.get(child), self.snapshot) {
            (Some(given), _) => given.base.stat.is_some(),
            (None, Some(snapshot)) => snapshot.contains(child),
            (None, None) => !was_hidden && !as_parent.is_complete,
        };

        let mut children = live.children(folder)?;
        children.retain(|child| self.earlier(child).is_some() || was_shown(child));
        Ok(children)
    }

    /// Returns what a visited path passes down to the paths in it, but for whether it is opaque.
    pub(super) fn as_parent(&self, visit: &Visit, entry: &Entry) -> Parent {
        let given = self.baseline.paths.get(visit.path);
        let live = match (given, self.snapshot) {
            (Some(given), _) => given.base.stat,
            (None, Some(snapshot)) => snapshot.get(visit.path).map(|original| original.live),
            (None, None) => visit.live.stat(),
        };
        let live = live.filter(FileStat::is_folder);
        let is_complete = visit.parent.is_complete || given.is_some_and(|given| given.is_complete);
        let mut parent = Parent { live, is_complete, ..Parent::default() };

        if visit.parent.conflict.is_some() {
            parent.conflict = visit.parent.conflict;
            parent.spares_additions = visit.parent.spares_additions;
        } else if let Some(conflict) = entry.base.conflict
            && self.earlier_change(visit.path).is_none()
        {
            // A conflict that cannot be forced must not become one that can.
            parent.conflict =
                Some(if conflict.can_be_forced() { Conflict::Folder } else { conflict });
            parent.spares_additions =
                live.is_some_and(|live| self.appeared_before_write(visit, &live));
        }
        parent
    }

    /// Whether the `live` folder was in its place before the run first wrote there.
    fn appeared_before_write(&self, visit: &Visit, live: &FileStat) -> bool {
        let Some(staged) = visit.staged else { return false };
        // An older folder got there by a rename, which set its ctime.
        let appeared = if self.was_born_since_start(live) { live.born } else { live.changed };
        appeared <= staged.born || !self.was_copied_up(visit.path)
    }

    /// Returns the base of a path that has flowed in, or that was noted when the run first wrote it.
    pub(super) fn given_base(&self, visit: &Visit) -> Option<Base> {
        let given = self.baseline.paths.get(visit.path)?;
        let parent = visit.parent.live.map(|folder| folder.identity());
        Some(Base { parent, ..given.base.clone() })
    }

    /// Returns the base of a path that no earlier run has changed, without its content.
    pub(super) fn first_base(&self, visit: &Visit) -> Base {
        let mut base = Base::default();
        if let Some(folder) = visit.parent.live {
            base.parent = Some(folder.identity());
        }

        // The run cannot have seen what was put, live, in a folder that an earlier one had deleted.
        if self.stage.manifest.hides_folder(visit.path) {
            return base;
        }

        if let Some(snapshot) = self.snapshot {
            base.stat = snapshot.get(visit.path).map(|original| original.live);
        } else if !visit.parent.is_complete {
            base.stat = visit.live.stat();
            base.conflict = self.conflict_during_run(visit);
        }
        base
    }

    /// Says why what is live now may not be what the run saw through its overlay.
    fn conflict_during_run(&self, visit: &Visit) -> Option<Conflict> {
        let parent = visit.parent;
        let live = match visit.live {
            Live::Unreadable => return Some(Conflict::Unreadable),
            Live::Absent if parent.spares_additions => return None,
            Live::Absent | Live::Present(_) if parent.conflict.is_some() => return parent.conflict,
            Live::Absent if self.was_deleted_during_run(visit) => return Some(Conflict::Deleted),
            Live::Absent => return None,
            Live::Present(live) => live,
        };

        if !self.has_changed_since_start(&live) {
            return None;
        }
        // The run removed the folder, perhaps before this was made in it.
        if visit.staged.is_none() && parent.is_opaque && self.was_born_since_start(&live) {
            return Some(Conflict::Unseen);
        }
        if live.is_folder() && !self.was_replaced_during_run(visit, &live) {
            return None;
        }
        Some(Conflict::Changed)
    }

    /// Whether the staged path began as something that was there, rather than being made by this run.
    fn was_copied_up(&self, path: &Path) -> bool {
        self.earlier(path).is_some() || overlay::was_copied_up(self.tree, path)
    }

    /// Whether a staged path that has no live one had one when the run began.
    fn was_deleted_during_run(&self, visit: &Visit) -> bool {
        // Deleting it would have changed its folder.
        let has_folder_changed =
            visit.parent.live.is_some_and(|folder| self.has_changed_since_start(&folder));
        if visit.staged.is_none() || !has_folder_changed {
            return false;
        }
        if self.was_copied_up(visit.path) {
            return true;
        }

        // A file that the run saved by rename has no mark of its origin, but git may know of it.
        let working_tree = self.ignored.working_tree(visit.path);
        working_tree.is_some_and(|tree| tree.tracks(visit.path))
    }

    /// Whether a `live` folder that has changed since the start is another than the run found there.
    fn was_replaced_during_run(&self, visit: &Visit, live: &FileStat) -> bool {
        if self.was_born_since_start(live) {
            // Both sides may simply have made the same new folder.
            return !visit.is_staged_folder() || self.was_copied_up(visit.path);
        }
        // Adding or removing a child moves both of a folder's times. A rename or chmod moves only ctime.
        live.changed != live.modified
    }
}
