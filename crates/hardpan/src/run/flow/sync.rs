//! The thread that adopts a run's writes as it goes.
//!
//! Each time, it does what `hardpan adopt` would: it makes a private copy, judges that by today's rules,
//! and adopts what is neither held nor in conflict. Only the paths that the run has written are looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use hardpan_envelope::{Envelope, Flags};
use hardpan_stage::{Adoption, Change, Options, RunningStage, SyncPart};

use super::signal::FlowSignal;
use crate::error::{Error, ErrorKind};
use crate::notice::Notice;
use crate::review::Purpose;
use crate::workspace::Workspace;

/// An adoption waits until the run has written nothing for this long, so that it takes a whole edit.
const PAUSE: Duration = Duration::from_millis(80);
/// But it waits no longer than this for such a pause.
const LONGEST_WAIT: Duration = Duration::from_millis(400);
/// What could not be adopted is tried again after a wait that doubles up to this, or at the next write.
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// What a run has adopted as it went.
#[derive(Debug)]
pub(crate) struct Synced {
    pub(crate) part: SyncPart,
    /// The last change that was adopted at each path.
    adopted: BTreeMap<PathBuf, Change>,
    merged: BTreeSet<PathBuf>,
    /// The changes of earlier runs, which wait for a person.
    pub(crate) earlier: Vec<PathBuf>,
    /// Whether an undo has put an end to it.
    pub(crate) has_stopped: bool,
}

/// All that the thread needs.
pub(super) struct Syncer {
    pub(super) workspace: Workspace,
    pub(super) running: RunningStage,
    pub(super) flags: Flags,
    /// The envelope that the run started under.
    pub(super) envelope: Envelope,
    pub(super) signal: Arc<FlowSignal>,
    pub(super) writes: Receiver<Vec<PathBuf>>,
    pub(super) synced: Synced,
}

/// What is left to do after one try.
#[derive(PartialEq)]
enum Left {
    /// Nothing, until the run writes again.
    Nothing,
    /// What was in conflict or in mid-write, which may be free later.
    Obstacles,
    /// Everything, since another command had the stage.
    Everything,
}

impl Synced {
    pub(crate) fn new(run: u64, earlier: Vec<PathBuf>) -> Self {
        Self {
            part: SyncPart { run, is_reversal: false },
            adopted: BTreeMap::new(),
            merged: BTreeSet::new(),
            earlier,
            has_stopped: false,
        }
    }

    fn add(&mut self, adoption: Adoption) {
        for change in adoption.adopted {
            self.adopted.insert(change.path.clone(), change);
        }
        self.merged.extend(adoption.merged);
    }

    /// Adds all the earlier adoptions to the run's `last`.
    pub(crate) fn complete(mut self, last: &mut Adoption) {
        for change in last.adopted.drain(..) {
            self.adopted.insert(change.path.clone(), change);
        }
        self.merged.extend(last.merged.drain(..));
        last.adopted.extend(self.adopted.into_values());
        last.merged.extend(self.merged);
    }
}

impl Syncer {
    /// Adopts the run's writes until it ends.
    pub(super) fn serve(mut self) -> Synced {
        let mut due = BTreeSet::new();
        let mut retry = None;
        let mut last_error = String::new();
        while let Some(has_new_writes) = self.wait_for_writes(&mut due, retry) {
            let left = self.try_to_adopt(&mut due).unwrap_or_else(|error| {
                // The same cause would otherwise be reported at every write.
                if error.to_string() != last_error {
                    last_error = error.to_string();
                    self.workspace.notify(Notice::NotSynced(error));
                }
                Left::Obstacles
            });
            retry = match (left, retry) {
                (Left::Nothing, _) => None,
                (Left::Obstacles, Some(last)) if !has_new_writes => {
                    Some(LONGEST_RETRY.min(2 * last))
                }
                (Left::Obstacles | Left::Everything, _) => Some(PAUSE),
            };
        }

        // If the records cannot be read, neither can the stage, and the run's end reports that.
        if self.running.read_news().is_ok() {
            self.note_decisions();
        }
        self.synced
    }

