//! All the runs of one leg: its own, that of `same_as`, and those of `--repeat`.

use hardpan_floor::Captured;
use hardpan_stage::Stage;

use super::census::LegRun;
use super::execute::{Invocation, execute};
use super::leg::{Fence, Leg, SameAs};
use super::report::LegReport;
use super::setup::Setup;
use super::{checks, compare, watch};
use crate::stages::remove_locked;
use crate::{Error, ErrorKind};

/// How much of the end of a failed leg's output, and of its errors, its report has.
const MOST_OUTPUT_KEPT: usize = 16 * 1024;

/// Runs and checks a leg. An error means that the gate cannot go on.
pub(super) fn run_leg(setup: &Setup, leg: &Leg) -> Result<LegReport, Error> {
    let stage_name = setup.gate.keep.then(Stage::name_for_run);

    let mut rounds = Rounds { setup, leg, report: LegReport::new(leg) };
    let result = rounds.run_all(stage_name.as_deref());
    let mut report = rounds.report;

    if let Some(name) = stage_name {
        let has_passed = result.is_ok() && report.has_passed();
        report.stage = keep_stage_if_failed(setup, name, has_passed)?;
    }

    match result {
        Ok(()) => {}
        // A program that cannot be started fails only its own leg.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotExecutable) => {
            report.failures.push(format!("{error}; {}", error.hint()));
        }
        Err(error) => return Err(error),
    }
    Ok(report)
}

/// Removes a leg's stage, unless the leg failed and wrote something. Returns its name if it stays.
fn keep_stage_if_failed(
    setup: &Setup,
    name: String,
    has_passed: bool,
) -> Result<Option<String>, Error> {
    let workspace = setup.workspace;
    let (stage, _lock) = workspace.lock_stage(&name)?;
    if has_passed || stage.is_empty() {
        remove_locked(&workspace.own_state.stages().join(&name))?;
        return Ok(None);
    }

    workspace.remove_oldest_leftovers()?;
    Ok(Some(name))
}

/// A leg, and what has been found of it so far.
struct Rounds<'a> {
    setup: &'a Setup<'a>,
    leg: &'a Leg,
    report: LegReport,
}

impl Rounds<'_> {
    /// The first run's writes go to the stage with this name, if there is one. All others are dropped.
    fn run_all(&mut self, stage_name: Option<&str>) -> Result<(), Error> {
        let own = Invocation {
            command: &self.leg.command,
            subject: self.setup.file.subject.as_deref(),
            fence: self.leg.fence,
            stage_name: None,
        };

        let first = self.run_watched(Invocation { stage_name, ..own })?;
        self.report.failures = checks::failures(self.setup, self.leg, &first);

        if let Some(same_as) = &self.leg.same_as
            && self.report.refusals.is_empty()
        {
            self.run_same_as(same_as, own, &first)?;
        }

        for round in 2..=self.setup.gate.repeat.get() {
            if !self.is_worth_repeating() {
                break;
            }
            self.repeat(round, own, &first)?;
        }

        self.record_first_run(first);
        Ok(())
    }

    /// Runs a command once, with the witness around it.
    fn run_watched(&mut self, invocation: Invocation) -> Result<LegRun, Error> {
        let run = || execute(self.setup, self.leg, invocation);
        match invocation.fence {
            Fence::Redirected | Fence::ReadOnly => watch::fenced(self.setup, &mut self.report, run),
            Fence::Unfenced => watch::unfenced(self.setup, &mut self.report, run),
        }
    }

    fn run_same_as(
        &mut self,
        same_as: &SameAs,
        own: Invocation,
        first: &LegRun,
    ) -> Result<(), Error> {
        let second = self.run_watched(Invocation {
            command: same_as.command.as_deref().unwrap_or(own.command),
            subject: same_as.subject.as_deref().or(own.subject),
            fence: Fence::Redirected,
            stage_name: None,
        })?;

        if let Some(what) = compare::difference(&first.report, &second.report, &self.leg.scrub) {
            self.report.failures.push(format!("`same_as` differs in {what}"));
        }
        Ok(())
    }

    /// Nothing runs after a refusal. Nor has a leg more to show once it has both failed and differed.
    fn is_worth_repeating(&self) -> bool {
        let has_differed = self.report.repeats_agree == Some(false);
        let has_failed = !self.report.failures.is_empty();
        self.report.refusals.is_empty() && !(has_differed && has_failed)
    }

    /// Runs the leg again. A failed check fails it, but a different output is only noted, and once.
    fn repeat(&mut self, round: usize, own: Invocation, first: &LegRun) -> Result<(), Error> {
        let repeated = self.run_watched(own)?;

        for failure in checks::failures(self.setup, self.leg, &repeated) {
            if !self.report.failures.contains(&failure) {
                self.report.failures.push(format!("in run {round}, {failure}"));
            }
        }

        if self.report.repeats_agree == Some(false) {
            return Ok(());
        }
        let difference = compare::difference(&first.report, &repeated.report, &self.leg.scrub);
        self.report.repeats_agree = Some(difference.is_none());
        if let Some(what) = difference {
            self.report.notes.push(format!("run {round} differs from the first in {what}"));
        }
        Ok(())
    }

    /// Puts the first run's end and census in the report, and its output too if the leg failed.
    fn record_first_run(&mut self, first: LegRun) {
        let run = first.report;
        self.report.end = Some(run.end);
        if !self.report.has_passed() {
            self.report.stdout = end_of(&run.stdout);
            self.report.stderr = end_of(&run.stderr);
        }

        for written in run.census {
            if self.setup.is_protected(&written.path) {
                self.report.protected.push(written);
            } else {
                self.report.unprotected.push(written);
            }
        }
    }
}

fn end_of(output: &Captured) -> Vec<u8> {
    let start = output.bytes.len().saturating_sub(MOST_OUTPUT_KEPT);
    output.bytes[start..].to_vec()
}
