//! `hardpan run`: runs a command in the sandbox, and says what it did.

use std::ffi::OsString;
use std::io::{IsTerminal, Write, stderr};

use clap::Args;
use hardpan::run::{Destination, End, Report, Run};
use hardpan::{DEFAULT_STAGE, Error, ErrorKind};
use serde::Serialize;

use super::report_file::ReportFile;
use super::run_flags::RunFlags;
use crate::render::{self, Paths, Progress, json};

// The command's own exit code passes through, so hardpan's are ones that few commands use.
/// The exit code when the command has run, and then hardpan has failed.
const FAILED_AFTERWARDS: u8 = 123;
/// The exit code when hardpan has refused to start the command.
pub(crate) const REFUSED: u8 = 125;
/// The exit code when the program cannot be executed, as in a shell.
const NOT_EXECUTABLE: u8 = 126;
/// The exit code when the program does not exist, as in a shell.
const NOT_FOUND: u8 = 127;

#[derive(Args)]
pub(crate) struct Arguments {
    /// The stage to use. Each has its own changes [default: default]
    #[arg(long, value_name = "STAGE", group = "destination")]
    name: Option<String>,
    /// Start from your real files, and throw every write away at exit
    #[arg(long, group = "destination", conflicts_with = "sync")]
    rm: bool,
    /// Start from your real files, and apply the changes at exit, except held ones such as git hooks
    #[arg(long, group = "destination", conflicts_with = "sync")]
    adopt: bool,
    #[command(flatten)]
    shared: RunFlags,
    /// Print the JSON report on stderr, in place of the summary
    #[arg(long)]
    json: bool,
    /// The command and its arguments [default: $SHELL]
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Arguments {
    fn wants_report(&self) -> bool {
        self.shared.report.is_some() || self.json
    }

    fn into_run(self) -> Run {
        let destination = if self.rm {
            Destination::Dropped { census: self.wants_report() }
        } else if self.adopt {
            Destination::Adopted
        } else {
            Destination::Stage(self.name.unwrap_or_else(|| DEFAULT_STAGE.to_owned()))
        };

        self.shared.into_run(self.command, destination)
    }
}

pub(super) fn execute(arguments: Arguments) -> Result<u8, Error> {
    let report_file = ReportFile::create(arguments.shared.report.clone())?;
    let wants_report = arguments.wants_report();
    let prints_report = arguments.json;
    let mut run = arguments.into_run();
    // The summary says nothing of a stage that the run has left as it was.
    run.lists_unchanged_stage = wants_report;

    let progress =
        if prints_report { Progress::hidden() } else { Progress::counted("updating the stage") };
    let result = run_in_current_workspace(&run);
    drop(progress);

    if wants_report {
        let text = report_text(result.as_ref().map(|(report, _)| report));
        if let Err(unwritten) = report_file.write(|| text.clone()) {
            render::error(&unwritten);
            return Ok(match &result {
                Ok(_) => FAILED_AFTERWARDS,
                Err(error) => exit_code_for(error),
            });
        }
        if prints_report {
            // If stderr is closed, the exit code is all that is left to report with.
            let _ = stderr().write_all(text.as_bytes());
            return Ok(match &result {
                Ok((report, _)) => report.exit_code(),
                Err(error) => exit_code_for(error),
            });
        }
    }

    let (report, paths) = result?;
    render::summary(&report, &paths);
    if run.explains {
        render::hints(&report.hints);
    } else if let Some(cause) = &report.likely_cause {
        render::likely_cause(cause);
    } else if matches!(report.end, End::Exited(1..128)) && stderr().is_terminal() {
        render::say(
            "to see what the sandbox denied the command, run it again with: hardpan run --explain",
        );
    }
    Ok(report.into_exit_code())
}

/// Returns the run's report, and how to write the paths in it.
fn run_in_current_workspace(run: &Run) -> Result<(Report, Paths), Error> {
    let (workspace, paths) = super::workspace_for(run)?;
    let report = workspace.run(run)?;
    Ok((report, paths))
}

/// Returns the JSON of a report, or of the error in its place.
pub(super) fn report_text(result: Result<&impl Serialize, &Error>) -> String {
    match result {
        Ok(report) => json::text(report),
        Err(error) => json::text(&hardpan::json::run_failure(error, exit_code_for(error))),
    }
}

/// Returns the exit code for an error of a command that passes another's exit code through.
pub(crate) fn exit_code_for(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::AfterTheCommand => FAILED_AFTERWARDS,
        ErrorKind::NotExecutable => NOT_EXECUTABLE,
        ErrorKind::NotFound => NOT_FOUND,
        _ => REFUSED,
    }
}
