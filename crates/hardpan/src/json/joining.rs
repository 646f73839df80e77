//! The JSON of `hardpan start`, `hardpan exec` and `hardpan stop`.

use hardpan_protocol::joining as published;
use hardpan_protocol::run::PathWithReason;

use super::outcome::end;
use crate::run::{ExecReport, Started, Stopped};

serialize_as!(Started => published::Started);

impl From<&Started> for published::Started {
    fn from(started: &Started) -> Self {
        Self { stage: started.stage.clone(), receipt: started.receipt, pid: started.pid }
    }
}

serialize_as!(ExecReport => published::ExecReport);

impl From<&ExecReport> for published::ExecReport {
    fn from(report: &ExecReport) -> Self {
        Self {
            exit_code: report.exit_code(),
            outcome: end(report.end),
            receipt: report.receipt,
            during: report.during,
            stage: report.stage.clone(),
        }
    }
}

serialize_as!(Stopped => published::Stopped);

impl From<&Stopped> for published::Stopped {
    fn from(stopped: &Stopped) -> Self {
        let detected = stopped.detected.iter().map(|(path, reason)| PathWithReason {
            path: stopped.json.path(path),
            reason: reason.clone(),
        });
        Self {
            stage: stopped.stage.clone(),
            receipt: stopped.receipt,
            outcome: end(stopped.end),
            changes: stopped.changes,
            adopted: stopped.adopted,
            detected: detected.collect(),
        }
    }
}
