//! Takes a gate from its request to its report.

use std::path::PathBuf;

use super::report::{Fingerprint, GateReport};
use super::request::Gate;
use super::setup::Setup;
use super::{admission, receipts, schedule};
use crate::{Error, Workspace};

impl Workspace {
    /// Runs a gate. It adopts nothing.
    ///
    /// A gate that fails or is refused still gives a report. An error means that it could not be run.
    pub fn gate(&self, gate: &Gate) -> Result<GateReport, Error> {
        let setup = prepare(self, gate).map_err(|error| receipts::record_unusable(self, error))?;
        let report = empty_report(&setup);

        let intent = receipts::record_gate_request(&setup, &report)?;
        let result = admit_and_run(&setup, report);
        receipts::record_gate_outcome(self, &intent, &result);
        result
    }
}

fn prepare<'a>(workspace: &'a Workspace, gate: &'a Gate) -> Result<Setup<'a>, Error> {
    // This fails if the kill switch is thrown.
    workspace.watch_switches()?;
    Setup::new(workspace, gate)
}

/// A report with the gate's files as they are now, and no findings yet.
fn empty_report(setup: &Setup) -> GateReport {
    GateReport {
        subject: setup.file.subject.as_deref().and_then(Fingerprint::of),
        file: setup.file_path.as_deref().and_then(Fingerprint::of),
        protected: setup.protected.clone(),
        legs: Vec::new(),
        refused: 0,
        refusals: Vec::new(),
        failures: Vec::new(),
        live_delta: Vec::new(),
        json: setup.workspace.json(),
    }
}

fn admit_and_run(setup: &Setup, mut report: GateReport) -> Result<GateReport, Error> {
    admission::check(setup, &mut report);
    if report.refusals.is_empty() {
        let selected = setup.gate.select(&setup.file.legs);
        report.add_legs(schedule::run_legs(setup, &selected)?);
    }

    check_subject_unchanged(&mut report);
    if report.refusals.is_empty() {
        if report.legs.is_empty() {
            report.failures.push("no leg ran".to_owned());
        }
        check_for_mistyped_paths(setup, &mut report);
    }
    Ok(report)
}

/// Refuses the gate if the subject is no longer the one that its report describes.
fn check_subject_unchanged(report: &mut GateReport) {
    let Some(subject) = &report.subject else { return };
    let before = &subject.sha256;
    let after = Fingerprint::of(&subject.path).map_or("absent".to_owned(), |now| now.sha256);

    if after != *before {
        report.refusals.push(format!(
            "the subject changed during the gate (sha256 before {before}, after {after})"
        ));
    }
}

/// Fails the gate for each protected path that neither exists nor was written. If that is a typo,
/// the path that was meant had no protection.
fn check_for_mistyped_paths(setup: &Setup, report: &mut GateReport) {
    let written = written_or_promised(setup, report);

    for protected in &setup.file.protect {
        // A path that cannot be looked at counts as missing, which can only fail the gate.
        let is_in_use =
            |place: &PathBuf| place.exists() || written.iter().any(|path| path.starts_with(place));
        if !setup.places_of(&protected.path).iter().any(is_in_use) {
            report.failures.push(format!(
                "the protected {} neither exists nor was written, so it may be mistyped",
                setup.show(&protected.path)
            ));
        }
    }
}

/// The protected paths that the legs wrote, and those in the `writes` of each leg that the filter
/// or the shard left out.
fn written_or_promised(setup: &Setup, report: &GateReport) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for leg in &setup.file.legs {
        match report.legs.iter().find(|ran| ran.name == leg.name) {
            Some(ran) => paths.extend(ran.protected.iter().map(|written| written.path.clone())),
            None => paths.extend(leg.listed_writes().iter().flat_map(|path| setup.places_of(path))),
        }
    }
    paths
}
