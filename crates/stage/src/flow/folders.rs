//! Brings in a live folder that is new, replaced or gone, with all that is in it.

use std::collections::BTreeSet;
use std::io;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};

use rustix::fs::RawDir;

use super::staged::Staged;
use super::watches::Side;
use super::{Cause, Flow, Setback, Tried};
use crate::baseline::{Given, Standing};
use crate::files::{FileStat, Kind, is_too_deep};
use crate::overlay;

/// An overlay shows a new folder by itself. One with up to this many paths is copied all the same, since
/// only that tells the run's watchers of it.
const MOST_COPIED_FOR_EVENTS: usize = 1000;

const IN_USE: &str = "it was removed or replaced while a process of the run was in it, so the run \
    cannot list it until that has left";

impl Flow<'_> {
    /// Gives the run the `live` folder at `path`.
    pub(super) fn update_folder(&mut self, path: &Path, live: FileStat, cause: Cause) -> Tried {
        self.watches.add(Side::Live, &self.live, path);
        let given = self.given(path);
        let staged = self.staged(path)?;
        let has_arrived = !matches!(cause, Cause::Changed | Cause::Found);
        let is_new = match &given {
            // One that is back after being away has to be shown and filled again.
            Some(given) if given.standing == Standing::Behind && staged.is_folder() => true,
            Some(given) => {
                !given.is_folder()
                    || given.base.stat.map(|old| old.identity()) != Some(live.identity())
            }
            None => live.born > self.start().time || has_arrived,
        };

        if !staged.is_folder() && !self.is_untouched(path, given.as_ref(), staged)? {
            let given = given.ok_or(Setback::Busy)?;
            return if is_new { self.fall_behind(path, given) } else { Ok(()) };
        }

        let is_small = is_new && cause != Cause::InLargeFolder && self.is_small(path);
        let mut is_complete = given.as_ref().is_some_and(|given| given.is_complete);
        if is_new {
            is_complete = self.show_new_folder(path, given.as_ref(), cause, is_small)?;
        }
        let old_mode = given
            .as_ref()
            .and_then(|given| given.base.stat)
            .filter(|_| !is_new)
            .map(|old| old.mode);
        let has_own_mode =
            staged.stat().is_some_and(|staged| old_mode.is_some_and(|old| old != staged.mode));
        self.give(path, Given { is_complete, ..Given::of(Some(live)) })?;
        self.watch_staged(path);

        let was_decided = given.is_some_and(|given| given.standing == Standing::Decided);
        if (is_new || was_decided) && !is_too_deep(path) {
            let cause = if is_small || is_complete { Cause::Created } else { Cause::InLargeFolder };
            self.bring_in_children(path, cause, is_new && (is_complete || !self.has_overlay()))?;
        } else if has_arrived {
            // It may be back from being away, and what was looked at in it meanwhile was taken for deleted.
            self.scan_live_folder(path, self.schedule.last_scan);
        }

        // This comes last, since the mode may lock the folder.
        if !has_own_mode && self.view.stat(path)?.is_some_and(|shown| shown.mode != live.mode) {
            self.view.set_mode(path, live.mode)?;
        }
        self.check_listable(path)
    }

    /// Sees to it that the run has a folder at `path`. Returns whether that hides the live one.
    fn show_new_folder(
        &mut self,
        path: &Path,
        given: Option<&Given>,
        cause: Cause,
        is_small: bool,
    ) -> Tried<bool> {
        let is_in_git = self.repository_of(path).is_some();
        let was_folder = given.map_or(cause == Cause::Removed, Given::is_folder);
        let was_complete = given.is_some_and(|given| given.is_complete);
        if was_folder && !was_complete && self.has_overlay() {
            // The overlay is about to show another inode, so watchers have to hear that the old one is gone.
            if is_small
                && !is_in_git
                && given.is_none_or(|given| given.standing != Standing::Behind)
            {
                self.remove_folder(path)?;
            }
            self.forget_names();
        }

        let given_from_below = self.given_from_below(path)?;
        match self.staged(path)? {
            Staged::Present(staged) if staged.is_folder() => {
                let has_lower_half = (was_folder && !was_complete)
                    || (given.is_none() && overlay::was_copied_up(&self.tree, path));
                if has_lower_half && !overlay::is_opaque(&self.tree, path) {
                    return Ok(false);
                }
            }
            Staged::Present(_) => {
                self.view.unlink(path)?;
                self.make_folder(path)?;
            }
            Staged::Absent => self.make_folder(path)?,
            Staged::Lower => {
                let is_made = self.show_lower_folder(path, is_small, is_in_git)?;
                if !is_made {
                    return Ok(false);
                }
            }
        }
        if self.has_overlay() {
            overlay::set_opaque(&self.tree, path)?;
        }
        // These are covered now, which would pass for the run's deletion.
        for covered in given_from_below {
            self.give(&covered, Given::of(None))?;
        }
        Ok(self.has_overlay())
    }

    /// Lists the recorded paths in `folder` that an overlay shows from the live files.
    fn given_from_below(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for (path, given) in self.running.state.baseline().paths.below(folder) {
            if given.base.stat.is_some() && self.staged(path)? == Staged::Lower {
                paths.push(path.to_owned());
            }
        }
        Ok(paths)
    }

    /// Has an overlay show a new live folder. Returns whether one had to be made in its place.
    fn show_lower_folder(&mut self, path: &Path, is_small: bool, is_in_git: bool) -> Tried<bool> {
        if !is_small && !self.view.has_folder(path) {
            self.forget_names();
        }
        if is_small && !is_in_git || self.view.stat(path).is_err() {
            // With a whiteout in the way, an overlay that has yet to look the name up lets a folder be made.
            self.put_whiteout(path)?;
            if self.make_folder(path).is_ok() {
                return Ok(true);
            }
            self.tree.unlink(path)?;
        }

        match self.view.stat(path)? {
            // The run may be in it by now. Setting its mode is the one event that does not disturb that.
            Some(shown) if shown.is_folder() => {
                if !is_in_git {
                    self.view.set_mode(path, shown.mode)?;
                }
                return Ok(false);
            }
            Some(_) => self.view.unlink(path)?,
            None => {}
        }
        self.make_folder(path)?;
        Ok(true)
    }

    /// Makes a folder in the view, unlocked.
    fn make_folder(&self, path: &Path) -> io::Result<()> {
        let mode = self.live.stat(path)?.map_or(0o755, |live| live.unlocked_mode());
        self.view.make_folder(path, mode)
    }

    /// Whether a live folder is worth copying for the sake of events. An ignored tree in it would not be
    /// watched, so its copy would go stale.
    fn is_small(&self, folder: &Path) -> bool {
        let mut count = 0;
        let walked = self.live.walk(folder, &mut |path, stat| {
            count += 1;
            let is_tree =
                stat.is_folder() && (path.ends_with(".git") || !self.is_flowed(path, true));
            if is_tree || count > MOST_COPIED_FOR_EVENTS {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            Ok(())
        });
        walked.is_ok()
    }

    /// With `takes_ignored`, ignored trees come too, since nothing else would show them.
    fn bring_in_children(&mut self, folder: &Path, cause: Cause, takes_ignored: bool) -> Tried {
        let mut children = self.known_children(folder);
        children.extend(self.live.children(folder)?);
        for child in children {
            if takes_ignored && self.live.has_folder(&child) && !self.is_flowed(&child, true) {
                let given = self.given(&child).unwrap_or_default();
                self.give(&child, given)?;
            }
            self.bring_in(&child, cause)?;
        }
        Ok(())
    }

    /// Lists what the run has in `folder`, or was given there.
    fn known_children(&self, folder: &Path) -> BTreeSet<PathBuf> {
        // A folder that cannot be listed keeps what is in it, and so is not removed.
        let mut children = BTreeSet::from_iter(self.view.children(folder).unwrap_or_default());
        children.extend(self.tree.children(folder).unwrap_or_default());
        let recorded = self.running.state.baseline().paths.below(folder).map(|(path, _)| path);
        children.extend(recorded.filter(|path| path.parent() == Some(folder)).map(Path::to_owned));
        children
    }

    /// Removes the folder that the run was given at `path`. What it has changed in there stays, as a
    /// conflict, and so then does the folder. Returns whether that is gone.
    pub(super) fn remove_folder(&mut self, path: &Path) -> Tried<bool> {
        // An overlay can neither list nor remove a folder whose live half it remembers, if that is gone.
        self.watches.remove(Side::Overlay, path);
        let was_shown = self.view.has_folder(path);
        if !self.given(path).is_some_and(|given| given.is_complete) {
            self.forget_names();
        }

        if !is_too_deep(path) {
            for child in self.known_children(path) {
                self.bring_in(&child, Cause::InRemovedFolder)?;
            }
        }
        self.forget_folders();

        let paths = &self.running.state.baseline().paths;
        let has_clash = paths.below(path).any(|(_, given)| given.standing == Standing::Behind);
        if !has_clash && (self.staged(path)?.is_folder() || self.view.has_folder(path)) {
            self.remove_if_empty(path)?;
        } else if was_shown && !self.view.has(path) {
            self.announce_removal(path, true);
        }

        let is_gone = !self.staged(path)?.is_folder();
        if is_gone || self.is_decided(path) {
            self.give(path, Given::of(None))?;
        } else {
            self.watch_staged(path);
            // Without a record, the live folder is gone unseen. Its copy has its mode, and another identity.
            let given = self.given(path).unwrap_or(Given::of(self.tree.stat(path)?));
            self.fall_behind(path, given)?;
        }
        Ok(is_gone)
    }

    fn remove_if_empty(&mut self, folder: &Path) -> Tried {
        self.check_listable(folder)?;
        // An overlay passes over whiteouts only in a folder that has a live half, or that it copied up.
        if self.has_overlay()
            && !self.live.has_folder(folder)
            && !overlay::was_copied_up(&self.tree, folder)
        {
            for child in self.tree.children(folder).unwrap_or_default() {
                if self.tree.stat(&child)?.is_some_and(|stat| stat.kind == Kind::Special) {
                    self.tree.unlink(&child)?;
                }
            }
        }
        match self.view.remove_empty_folder(folder) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
            removed => Ok(removed?),
        }
    }

    /// Checks that an overlay is not holding on to a live folder that is gone.
    fn check_listable(&mut self, folder: &Path) -> Tried {
        let is_listable = || {
            // The usual way of listing takes this error for the end of the list.
            let Ok(handle) = self.view.open_folder(folder) else { return Ok(true) };
            let mut buffer = [MaybeUninit::uninit(); 512];
            let mut entries = RawDir::new(&handle, &mut buffer);
            Ok(matches!(entries.next(), Some(Ok(_))))
        };
        if self.view_comes_right(is_listable)? {
            return Ok(());
        }
        self.note(folder, IN_USE)?;
        Err(Setback::Busy)
    }
}
