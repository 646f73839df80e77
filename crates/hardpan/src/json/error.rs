//! The JSON of errors and denials.

use hardpan_envelope::Origin;
use hardpan_protocol::error::{self as published, Refusal, RefusalVerdict};
use hardpan_protocol::path;
use hardpan_protocol::run::{Failure, FailureReport};

use crate::error::{Error, ErrorKind};

impl From<&Error> for published::Error {
    fn from(error: &Error) -> Self {
        let line = error
            .line()
            .map(|line| published::Line { file: path::text(&line.file), number: line.number });
        Self { message: error.to_string(), line, next: error.hint().to_owned() }
    }
}

impl From<&Error> for Refusal {
    fn from(error: &Error) -> Self {
        let message = error.to_string();
        let next = error.hint().to_owned();
        match error.rule() {
            Some((key, origin)) => Self {
                verdict: RefusalVerdict::Denied,
                rule: Some(key.to_owned()),
                origin: Some(origin.to_string()),
                message,
                next,
            },
            None => Self {
                verdict: RefusalVerdict::Error,
                rule: None,
                origin: error.line().map(|line| Origin::File(line.clone()).to_string()),
                message,
                next,
            },
        }
    }
}

/// Returns the report of a run that ended in `error`, for a process that will exit with `exit_code`.
pub fn run_failure(error: &Error, exit_code: u8) -> FailureReport {
    let outcome = if error.kind() == ErrorKind::AfterTheCommand {
        Failure::Error(error.into())
    } else {
        Failure::Refused(error.into())
    };
    FailureReport { exit_code, outcome, census: Vec::new(), denials: Vec::new() }
}
