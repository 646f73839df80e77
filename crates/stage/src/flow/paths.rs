//! Decides what is done about one live path that has changed.

use std::io;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::staged::Staged;
use super::watches::Side;
use super::{Cause, Flow, Reach, Setback, Tried};
use crate::baseline::{Given, Standing};
use crate::decide::is_temporary;
use crate::error::Result;
use crate::files::{FileStat, Kind};

/// How long after a change at the top of an ignored tree the overlays forget their names. An install
/// goes on for a while, and each time costs the run its warm cache.
const IGNORED_DELAY: Duration = Duration::from_secs(1);

const READ_ONLY: &str =
    "it has changed, and the run may not write there, so it sees that only after a restart";
const IGNORED: &str = "it is ignored, so the run sees it only after a restart";

impl Flow<'_> {
    pub(super) fn bring_in_due_paths(&mut self) -> Result<()> {
        let due = std::mem::take(&mut self.due);
        self.forget_folders();
        let (present, absent): (Vec<_>, Vec<_>) =
            due.iter().partition(|(path, _)| self.live.has(path));

        // An overlay gives the two names of a renamed file one inode, so the old name has to go before
        // the new one is looked up. A folder goes after what is in it, and comes before.
        for (path, &cause) in absent.into_iter().rev().chain(present) {
            self.bring_in(path, cause)?;
        }
        Ok(())
    }

    /// Gives the run the live version of `path`, with all that is new in it, or arranges to try again.
    pub(super) fn bring_in(&mut self, path: &Path, cause: Cause) -> Result<()> {
        if self.run.has_ended() || self.roots.contains(path) {
            return Ok(());
        }
        let mut result = self.try_to_bring_in(path, cause);
        // Most failures come from what an overlay remembers of a live file that is gone.
        if let Err(Setback::Io(error)) = &result
            && error.kind() != io::ErrorKind::PermissionDenied
        {
            self.forget_names();
            result = self.try_to_bring_in(path, cause);
        }
        self.deal_with(path, cause, result)
    }

    /// Has `path` tried again, or tells the user, if it could not be brought in.
    pub(super) fn deal_with(&mut self, path: &Path, cause: Cause, result: Tried) -> Result<()> {
        let cause = if cause == Cause::InRemovedFolder { Cause::Found } else { cause };
        match result {
            Ok(()) => Ok(()),
            Err(Setback::Busy) => {
                self.waiting.insert(path, cause);
                Ok(())
            }
            // The next event has it tried again.
            Err(Setback::Io(error)) => {
                self.note(path, format!("its live version cannot be brought in: {error}"))
            }
            Err(Setback::Fatal(error)) => Err(error),
        }
    }

    fn try_to_bring_in(&mut self, path: &Path, cause: Cause) -> Tried {
        self.forget_folders();
        let mut live = self.live.stat(path)?.filter(|live| live.kind != Kind::Special);
        if cause == Cause::InRemovedFolder {
            live = None;
        }
        // An adoption is under way. An overlay may still have to be told when this is gone.
        if live.is_some() && is_temporary(path) {
            return Ok(());
        }
        if live.is_none() && cause != Cause::InRemovedFolder {
            self.watches.remove(Side::Live, path);
        }

        match self.run.reach(path) {
            Reach::Elsewhere => return Ok(()),
            Reach::Masked => {
                self.secrets.add(live);
                return Ok(());
            }
            Reach::Unmasked => return self.keep_hidden(path, live),
            Reach::ReadOnly => return self.refresh_read_only(path, live),
            Reach::Staged if self.secrets.contains(live) => return self.keep_hidden(path, live),
            Reach::Staged => {}
        }

        let is_folder = live.map_or_else(|| self.was_folder(path), |live| live.is_folder());
        if cause != Cause::InRemovedFolder
            && let Some(top) = self.unflowed_tree(path, is_folder)
        {
            if self.called.contains(path) {
                return self.update_ignored(path, live, &top);
            }
            return self.refresh_ignored(path, live, cause);
        }
        if self.waits_for_refs(path, live, is_folder) {
            return Ok(());
        }
        if live.is_some() {
            self.make_way_for_object(path)?;
        }
        self.update(path, live, cause)?;
        self.forget_passing_version(path, live)?;
        if !self.waiting.contains(path) {
            self.note_mended(path)?;
        }
        Ok(())
    }

    /// Has an overlay forget what the run found at `path` between two steps, if that has passed. No record
    /// tells of it, since the `live` path is as it was before.
    fn forget_passing_version(&self, path: &Path, live: Option<FileStat>) -> Tried {
        if !self.has_overlay() {
            return Ok(());
        }
        let is_current = || {
            let shown = self.view.stat(path)?.map(|shown| shown.kind);
            let shown = shown.filter(|kind| *kind != Kind::Special);
            Ok(shown == live.map(|live| live.kind) || self.staged(path)? != Staged::Lower)
        };
        // A name stays for as long as a process is using it.
        if self.view_comes_right(is_current)? { Ok(()) } else { Err(Setback::Busy) }
    }

    /// Gives the run the `live` version of a path that it may write.
    pub(super) fn update(&mut self, path: &Path, live: Option<FileStat>, cause: Cause) -> Tried {
        self.keep_base(path, true)?;
        let has_folder = path.parent().is_some_and(|folder| self.view.has_folder(folder));
        match live {
            // The run has deleted that folder, and the review shows what it would take along.
            Some(_) if !has_folder => {
                self.mark_unshown(path);
                Ok(())
            }
            Some(live) if live.is_folder() => self.update_folder(path, live, cause),
            live => self.update_file(path, live, cause),
        }
    }

    /// Records that the run keeps its own version of `path`, although the live one has moved.
    pub(super) fn fall_behind(&mut self, path: &Path, given: Given) -> Tried {
        Ok(self.give(path, Given { standing: Standing::Behind, ..given })?)
    }

    fn was_folder(&self, path: &Path) -> bool {
        match self.given(path) {
            Some(given) => given.is_folder(),
            None => self.view.has_folder(path),
        }
    }

    /// Whether live edits of `path` flow in. Those in an ignored tree do only once the baseline has the
    /// tree: the run then has copies there, which would hide them.
    pub(super) fn is_flowed(&self, path: &Path, is_folder: bool) -> bool {
        self.unflowed_tree(path, is_folder).is_none()
    }

    /// The top of the ignored tree that `path` is in, unless live edits flow in there.
    fn unflowed_tree(&self, path: &Path, is_folder: bool) -> Option<Rc<Path>> {
        let folder = if is_folder { path } else { path.parent()? };
        let top = self.ignored.top(folder, true)?;
        let is_in_baseline = self.running.state.baseline().paths.within(&top).next().is_some();
        (!is_in_baseline || self.trees_of_calls.contains(&top)).then_some(top)
    }

    /// Has an overlay show a change at the top of an ignored tree, without copying anything.
    fn refresh_ignored(&mut self, path: &Path, live: Option<FileStat>, cause: Cause) -> Tried {
        let is_top = path.parent().is_some_and(|folder| self.is_flowed(folder, true));
        if !is_top {
            self.schedule.forget.get_or_insert(Instant::now() + IGNORED_DELAY);
        } else if cause != Cause::Changed {
            self.forget_names();
        }

        if live.is_some_and(|live| live.is_folder()) {
            if is_top {
                self.watches.add(Side::Live, &self.live, path);
            }
            self.guard_folder(path)?;
            if is_top
                && !self.view.has(path)
                && self.view.has_parent_folder(path)
                && cause != Cause::Changed
            {
                self.note(path, IGNORED)?;
            }
        }
        Ok(())
    }

    /// Has an overlay show a change where the flow may not write, and says so if it cannot.
    fn refresh_read_only(&mut self, path: &Path, live: Option<FileStat>) -> Tried {
        let is_shown = || match (self.view.stat_if_visible(path), live) {
            (Some(shown), Some(live)) => Ok(shown.looks_like(&live)),
            (shown, live) => Ok(shown.is_none() && live.is_none()),
        };
        if !self.view_comes_right(is_shown)? {
            return Ok(self.note(path, READ_ONLY)?);
        }
        if live.is_some_and(|live| live.is_folder()) {
            self.watches.add(Side::Live, &self.live, path);
            self.guard_folder(path)?;
        }
        Ok(self.note_mended(path)?)
    }
}
