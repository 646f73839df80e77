//! Running a tool's command as a transaction on its state path.
//!
//! The command runs on the floor with a stage of its own. If it succeeds and has changed nothing but its
//! state path, that is adopted. Otherwise nothing live changes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hardpan_envelope::{Envelope, Origin, Redirect};
use hardpan_floor::End;
use hardpan_stage::{Change, ChangeKind, Kind, Options, Review, Stage};
use hardpan_state::SwitchHandle;
use hardpan_view::View;

use super::report::Action;
use super::verdict::Allowed;
use crate::gate::Witness;
use crate::run::{Destination, Executed, First, Job, Report, Run, Streams};
use crate::stages::remove_locked;
use crate::text::some_of;
use crate::{Error, Workspace};

/// The most bytes that are kept of a command's output, and of its errors.
const MOST_OUTPUT: usize = 4 << 20;
/// The most paths that a failure names.
const MOST_NAMED: usize = 10;
const DEFAULT_TIME_LIMIT: (Duration, Origin) =
    (Duration::from_secs(600), Origin::BuiltIn("a tool has no `time` of its own"));

/// A call that has been allowed, and has its first receipt. The caller holds the lock on its state path.
pub(super) struct Transaction<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) allowed: &'a Allowed<'a>,
    pub(super) switches: &'a [SwitchHandle],
    /// The number of the call's first receipt.
    pub(super) receipt: u64,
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
        let (mut report, conclusion) = self.run_and_conclude(command)?;
        let Conclusion { strays, faults } = conclusion;

        let has_failed = !faults.is_empty();
        let action = Action {
            end: report.end,
            stdout: std::mem::take(&mut report.stdout),
            stderr: std::mem::take(&mut report.stderr),
            strays,
            failure: has_failed.then(|| format!("the command {}", faults.join(", and "))),
        };
        Ok(Performed { action, report, state_after: self.allowed.witness_state()? })
    }

    fn run_and_conclude(&self, command: &[OsString]) -> Result<(Report, Conclusion), Error> {
        let workspace = self.workspace;
        let envelope = self.envelope();
        let mut view = View::prepare(&envelope, &workspace.host, &workspace.working_tree)?;
        // Otherwise any import would count as a write beside the state.
        view.environment.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());

        let name = Stage::name_for_run();
        let run = Run {
            destination: Destination::Adopted,
            streams: Streams::Captured(MOST_OUTPUT),
            folder: Some(workspace.path().to_owned()),
            ..Run::new(command)
        };
        let job = Job {
            run: &run,
            name: &name,
            envelope: &envelope,
            view: &view,
            switches: self.switches,
            receipt: self.receipt,
            is_made_by_hardpan: true,
            control: None,
            first: First::Command,
        };
        let stage = workspace.lock_stage(&name)?;
        let Executed { result: report, stage } =
            workspace.execute(&job, Some(stage), |finished| Ok(finished.report));
        let (stage, _lock) = stage?.expect("it was given a stage");

        let concluded = report.and_then(|report| {
            let conclusion = self.conclude(stage, &envelope, &report)?;
            Ok((report, conclusion))
        });

        // A halt keeps every stage, and an adoption that broke off needs its own to recover.
        let was_halted = concluded.as_ref().is_ok_and(|(report, _)| report.end == End::Halted);
        if !was_halted && !workspace.journals().is_interrupted() {
            remove_locked(&workspace.own_state.stages().join(&name))?;
        }
        concluded
    }

    /// The envelope that the command runs under: no write is live at once, the state path is staged, and
    /// the tool's time limit applies.
    fn envelope(&self) -> Envelope {
        let mut envelope = self.allowed.envelope.fenced(&self.workspace.host);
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
        report: &Report,
    ) -> Result<Conclusion, Error> {
        // With nothing to adopt, the call need not wait for other decisions.
        let _journals = if stage.is_empty() { None } else { Some(self.workspace.lock_journals()?) };
        let review = self.workspace.judge_under(stage, envelope)?;
        let strays = review.changed_outside(self.allowed.state_path());

        let mut faults = Vec::new();
        if let Some(failure) = report.failure() {
            faults.push(failure);
        }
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

    /// Adopts all of the stage's changes, or returns the fault that prevents that.
    fn adopt(&self, review: Review) -> Result<Result<(), String>, Error> {
        let changes = review.changes(&review.everything());
        if changes.is_empty() {
            return Ok(Ok(()));
        }
        if let Some(fault) = changes.iter().find_map(|change| self.fault_in(change, &review)) {
            return Ok(Err(fault));
        }

        let with_ignored = true;
        let selection = review.adoptable(review.everything(), with_ignored);
        let options = Options { force: false, keeps_times: true, sync: None };
        let adoption = self.workspace.journals().adopt(review, &selection, options, &|_, _| {})?;

        // The live path can still change between the check above and the adoption.
        match adoption.conflicts.first() {
            Some((path, _obstacle)) => Ok(Err(self.was_overtaken(path))),
            None => Ok(Ok(())),
        }
    }

    /// Why a change at or below the state path cannot be adopted, if it cannot.
    fn fault_in(&self, change: &Change, review: &Review) -> Option<String> {
        if let Some(mark) = &change.mark
            && change.is_withheld()
        {
            return Some(format!("changed {}: {}", self.shown(&change.path), mark.reason));
        }

        // A link there would lead the next call to another file.
        if let ChangeKind::Added(after) | ChangeKind::Modified { after, .. } = &change.what
            && after.kind == Kind::Link
            && self.allowed.state_path() == Some(&change.path)
        {
            return Some("made its state path a link".to_owned());
        }

        if review.obstacle(change).is_some() {
            return Some(self.was_overtaken(&change.path));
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
        format!("changed {}, but so did somebody else meanwhile", self.shown(path))
    }

    fn shown(&self, path: &Path) -> String {
        self.workspace.shorten(path).display().to_string()
    }
}