    /// Waits for the run's next writes to pause, or for `retry` to pass. Returns whether there were any,
    /// or `None` once the run has ended.
    fn wait_for_writes(
        &self,
        due: &mut BTreeSet<PathBuf>,
        retry: Option<Duration>,
    ) -> Option<bool> {
        match self.writes.recv_timeout(retry.unwrap_or(Duration::MAX)) {
            Ok(paths) => due.extend(paths),
            Err(RecvTimeoutError::Timeout) => return Some(false),
            Err(RecvTimeoutError::Disconnected) => return None,
        }
        let began = Instant::now();
        while began.elapsed() < LONGEST_WAIT {
            match self.writes.recv_timeout(PAUSE) {
                Ok(paths) => due.extend(paths),
                Err(RecvTimeoutError::Timeout) => break,
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
        Some(true)
    }

    fn try_to_adopt(&mut self, due: &mut BTreeSet<PathBuf>) -> Result<Left, Error> {
        // The work of a run that is halted may be half done, so it waits for a person.
        if self.synced.has_stopped
            || self.signal.has_ended()
            || self.workspace.watch_switches().is_err()
        {
            due.clear();
            return Ok(Left::Nothing);
        }

        // Waiting for either lock would keep the run from ending while a person is being asked.
        let Some(_journals) = self.workspace.try_lock_journals()? else {
            return Ok(Left::Everything);
        };
        self.signal.catch_up(LONGEST_WAIT, Duration::ZERO);
        if !self.running.try_lock()? {
            return Ok(Left::Everything);
        }
        let mut result = self.adopt(due);
        if !self.workspace.journals().is_interrupted() {
            let finished = self.running.finish_decision();
            result = result.and_then(|left| Ok(finished.map(|_| left)?));
        }
        self.running.unlock();
        result
    }

    fn adopt(&mut self, due: &mut BTreeSet<PathBuf>) -> Result<Left, Error> {
        self.note_decisions();
        if self.synced.has_stopped {
            return Ok(Left::Nothing);
        }

        let scope: Vec<PathBuf> = due.iter().cloned().collect();
        let private_copy = self.running.private_copy(Some(&scope))?;
        let envelope = self.workspace.envelope_for_run(&private_copy, &self.flags, &self.envelope);
        let review = self.workspace.judge_under(Purpose::Deciding, private_copy, &envelope)?;

        let mut selection = review.adoptable(review.everything(), false);
        review.leave_out(&mut selection, &self.synced.earlier);
        // Trying a repository that is in conflict would make a branch for it at each of the run's commits.
        let mut left = Left::Nothing;
        let mut has_work = false;
        for change in review.changes(&selection) {
            if review.is_blocked(&change) {
                selection.remove(&change);
                left = Left::Obstacles;
            } else {
                has_work = true;
            }
        }

        // What stays is looked at again with the next writes, since it can hold a rename or a commit.
        *due = review.paths_outside(&selection).map(Path::to_owned).collect();
        if !has_work {
            return Ok(left);
        }
        let options = Options { sync: Some(self.synced.part), ..Options::default() };
        let result = self.workspace.adopt(review, &selection, options, &[]);
        if !result.as_ref().is_ok_and(|adoption| adoption.conflicts.is_empty()) {
            due.extend(scope);
            left = Left::Obstacles;
        }
        match result {
            Ok(adoption) => self.synced.add(adoption),
            // The user has saved one of the files in these moments, and the flow will merge that.
            Err(error) if error.kind() == ErrorKind::Conflict => {}
            Err(error) => return Err(error),
        }
        Ok(left)
    }

    /// Takes note of what the user has decided meanwhile.
    fn note_decisions(&mut self) {
        self.synced.has_stopped = self.running.has_stopped_syncing();
        self.synced.earlier.retain(|path| !self.running.was_decided_on(path));
    }
}
