//! The flow's two calls: wait until there is work, and do it.

use std::collections::HashSet;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use hardpan_host::ENVELOPE_FILE;

use super::watches::Event;
use super::{Cause, Flow, Step};
use crate::baseline::Standing;
use crate::clock::TICK;
use crate::decide::Journals;
use crate::error::{At, Result};
use crate::files::is_named_as_index;

/// Events that follow each other closely are taken together, but for no longer than this.
const LONGEST_BATCH: Duration = Duration::from_millis(60);
/// The wait before another try doubles up to this.
const LONGEST_RETRY: Duration = Duration::from_secs(4);
/// The bases that are not needed are dropped when this many bytes have been added.
const MOST_SPARE_BASES: u64 = 64 << 20;

impl Flow<'_> {
    /// Starts to bring live edits in, beginning with those since the run's start.
    pub fn follow_live_edits(&mut self) {
        self.watches.open();
        self.schedule.scan = Some(Instant::now());
    }

    /// Ends the flow, and returns its inotify instance. Closing that is slow, so the caller chooses when.
    pub fn close(self) -> Option<OwnedFd> {
        self.watches.into_instance()
    }

    /// Waits until there is work, or `waker` is readable.
    pub fn wait(&self, waker: BorrowedFd) -> Result<()> {
        let schedule = &self.schedule;
        let times = [schedule.scan, schedule.retry.map(|(time, _)| time), schedule.forget];
        let next = times.into_iter().flatten().min();
        let left = next.map(|time| time.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());

        let descriptors = self.watches.descriptor().into_iter().chain([waker]);
        let mut polled: Vec<PollFd> =
            descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        let ready = retry_on_intr(|| poll(&mut polled, timeout.as_ref()));
        ready.at("watch", &self.project.workspace)?;
        Ok(())
    }

    /// Does all that is due. After an error the flow cannot go on.
    pub fn step(&mut self, journals: &Journals) -> Result<Step> {
        self.gather_events()?;
        self.scan_if_due();

        let Some(has_news) = self.running.try_lock_for_news()? else {
            return Ok(self.blocked());
        };
        let has_private_copy = self.running.stage.has_private_copy();
        if has_private_copy && journals.is_interrupted() {
            self.running.unlock();
            return Ok(Step { needs_recovery: true, ..self.blocked() });
        }

        let result = self.step_with_lock(has_news, has_private_copy);
        // A folder that is held open would keep an overlay from forgetting it.
        self.forget_folders();
        self.running.unlock();
        result?;
        Ok(std::mem::take(&mut self.step))
    }

    fn blocked(&mut self) -> Step {
        self.schedule.retry = Some((Instant::now() + 2 * TICK, TICK));
        Step { is_blocked: true, ..Step::default() }
    }

    fn step_with_lock(&mut self, has_news: bool, has_private_copy: bool) -> Result<()> {
        if has_private_copy {
            self.finish_decision()?;
        }
        if has_news || has_private_copy {
            self.add_decided_paths();
        }
        self.note_scans()?;
        self.add_waiting_paths();
        self.add_called_paths();

        // The run's writes come first, while the live versions that they were made from may still be there.
        self.note_writes()?;
        self.schedule.has_scanned = false;
        self.bring_in_due_paths()?;
        self.bring_in_repositories()?;
        // A mode that cannot be set is in the review, as a change.
        self.lock_again();
        self.confirm_called_paths();

        if self.schedule.forget.is_some_and(|time| time <= Instant::now()) {
            self.schedule.forget = None;
            self.forget_names();
        }
        self.schedule_retry();
        self.tidy()
    }

    /// Reads events until they pause. One save is several, and the states between them are of no interest.
    pub(super) fn gather_events(&mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            let events = self.watches.read().at("watch", &self.project.workspace)?;
            if events.is_empty() {
                self.secrets.forget_renames();
                return Ok(());
            }
            let mut has_live_event = false;
            for event in events {
                has_live_event |= matches!(event, Event::Live(..));
                self.add_event(event);
            }
            self.secrets.identify_renamed(&self.live, self.run);

            // What the run has written is noted at once, since the user may be about to save over its base.
            let has_live_news = has_live_event || !self.due.is_empty();
            if began.elapsed() > LONGEST_BATCH || (!has_live_news && self.run.is_awaited()) {
                return Ok(());
            }
            self.run.pause(if has_live_news { TICK } else { TICK / 8 });
        }
    }

    fn add_event(&mut self, event: Event) {
        match event {
            Event::Live(path, cause) => {
                self.notice_ignore_rules(&path);
                self.add_due(&path, cause);
                self.schedule.retry = None;
            }
            Event::Renamed(from, to) => self.secrets.follow_rename(&from, &to, self.run),
            Event::Staged(path) if path.ends_with(self.start().draft_name()) => {}
            Event::Staged(path) => self.written.insert(path, ()),
            Event::Overflow => self.scan_after_overflow(),
        }
    }

    /// Has the ignore rules read afresh if `path` is one of their files.
    fn notice_ignore_rules(&mut self, path: &Path) {
        let has_rules =
            [".gitignore", "info/exclude", ENVELOPE_FILE].iter().any(|name| path.ends_with(name));
        // A tree that is tracked is never ignored.
        if has_rules || is_named_as_index(path) {
            self.ignored = self.ignored.afresh();
        }
        // A tree that is no longer ignored has to be watched.
        if has_rules {
            self.schedule.scan.get_or_insert(Instant::now() + LONGEST_RETRY / 4);
        }
    }

    pub(super) fn add_due(&mut self, path: &Path, cause: Cause) {
        let cause = match (self.due.get(path), cause) {
            // It has come and gone, and no watcher needs to hear of that.
            (Some(Cause::Created), Cause::Removed) if self.given(path).is_none() => Cause::Found,
            (Some(earlier), later) => earlier.followed_by(later),
            (None, cause) => cause,
        };
        self.due.insert(path, cause);
    }

    /// Makes each path due that could not be brought in before.
    fn add_waiting_paths(&mut self) {
        for (path, &earlier) in std::mem::take(&mut self.waiting).iter() {
            // Two causes combine by their order, and that of a new event is the later.
            let later = self.due.remove(path);
            self.add_due(path, earlier);
            if let Some(later) = later {
                self.add_due(path, later);
            }
        }
    }

    /// Makes each path due that another command has adopted or discarded.
    pub(super) fn add_decided_paths(&mut self) {
        let paths = self.running.state.baseline().paths.iter();
        let decided = paths.filter(|(_, given)| given.standing == Standing::Decided);
        let decided: Vec<_> = decided.map(|(path, _)| path.to_owned()).collect();
        for path in decided {
            self.trees_of_calls.retain(|top, ()| !path.starts_with(top));
            self.note_if_undeleted(&path);
            self.unlock_around(&path);
            self.add_due(&path, Cause::Found);
        }
    }

    fn schedule_retry(&mut self) {
        let wait = self.schedule.retry.map_or(TICK, |(_, last)| LONGEST_RETRY.min(2 * last));
        let has_work = !self.waiting.is_empty()
            || !self.due.is_empty()
            || !self.written.is_empty()
            || !self.due_repositories.is_empty();
        self.schedule.retry = has_work.then(|| (Instant::now() + wait, wait));
    }

    /// Keeps the records of a run that goes on all day from growing all day.
    fn tidy(&mut self) -> Result<()> {
        let state = &mut self.running.state;
        if !state.log.is_worth_rewriting() && self.bytes_of_bases < MOST_SPARE_BASES {
            return Ok(());
        }
        self.bytes_of_bases = 0;

        // Most of these are temporary files, which no record and no side has any more.
        let stage = &self.running.stage;
        let snapshot = state.snapshot.as_ref();
        state.log.baseline.paths.retain(|path, given| {
            let is_known = stage.manifest.entries.contains(path)
                || snapshot.is_some_and(|snapshot| snapshot.contains(path));
            given.base.stat.is_some() || is_known || self.tree.has(path) || self.live.has(path)
        });
        state.log.rewrite()?;

        let paths = state.baseline().paths.iter();
        let needed: HashSet<_> = paths.filter_map(|(_, given)| given.base.digest).collect();
        stage.drop_bases_except(&needed).at("tidy", &stage.folder)
    }
}
