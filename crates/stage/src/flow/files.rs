//! Brings in a live file or symlink, or its deletion, and merges it with the run's own edit.

use std::io;
use std::path::Path;

use hardpan_host::LARGE_FILE;

use super::replace::{NewVersion, Source};
use super::staged::{RunsVersion, Staged};
use super::writes::LiveVersion;
use super::{Cause, Flow, Setback, Tried};
use crate::baseline::{Given, Standing};
use crate::clock;
use crate::files::{
    Digest, FileStat, TreeFile, as_joined_index, is_named_as_index, is_same, merge_modes, sqlite,
};
use crate::text::{self, LARGEST_TEXT};

impl Flow<'_> {
    /// Gives the run the `live` version of `path`, which is no folder. `None` is a deletion.
    pub(super) fn update_file(
        &mut self,
        path: &Path,
        live: Option<FileStat>,
        cause: Cause,
    ) -> Tried {
        let mut run = self.runs_version(path)?;
        if let Some(given) = &run.given
            && given.base.stat == live
            && given.base.conflict.is_none()
        {
            if given.standing == Standing::Current {
                return Ok(());
            }
            return Ok(self.give(path, Given { standing: Standing::Current, ..given.clone() })?);
        }

        let was_folder = match &run.given {
            Some(given) => given.is_folder(),
            None => run.staged.is_folder() || run.shown.is_some_and(|shown| shown.is_folder()),
        };
        if was_folder {
            let is_gone = self.remove_folder(path)?;
            if live.is_none() || !is_gone {
                return Ok(());
            }
            run = self.runs_version(path)?;
        }

        let is_untouched = self.is_untouched(path, run.given.as_ref(), run.staged)?;
        if self.has_own_log(path)? {
            return Err(Setback::Busy);
        }
        match live {
            None if is_untouched => self.remove_file(path, &run, cause),
            None => self.keep_despite_deletion(path, run, cause),
            Some(live) => {
                self.check_at_rest(path, &live)?;
                if is_untouched {
                    self.copy_in(path, live, &run, cause)
                } else {
                    self.merge_in(path, live, &run)
                }
            }
        }
    }

    /// Whether `path` is a database with a log of the run's, which SQLite would play over any other version.
    fn has_own_log(&self, path: &Path) -> io::Result<bool> {
        if !sqlite::is_database(&self.tree, path) {
            return Ok(false);
        }
        for log in sqlite::pending_logs(&self.tree, path)? {
            if !self.is_untouched(&log, self.given(&log).as_ref(), self.staged(&log)?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Checks that no program is in the middle of writing the `live` file.
    fn check_at_rest(&self, path: &Path, live: &FileStat) -> Tried {
        // Calls and git replace their files, and git's refs must not wait for its objects.
        let is_whole = self.called.contains(path) || self.repository_of(path).is_some();
        if clock::is_within_tick(live.changed) && !is_whole {
            return Err(Setback::Busy);
        }
        // Where the kernel will not say, the check after the copying has to do.
        if live.is_file() && (self.project.has_writers)(self.live.open(path)?).unwrap_or(false) {
            return Err(Setback::Busy);
        }
        Ok(())
    }

    fn remove_file(&mut self, path: &Path, run: &RunsVersion, cause: Cause) -> Tried {
        if run.shown.is_some() {
            self.check_not_being_written(path)?;
            self.view.unlink(path)?;
        } else if cause == Cause::Removed && run.staged == Staged::Lower {
            self.announce_removal(path, false);
            // If the live name has come back meanwhile, that has left a whiteout, which is not the run's.
            if self.staged(path)? == Staged::Absent {
                self.give(path, Given::of(None))?;
            }
        }
        if run.shown.is_some() || run.given.is_some() {
            self.give(path, Given::of(None))?;
        }
        Ok(())
    }

    /// Deals with a file that the run has changed, and that is no longer live.
    fn keep_despite_deletion(&mut self, path: &Path, run: RunsVersion, cause: Cause) -> Tried {
        let Some(given) = run.given else { return Err(Setback::Busy) };
        // A folder that is missing may only be elsewhere, and come back with what the run has deleted.
        // But git removes its own folders once they are empty.
        let is_deleted_live = cause == Cause::Removed
            || self.live.has_parent_folder(path)
            || self.repository_of(path).is_some();
        // The run has deleted it too, or has gone on with a new file that was discarded.
        if (run.staged == Staged::Absent && is_deleted_live) || given.standing == Standing::Decided
        {
            return Ok(self.give(path, Given::of(None))?);
        }
        self.fall_behind(path, given)
    }

    /// Gives the run the `live` file in place of one that it has not changed.
    fn copy_in(&mut self, path: &Path, live: FileStat, run: &RunsVersion, cause: Cause) -> Tried {
        let is_in_git = self.repository_of(path).is_some();
        let is_shown =
            run.shown.is_some_and(|shown| shown.looks_like(&live) && shown.changed == live.changed);
        // A copy of a database would go stale beside the live log that an overlay shows.
        let is_database =
            sqlite::is_database(&self.live, sqlite::database_of(path).unwrap_or(path));
        let needs_events = !is_in_git
            && !is_database
            && cause != Cause::InLargeFolder
            && live.size <= LARGEST_TEXT;
        if run.staged == Staged::Lower && is_shown && !needs_events && !is_named_as_index(path) {
            return Ok(self.give(path, Given::of(Some(live)))?);
        }

        let LiveVersion { base, content } = self.read_live(path, live)?;
        let old = run.given.as_ref().and_then(|given| given.base.stat);
        let was_decided =
            run.given.as_ref().is_some_and(|given| given.standing == Standing::Decided);

        // An agent takes a new time for somebody's edit, so its own file stays when that is adopted. But
        // a `touch` outside is meant to be noticed.
        let is_touch =
            !is_in_git && !was_decided && old.is_some_and(|old| old.modified != live.modified);
        if !is_touch
            && run.shown.is_some()
            && self.has_same_content(path, run, &live, base.digest)?
        {
            return Ok(self.give(path, Given { copy: run.staged.stat(), ..Given::based_on(base) })?);
        }

        let is_same_inode =
            old.map_or(live.born <= self.start().time, |old| old.identity() == live.identity());
        let with_skips =
            content.as_deref().and_then(|content| self.with_skipped_files(path, content));
        let modified = if is_in_git && is_named_as_index(path) {
            // Git trusts each entry that is older than its index. The run may have changed a file within
            // the second of its entry, so the index gets no later time than the run's own, or its start.
            let latest = run.staged.stat().map_or(self.start().time, |own| own.modified);
            latest.min(live.modified)
        } else if was_decided && !is_in_git {
            // A build that was made from a discarded version must not look up to date.
            clock::now()
        } else {
            live.modified
        };
        let new = NewVersion {
            source: match with_skips.as_deref().or(content.as_deref()) {
                Some(content) if live.is_file() => Source::Content(content),
                Some(_) | None => Source::Live,
            },
            stat: FileStat { modified, ..live },
            is_in_place: cause == Cause::Changed && is_same_inode && !is_in_git,
        };
        let copy = self.replace(path, run, &new)?;
        Ok(self.give(path, Given { copy, ..Given::based_on(base) })?)
    }

    /// Whether the version that the run was given has the content and mode of the `live` one.
    fn has_same_content(
        &self,
        path: &Path,
        run: &RunsVersion,
        live: &FileStat,
        digest: Option<Digest>,
    ) -> io::Result<bool> {
        let Some(given) = &run.given else { return Ok(false) };
        if given.base.digest.is_some() {
            let has_same_mode =
                given.base.stat.is_some_and(|old| old.kind == live.kind && old.mode == live.mode);
            return Ok(has_same_mode
                && given.base.digest == digest
                && given.base.conflict.is_none());
        }
        match run.staged.stat() {
            Some(staged) => self.is_same_as_live(path, staged, *live),
            None => Ok(false),
        }
    }

    pub(super) fn is_same_as_live(
        &self,
        path: &Path,
        staged: FileStat,
        live: FileStat,
    ) -> io::Result<bool> {
        let staged = TreeFile { tree: &self.tree, stat: staged };
        is_same(path, staged, TreeFile { tree: &self.live, stat: live })
    }

    /// Gives the run what is new in the `live` file, if that can be merged with its own change.
    fn merge_in(&mut self, path: &Path, live: FileStat, run: &RunsVersion) -> Tried {
        // The run has written it only just now, and its base has yet to be kept.
        let Some(given) = run.given.clone() else { return Err(Setback::Busy) };
        let version = self.read_live(path, live)?;

        // Only the time has changed, or the run's version of a moment ago has been adopted.
        if given.base.digest.is_some()
            && self.has_same_content(path, run, &live, version.base.digest)?
        {
            return Ok(self.give(path, Given::based_on(version.base))?);
        }
        let Some(staged) = run.staged.stat() else { return self.fall_behind(path, given) };
        if self.is_same_as_live(path, staged, live)? {
            return Ok(self.give(path, Given::based_on(version.base))?);
        }

        self.check_not_being_written(path)?;
        let Some((content, stat)) = self.merged(path, &given, staged, &version) else {
            return self.fall_behind(path, given);
        };
        self.replace(
            path,
            run,
            &NewVersion { source: Source::Content(&content), stat, is_in_place: false },
        )?;
        Ok(self.give(path, Given::based_on(version.base))?)
    }

    /// Returns the content that has both sides' edits, with its mode and time.
    fn merged(
        &self,
        path: &Path,
        given: &Given,
        staged: FileStat,
        live: &LiveVersion,
    ) -> Option<(Vec<u8>, FileStat)> {
        let stats = [given.base.stat?, live.base.stat?, staged];
        if !stats.iter().all(FileStat::is_file) {
            return None;
        }
        let mode = merge_modes(stats[0].mode, stats[1].mode, staged.mode)?;
        let base = self.running.stage.saved_base(path, &given.base)?;
        let live = live.content.as_deref()?;
        let own = self.tree.read_if_readable(path, LARGE_FILE)?;

        // Git trusts what an index says of a file only if the file is older, so an index keeps its time.
        let index = |content: &[u8]| as_joined_index(path, content, &[&self.live, &self.tree]);
        if let Some(own) = index(&own) {
            let content = own.merged(&index(&base)?, &index(live)?)?;
            return Some((content, FileStat { mode, ..staged }));
        }
        let content = text::merge(&base, live, &own)?;
        Some((content, FileStat { mode, modified: clock::now(), ..staged }))
    }
}
