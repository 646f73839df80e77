//! Finds by a scan what no event has told of, and watches each folder on the way.
//!
//! That is needed when the flow begins, when the kernel has dropped events, and again and again if its
//! limits leave folders unwatched.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::watches::Side;
use super::{Cause, Flow, Reach};
use crate::baseline::Standing;
use crate::clock;
use crate::error::Result;
use crate::files::{FileStat, Kind, is_too_deep};
use crate::path_map::PathMap;

/// The shortest time between the scans that stand in for watches.
const SCAN_INTERVAL: Duration = Duration::from_millis(400);
/// Those scans take at most one part in this many of the time.
const SCAN_SHARE: u32 = 10;

const GAPS: &str = "inotify's limits are reached, so live edits are found by scans, and arrive later; \
    raise `fs.inotify.max_user_watches` or `fs.inotify.max_user_instances`";
const OVERFLOW: &str = "inotify's queue overflowed, so a scan has caught up with the live edits";

impl Flow<'_> {
    pub(super) fn scan_after_overflow(&mut self) {
        self.schedule.scan = Some(Instant::now());
        self.schedule.has_overflowed = true;
    }

    /// Says so if scans have had to stand in for events.
    pub(super) fn note_scans(&mut self) -> Result<()> {
        let workspace = &self.project.workspace;
        if self.watches.has_gaps() {
            self.schedule.scan.get_or_insert(Instant::now());
            self.note(workspace, GAPS)?;
        }
        if std::mem::take(&mut self.schedule.has_overflowed) {
            self.note(workspace, OVERFLOW)?;
        }
        Ok(())
    }

    /// Makes each path due that either side has changed. This needs no lock, since it records nothing.
    pub(super) fn scan_if_due(&mut self) {
        let began = Instant::now();
        if self.schedule.scan.is_none_or(|time| time > began) {
            return;
        }
        let since = std::mem::replace(&mut self.schedule.last_scan, clock::now());

        self.schedule.has_scanned = true;

        let mut have_names_changed = false;
        for root in self.roots.paths() {
            self.written.insert(root, ());
            have_names_changed |= self.scan_live_folder(root, since);
        }
        for path in self.vanished_paths() {
            self.add_due(&path, Cause::Found);
        }
        // An overlay may still show a deleted file of which there is no record.
        if have_names_changed {
            self.forget_names();
        }

        let pause = SCAN_INTERVAL.max(began.elapsed() * SCAN_SHARE);
        self.schedule.scan = self.watches.has_gaps().then(|| Instant::now() + pause);

        // A file that was saved just now is not at rest yet, and a command may be waiting for this step.
        if !self.due.is_empty() {
            self.run.pause(clock::TICK);
        }
    }

    /// Makes each path due that has changed in `folder`, at any depth. Returns whether a name has come or
    /// gone there after the time `since`.
    pub(super) fn scan_live_folder(&mut self, folder: &Path, since: i64) -> bool {
        // The watch comes first, so that no change falls between the two.
        self.watches.add(Side::Live, &self.live, folder);
        let Some(stat) = self.live.stat_if_visible(folder) else { return false };
        let mut have_names_changed = stat.changed > since - clock::TICK.as_nanos() as i64;

        let is_flowed = self.is_flowed(folder, true);
        if self.run.has_ended() || is_too_deep(folder) || !(is_flowed || self.guards(folder)) {
            return have_names_changed;
        }
        // What the flow cannot list, the run cannot either.
        let Ok(children) = self.live.children(folder) else { return have_names_changed };
        for child in children {
            let Some(stat) = self.live.stat_if_visible(&child) else { continue };
            let reach = self.run.reach(&child);
            if reach.is_hidden() || (is_flowed && self.has_moved(&child, &stat)) {
                self.add_due(&child, Cause::Found);
            }
            // Only the top of an ignored tree is watched, unless something in it may have to be hidden.
            let is_wanted = is_flowed || self.guards(&child);
            if stat.is_folder() && is_wanted && matches!(reach, Reach::Staged | Reach::ReadOnly) {
                have_names_changed |= self.scan_live_folder(&child, since);
            }
        }
        have_names_changed
    }

    /// Whether the `live` version of `path` is newer than the run, and has yet to be given to it.
    fn has_moved(&self, path: &Path, live: &FileStat) -> bool {
        // What changed between two runs stays hidden by what the first has staged.
        let is_recorded = self.running.state.baseline().paths.contains(path);
        let is_staged = self.running.stage.manifest.entries.contains(path);
        let is_recent = live.changed > self.start().time;
        if live.kind == Kind::Special || (is_staged && !is_recorded && !is_recent) {
            return false;
        }

        let Some(given) = self.given(path) else {
            // A folder's times move with each name in it, and those are looked at for themselves.
            let has_only_new_names =
                live.born <= self.start().time && live.changed == live.modified;
            return is_recent && !(live.is_folder() && has_only_new_names);
        };
        match given.base.stat {
            Some(base) if base.is_folder() && given.standing == Standing::Current => {
                base.identity() != live.identity() || base.mode != live.mode
            }
            base => base != Some(*live),
        }
    }

    /// Lists the paths that the run has been given, and that are no longer live.
    fn vanished_paths(&self) -> Vec<PathBuf> {
        let state = &self.running.state;
        let copied = state.snapshot.iter().flat_map(PathMap::paths);
        let mut vanished = Vec::new();
        for path in state.baseline().paths.paths().chain(copied) {
            let was_given = || self.given(path).is_some_and(|given| given.base.stat.is_some());
            let is_watched = || path.parent().is_some_and(|folder| self.is_flowed(folder, true));
            if is_watched() && matches!(self.live.stat(path), Ok(None)) && was_given() {
                vanished.push(path.to_owned());
            }
        }
        vanished
    }
}
