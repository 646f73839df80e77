//! Running a tool's command as a transaction on its state path.
//!
//! The command runs on the floor with a stage of its own. If it succeeds, has changed nothing but its
//! state path, and nobody else has written there meanwhile, that is adopted. Otherwise nothing live changes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hardpan_envelope::{Envelope, Origin, Redirect};
use hardpan_floor::End;
use hardpan_stage::Error::{InUse, Moved, PartlyRolledBack, Unfinished};
use hardpan_stage::{Adoption, Change, ChangeKind, Kind, Obstacle, Options, Review, Stage};
use hardpan_state::{Lock, SwitchHandle};
use hardpan_view::View;

use super::cancellation::{Cancellations, wait_unless_thrown};
use super::dropped_work::dropped_work;
use super::report::{Action, MOST_NAMED};
use super::verdict::Allowed;
use crate::gate::Witness;
use crate::review::Purpose;
use crate::run::{Destination, Executed, First, Job, Report, Run, Streams};
use crate::text::some_of;
use crate::{Error, ErrorKind, Workspace};

/// The most bytes that are kept of a command's output, and of its errors.
pub(super) const MOST_OUTPUT: usize = 4 << 20;
const DEFAULT_TIME_LIMIT: (Duration, Origin) =
    (Duration::from_secs(600), Origin::BuiltIn("a tool has no `time` of its own"));

/// A call that has been allowed, and has its first receipt. The caller holds the lock on its state path.
pub(super) struct Transaction<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) allowed: &'a Allowed<'a>,
    /// The kill switches, and the cancellations.
    pub(super) switches: &'a [SwitchHandle],
    pub(super) cancellations: &'a Cancellations,
    /// The number of the call's first receipt.
    pub(super) receipt: u64,
    /// Whether the call has come from inside a run.
    pub(super) is_brokered: bool,
    /// The name of its stage, which the caller removes.
    pub(super) stage: &'a str,
    pub(super) state_before: Option<&'a Witness>,
}

/// What came of a transaction.
pub(super) struct Performed {
    pub(super) action: Action,
    /// The report of the command's run. Its output has been moved to `action`.
    pub(super) report: Report,
    pub(super) state_after: Option<Witness>,
}

/// Whether a command's change was adopted.
struct Conclusion {
    /// What the command changed besides its state path.
    strays: Vec<PathBuf>,
    /// Why nothing was adopted, as clauses about the command. If there are none, the call succeeded.
    faults: Vec<String>,
}

