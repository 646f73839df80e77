//! A gate's report in its published JSON form.

use hardpan_protocol::gate as published;
use hardpan_stage::Written;

use super::converter::Converter;
use super::outcome::end;
use crate::gate::{Fence, Fingerprint, GateReport, LegReport};

serialize_as!(GateReport => published::GateReport);

impl From<&GateReport> for published::GateReport {
    fn from(report: &GateReport) -> Self {
        let converter = &report.json;
        Self {
            verdict: report.verdict().to_owned(),
            subject: report.subject.as_ref().map(|file| fingerprint(file, converter)),
            gate: report.file.as_ref().map(|file| fingerprint(file, converter)),
            protected: converter.paths(&report.protected),
            legs: report.legs.iter().map(|each| leg(each, converter)).collect(),
            passed: report.passed_count(),
            failed: report.legs.len() - report.passed_count(),
            redirected: report.count_with(Fence::Redirected),
            read_only: report.count_with(Fence::ReadOnly),
            unfenced: report.count_with(Fence::Unfenced),
            refused: report.refused,
            refusals: report.refusals.clone(),
            failures: report.failures.clone(),
            live_delta: converter.paths(&report.live_delta),
        }
    }
}

fn fingerprint(file: &Fingerprint, converter: &Converter) -> published::Fingerprint {
    published::Fingerprint {
        path: converter.path(&file.path),
        sha256: file.sha256.clone(),
        lines: file.lines,
        bytes: file.bytes,
    }
}

fn leg(leg: &LegReport, converter: &Converter) -> published::LegReport {
    let write = |written: &Written, protected: bool| published::LegWrite {
        entry: converter.census_entry(written),
        protected,
    };
    let protected = leg.protected.iter().map(|written| write(written, true));
    let unprotected = leg.unprotected.iter().map(|written| write(written, false));

    published::LegReport {
        name: leg.name.clone(),
        fence: leg.fence.name().to_owned(),
        passed: leg.has_passed(),
        outcome: leg.end.map(end),
        census: protected.chain(unprotected).collect(),
        failures: leg.failures.clone(),
        notes: leg.notes.clone(),
        stdout: String::from_utf8_lossy(&leg.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&leg.stderr).into_owned(),
        repeats_agree: leg.repeats_agree,
        stage: leg.stage.clone(),
    }
}