impl Transaction<'_> {
    /// Runs `command`, adopts its change if that is in order, and reads the state path again.
    pub(super) fn perform(&self, command: &[OsString]) -> Result<Performed, Error> {
        let workspace = self.workspace;
        let envelope = self.envelope();
        let mut view = View::prepare(&envelope, &workspace.host, &workspace.working_tree)?;
        // Otherwise any import would count as a write beside the state.
        view.environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        let interception = workspace.intercept(&envelope, &mut view)?;

        let run = Run {
            destination: Destination::Adopted,
            streams: Streams::Captured(MOST_OUTPUT),
            folder: Some(workspace.path().to_owned()),
            ..Run::new(command)
        };
        let job = Job {
            run: &run,
            name: self.stage,
            envelope: &envelope,
            view: &view,
            interception: interception.as_ref(),
            switches: self.switches,
            receipt: self.receipt,
            is_made_by_hardpan: true,
            control: None,
            broker: None,
            first: First::Command,
            leg: None,
        };
        let stage = workspace.lock_stage(self.stage)?;
        let Executed { result, stage } = workspace.execute(&job, Some(stage), |finished| {
            let dropped = dropped_work(&finished, &view, workspace.home())?;
            Ok((finished.report, dropped))
        });
        let (stage, _lock) = stage?.expect("it was given a stage");
        let (mut report, dropped) = result?;

        let Conclusion { strays, faults } = self.conclude(stage, &envelope, &mut report)?;
        let has_failed = !faults.is_empty();
        let action = Action {
            end: report.end,
            stdout: std::mem::take(&mut report.stdout),
            stderr: std::mem::take(&mut report.stderr),
            strays,
            dropped,
            failure: has_failed.then(|| format!("the command {}", faults.join(", and "))),
        };
        // The call's result stands, even if the tool has left a state that cannot be read.
        let state_after = self.allowed.witness_state().unwrap_or_default();
        Ok(Performed { action, report, state_after })
    }

    /// The envelope that the command runs under: no write is live at once, the state path is staged, and
    /// the tool's time limit applies.
    fn envelope(&self) -> Envelope {
        let mut envelope = self.allowed.envelope.fenced(&self.workspace.host);
        // A change to any other state path is a stray, and fails the call.
        envelope.restrictions.release_state_paths();
        if self.is_brokered {
            // The run has these ports.
            envelope.grants.publish.clear();
        }
        if let Some(state) = &self.allowed.state {
            envelope.grants.redirects.push(Redirect::staged(state.path.clone(), state.origin));
        }
        let time_limit = self.allowed.time_limit.clone().unwrap_or(DEFAULT_TIME_LIMIT);
        envelope.restrictions.limit_time(time_limit);
        envelope
    }

    /// Adopts the state path if the command succeeded and changed nothing else.
    fn conclude(
        &self,
        stage: Stage,
        envelope: &Envelope,
        report: &mut Report,
    ) -> Result<Conclusion, Error> {
        // With nothing to adopt, the call need not wait for other decisions.
        let _journals = if stage.is_empty() { None } else { self.wait_for_journals()? };
        let review = self.workspace.judge_under(Purpose::Deciding, stage, envelope)?;
        let strays = review.changed_outside(self.allowed.state_path());

        // This is the last look. From here on, a halt or a cancellation waits for the adoption.
        if self.cancellations.has_happened() {
            report.end = End::Stopped;
        } else if hardpan_floor::is_thrown(self.switches) {
            report.end = End::Halted;
        }

        let mut faults = Vec::from_iter(report.failure());
        if !strays.is_empty() {
            faults.push(self.wrote_strays(&strays));
        }
        if faults.is_empty()
            && let Err(fault) = self.adopt(review)?
        {
            faults.push(fault);
        }
        Ok(Conclusion { strays, faults })
    }

    /// Takes the journals' lock, unless a switch is thrown first. Its holder may be waiting for a person.
    fn wait_for_journals(&self) -> Result<Option<Lock>, Error> {
        wait_unless_thrown(self.switches, || self.workspace.try_lock_journals())
    }

    /// Adopts all of the stage's changes, or none and returns the fault that prevents that.
    fn adopt(&self, review: Review) -> Result<Result<(), String>, Error> {
        let changes = review.changes(&review.everything());
        if let Some(fault) = changes.iter().find_map(|change| self.fault_in(change)) {
            return Ok(Err(fault));
        }
        // Under a `write` grant a mount keeps runs out of that folder, and the mount would go with it.
        if self.allowed.envelope.restrictions.calls.reserved.is_some()
            && self.allowed.state_path().is_some_and(|state| review.removes_folder(state))
        {
            return Ok(Err("removed its state folder, which `reserved` keeps in place".to_owned()));
        }
        if changes.is_empty() {
            return Ok(self.check_undisturbed());
        }

        let with_ignored = true;
        let selection = review.adoptable(review.everything(), with_ignored);
        let options = Options { keeps_times: true, ..Options::default() };
        // The plan has noted each file that it will replace, and the swap checks those again. So no write
        // can fall between this check and the swap unseen.
        let check = |planned: &Adoption| {
            self.check_undisturbed()?;
            match planned.conflicts.first() {
                Some((path, Obstacle::Conflict { reason, .. })) => {
                    Err(format!("changed {}, but {reason}", self.shown(path)))
                }
                Some((path, _)) => Err(self.was_overtaken(path)),
                None => Ok(()),
            }
        };

        match self.workspace.journals().adopt_if(review, &selection, options, check) {
            Err(Moved(path) | InUse(path, _)) => Ok(Err(self.was_overtaken(&path))),
            Err(error @ (Unfinished(_) | PartlyRolledBack { .. })) => {
                Err(Error::from(error).with_kind(ErrorKind::Unfinished))
            }
            adopted => Ok(adopted?),
        }
    }

    /// Checks that nobody has written to the state since the call began, not even the same bytes.
    fn check_undisturbed(&self) -> Result<(), String> {
        let Some(before) = self.state_before else { return Ok(()) };
        let now = Witness::of(before.path()).map_err(|error| format!("ran, but {error}"))?;
        // A folder comes before what is in it, and the last path says the most.
        match before.differences(&now).last() {
            Some(path) => Err(self.was_overtaken(path)),
            None => Ok(()),
        }
    }

    /// Why a change at or below the state path cannot be adopted, if it cannot.
    fn fault_in(&self, change: &Change) -> Option<String> {
        if let Some(mark) = &change.mark
            && change.is_withheld()
        {
            return Some(format!("changed {}: {}", self.shown(&change.path), mark.reason));
        }

        // Its config is a permission source, so the list of state paths would be refused from then on.
        if let ChangeKind::Repository { .. } = change.what {
            return Some(format!(
                "made {}, and a state can have no repository",
                self.shown(&change.path)
            ));
        }

        // A link there would lead the next call to another file.
        if let ChangeKind::Added(after) | ChangeKind::Modified { after, .. } = &change.what
            && after.kind == Kind::Link
            && self.allowed.state_path() == Some(&change.path)
        {
            return Some("made its state path a link".to_owned());
        }
        None
    }

    fn wrote_strays(&self, strays: &[PathBuf]) -> String {
        let named = some_of(MOST_NAMED, strays.iter().map(|path| self.shown(path)));
        match self.allowed.state {
            Some(_) => format!("wrote {named}, outside its state path"),
            None => format!("wrote {named}, and has no state path"),
        }
    }

    fn was_overtaken(&self, path: &Path) -> String {
        format!("ran, but somebody else wrote to {} meanwhile", self.shown(path))
    }

    fn shown(&self, path: &Path) -> String {
        self.workspace.shorten(path).display().to_string()
    }
}
